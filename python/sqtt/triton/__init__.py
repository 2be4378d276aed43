"""Named scopes in Triton and Gluon kernels, written into the thread trace as markers.

    import sqtt.triton

    @triton.jit
    def matmul(...):
        for k in range(0, K, BLOCK):
            with sqtt.triton.scope("dot"):
                total = tl.dot(a, b, total)

Scopes compile to nothing until `enable()` is called, or unless `SQTT_TRITON=1` is set when this module is imported.
"""

from __future__ import annotations

import hashlib
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import triton

from . import _markers, _placement

__all__ = ["disable", "enable", "scope"]

# Markers are placed by editing Triton's IR, so try a version before adding it. Before 3.7, the cache ignores hooks.
_VERSIONS = ("3.7", "3.8", "3.9")
_PROTON = "triton.profiler.language"

_Stage = Callable[[Any, dict[str, Any]], Any]


class scope:
    """A `with` block in a kernel, which reports and timelines show under `name`. Scopes may nest."""

    # Lets a kernel refer to this class by a global name.
    __triton_builtin__ = True

    def __init__(self, name: str, _semantic: Any = None) -> None:
        self._name = name
        self._semantic = _semantic

    def __enter__(self) -> None:
        _note_boundary(True, self._name, self._semantic)

    def __exit__(self, *_: object) -> None:
        _note_boundary(False, self._name, self._semantic)


def enable() -> None:
    """Turns scopes, Proton's included, into markers in every kernel that is launched or compiled from now on."""
    if ".".join(triton.__version__.split(".")[:2]) not in _VERSIONS:
        raise RuntimeError(
            f"sqtt's scopes need Triton {_VERSIONS[0]} to {_VERSIONS[-1]}, and this is Triton {triton.__version__}. "
            "With any version, name lines when the capture is read: sqtt report --scope NAME=FILE:FIRST-LAST"
        )
    disable()
    runtime = triton.knobs.runtime
    runtime.add_stages_inspection_hook = _Hook(runtime.add_stages_inspection_hook, _markers.unit_mask())


def disable() -> None:
    """Makes kernels compile as if they had no scopes."""
    hook = _installed_hook()
    if hook is not None:
        triton.knobs.runtime.add_stages_inspection_hook = hook.earlier


def _installed_hook() -> _Hook | None:
    # Older versions of Triton have neither the module nor the setting.
    hook = getattr(getattr(getattr(triton, "knobs", None), "runtime", None), "add_stages_inspection_hook", None)
    return hook if isinstance(hook, _Hook) else None


def _note_boundary(is_start: bool, name: Any, semantic: Any) -> None:
    """Leaves a note in the IR where a scope starts or ends. Triton's interpreter gives no `semantic`."""
    if semantic is None or _installed_hook() is None or semantic.builder.options.backend_name != "hip":
        return
    name = getattr(name, "value", name)
    if not isinstance(name, str) or not name:
        raise TypeError(f"a scope's name must be a constant string that is not empty, not {name!r}")
    builder = semantic.builder
    note = _placement.boundary_note(is_start, name, str(builder.get_loc()))
    builder.create_inline_asm(note, "=s", [], [builder.get_int32_ty()], False, 1)


class _Hook:
    """Triton calls this with no arguments for a part of its cache key, and then with the stages of each compilation."""

    def __init__(self, earlier: Callable[..., Any] | None, unit_mask: int) -> None:
        self.earlier = earlier
        self._unit_mask = unit_mask
        sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
        self._key = f"sqtt-{unit_mask}-{hashlib.sha256(sources).hexdigest()}"

    def __call__(self, *arguments: Any) -> tuple[str, str] | None:
        earlier = self.earlier(*arguments) if self.earlier else None
        if not arguments:
            key, digest = earlier or ("", "")
            return key + self._key, f"{digest}{self._key}"
        _, stages, options = arguments[:3]
        if options.backend_name == "hip":
            _adopt_proton()
            self._extend(stages, options.arch)
        return None

    def _extend(self, stages: dict[str, _Stage], gpu: str) -> None:
        placement, plain_stages = _placement.Placement(), dict(stages)
        unmarked = None

        def after(name: str, change: _Stage) -> None:
            stage = stages[name]
            stages[name] = lambda source, metadata: change(stage(source, metadata), metadata)

        def place(module: Any, _: object) -> Any:
            nonlocal unmarked
            unmarked = module
            return _rewrite(module, placement.place)

        def finish(assembly: str, metadata: dict[str, Any]) -> str:
            if placement.scopes and (spills := _spills(assembly)):
                plain = _spills(plain_stages["amdgcn"](plain_stages["llir"](unmarked, dict(metadata)), dict(metadata)))
                if spills > plain:
                    message = f"with scopes, {metadata['name']} spills {spills} VGPRs on {gpu}, against {plain} without"
                    warnings.warn(f"{message}. Use fewer scopes, or name lines with sqtt's --scope", stacklevel=1)
            return assembly + _markers.funcmap(placement.scopes)

        # Gluon has no stage of Triton IR, and moves nothing before its GPU IR.
        after("ttir" if "ttir" in stages else "ttgir", lambda module, _: _rewrite(module, placement.label))
        after("ttgir", place)
        after("llir", lambda text, _: _markers.lower(text, gpu, self._unit_mask))
        after("amdgcn", finish)


def _spills(assembly: str) -> int:
    return sum(map(int, re.findall(r"\.vgpr_spill_count: +(\d+)", assembly)))


def _rewrite(module: Any, change: Callable[[str], str]) -> Any:
    text = str(module)
    changed = change(text)
    if changed == text:
        return module
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".mlir") as file:
        file.write(changed)
        file.flush()
        parsed = triton._C.libtriton.ir.parse_mlir_module(file.name, module.context)
    parsed.context = module.context
    return parsed


def _adopt_proton() -> None:
    """Makes Proton's scopes ours, while Proton itself does not instrument. A kernel that has any has imported it."""
    proton: Any = sys.modules.get(_PROTON)
    if proton is None or proton.record.__module__ == __name__:
        return
    own_record = proton.record

    def record(is_start: bool, scope_name: Any, semantic: Any) -> None:
        (own_record if proton.flags.instrumentation_on else _note_boundary)(is_start, scope_name, semantic)

    proton.record = record


if os.environ.get("SQTT_TRITON", "0") not in ("", "0"):
    enable()
