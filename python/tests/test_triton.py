"""Scopes in Triton kernels, judged by the assembly. The command's tests run a trace of the matmul."""

import importlib.util
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import kernels
import pytest
import sqtt.triton
import triton
import triton.language as tl
import triton.profiler.language as proton
from kernels import compile_for, compile_matmul
from sqtt.triton import scope
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource


@pytest.fixture(autouse=True)
def enabled(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    sqtt.triton.enable()
    yield
    sqtt.triton.disable()


def funcmap(kernel):
    """The rows, as LLVM's own tool reads them from the code object."""
    command = ["llvm-objcopy-22", "--output-target=binary", "--only-section=.sqtt_funcmap", "-", "-"]
    section = subprocess.run(command, input=kernel.asm["hsaco"], capture_output=True, check=True).stdout
    return section.decode().strip("\0\n").splitlines()


def instructions(kernel):
    return re.findall(
        r"^\s*((?:[sv]|ds|buffer|global|scratch)_[^;\n]*?)\s*(?:;.*)?$", kernel.asm["amdgcn"], re.MULTILINE
    )


def contents(kernel):
    """For each path of scopes, how often each mnemonic stands in it, and under "" how often it is entered."""
    names = {int(row.split(":")[1]): row.split(":")[2].split("@")[0] for row in funcmap(kernel)}
    found, stack, m0 = defaultdict(Counter), [], None
    for instruction in instructions(kernel):
        mnemonic, *operands = instruction.replace(",", "").split()
        if mnemonic == "s_mov_b32" and operands[0] == "m0":
            m0 = operands[1]
        if not mnemonic.startswith("s_ttracedata"):
            found["/".join(stack)][mnemonic] += 1
            continue
        word = int(operands[0] if operands else m0)
        if word & 1:
            stack.pop()
        if word & 2:
            stack.append(names[word >> 2])
            found["/".join(stack)][""] += 1
    assert stack == []
    return found


def where(found, pattern):
    return {path for path, counts in found.items() if any(re.match(pattern, mnemonic) for mnemonic in counts)}


def count(kernel, pattern):
    return sum(bool(re.match(pattern, instruction)) for instruction in instructions(kernel))


def rewritten(tmp_path, change):
    """The matmul with its source changed."""
    path = tmp_path / "changed.py"
    path.write_text(change(Path(kernels.__file__).read_text()))
    specification = importlib.util.spec_from_file_location("changed", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module.matmul


@pytest.mark.parametrize(
    ("gpu", "options"),
    [
        ("gfx942", {}),
        ("gfx950", {}),
        ("gfx1201", {}),
        ("gfx950", {"num_stages": 3}),
        # Triton splits this one's dot, so that two groups of waves take turns.
        ("gfx942", {"tile": 256, "num_warps": 8}),
    ],
)
def test_a_pipelined_matmul_keeps_its_instructions_in_their_scopes(gpu, options):
    marked = compile_matmul(gpu, **options)
    found = contents(marked)
    assert where(found, "v_mfma|v_wmma") == {"main loop/dot"}
    assert where(found, "(buffer|global)_load") == {"main loop/load"}
    assert where(found, "(buffer|global)_store") == {"store"}

    sqtt.triton.disable()
    plain = compile_matmul(gpu, **options)
    assert marked.metadata.shared == plain.metadata.shared > 0, "the loop must be pipelined as before"
    for pattern in ("v_mfma|v_wmma", "buffer_load", "s_barrier"):
        assert count(marked, pattern) == count(plain, pattern) > 0


@pytest.mark.parametrize("gpu", ["gfx942", "gfx1201"])
def test_switched_off_the_code_is_that_without_scopes_and_the_cache_tells_them_apart(gpu, tmp_path):
    marked = compile_matmul(gpu)
    sqtt.triton.disable()
    off = compile_matmul(gpu)
    without = compile_matmul(gpu, rewritten(tmp_path, lambda source: re.sub("with .*:", "if True:", source)))
    assert instructions(off) == instructions(without)
    assert b"sqtt_funcmap" not in off.asm["hsaco"]
    assert marked.hash != off.hash
    sqtt.triton.enable()
    assert compile_matmul(gpu).asm["hsaco"] == marked.asm["hsaco"]


def test_scopes_that_cause_spills_draw_a_warning():
    with pytest.warns(UserWarning, match=r"with scopes, matmul spills \d+ VGPRs on gfx1201, against 0 without"):
        assert count(compile_matmul("gfx1201", tile=128), "scratch_store") > 0


def test_protons_scopes_give_the_same_code(tmp_path):
    def with_proton(source):
        source = source.replace("import sqtt.triton\n", "import triton.profiler.language as proton\n")
        return re.sub(r"with [a-z.]*scope", "with proton.scope", source)

    kernel = compile_matmul("gfx942", rewritten(tmp_path, with_proton))
    assert instructions(kernel) == instructions(compile_matmul("gfx942"))
    assert count(kernel, "s_ttracedata") > 0


@triton.jit
def step(x, NAME: tl.constexpr):
    with scope(NAME):
        x = tl.exp2(x)
    return x


@triton.jit
def varied(data, n):
    proton.enter_scope("read")
    x = tl.load(data + tl.arange(0, 256))
    proton.exit_scope("read")
    for _ in tl.static_range(3):
        x = step(x, "unrolled")
    if n == 16:
        return
    while n > 0:
        with scope("sum"):
            x += tl.sum(x)
        n -= 16
    if n < -7:
        x = step(x, "größe@1\n")
    tl.store(data + tl.arange(0, 256), x)


def test_helpers_unrolling_branches_and_odd_names():
    kernel = compile_for("gfx942", varied, ["*fp32", "i32"])
    found = contents(kernel)
    assert where(found, "buffer_load") == {"read"}
    assert where(found, "v_exp") == {"unrolled", r"größe\x401\x0a"}
    assert (found["unrolled"][""], where(found, "s_barrier"), where(found, "buffer_store")) == (3, {"sum"}, {""})
    line = Path(__file__).read_text().splitlines().index("    with scope(NAME):") + 1
    assert f"U:2:unrolled@{__file__}:{line}" in funcmap(kernel)


@triton.jit
def attention(q, k, v, out, length):
    offsets = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    queries, total = tl.load(q + offsets), tl.zeros((64, 64), tl.float32)
    largest, weight = tl.full((64,), -1e30, tl.float32), tl.zeros((64,), tl.float32)
    for start in range(0, length, 4096):
        with scope("scores"):
            scores = tl.dot(queries, tl.load(k + start + offsets))
        with scope("softmax"):
            new = tl.maximum(largest, tl.max(scores, 1))
            shares, decay, largest = tl.exp2(scores - new[:, None]), tl.exp2(largest - new), new
            weight = weight * decay + tl.sum(shares, 1)
            total *= decay[:, None]
            shares = shares.to(tl.float16)
        with scope("values"):
            total = tl.dot(shares, tl.load(v + start + offsets), total)
    tl.store(out + offsets, (total / weight[:, None]).to(tl.float16))


@pytest.mark.parametrize("gpu", ["gfx942", "gfx950", "gfx1201"])
def test_arithmetic_between_two_dots_stays_in_its_scope(gpu):
    found = contents(compile_for(gpu, attention, ["*fp16"] * 4 + ["i32"]))
    assert where(found, "v_mfma|v_wmma") == {"scores", "values"}
    assert where(found, "v_exp|v_max") == {"softmax"}


@gluon.jit
def low_level(data):
    offsets = gl.arange(0, 256, gl.BlockedLayout([1], [64], [4], [0]))
    with scope("read"):
        x = gl.load(data + offsets)
    with proton.scope("write"):
        gl.store(data + offsets, x * x)


def test_gluon():
    found = contents(compile_for("gfx950", low_level, ["*fp32"], source=GluonASTSource))
    assert (where(found, "global_load"), where(found, "global_store")) == ({"read"}, {"write"})


def test_the_unit_mask_decides_which_waves_write(monkeypatch):
    assert count(compile_for("gfx942", varied, ["*fp32", "i32"]), r"s_getreg_b32 .*HW_ID, 8, 4\)") == 1
    assert count(compile_for("gfx1201", varied, ["*fp32", "i32"]), r"s_getreg_b32 .*HW_ID1, 10, 4\)") == 1
    monkeypatch.setenv("SQTT_SCOPE_CU", "-1")
    sqtt.triton.enable()
    kernel = compile_for("gfx942", varied, ["*fp32", "i32"])
    assert count(kernel, "s_getreg") == 0 < count(kernel, "s_ttracedata")


def test_other_vendors_and_other_hooks_are_left_alone(monkeypatch):
    sqtt.triton.disable()
    calls = []
    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", lambda *given: calls.append(given) or "ab")
    sqtt.triton.enable()
    source = ASTSource(varied, {"data": "*fp32", "n": "i32"})
    assert "sqtt" not in triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"].replace(__file__, "")
    assert {len(given) for given in calls} == {0, 5}


@triton.jit
def unbalanced(data):
    proton.exit_scope("never opened")


def test_mistakes_are_named(monkeypatch):
    with pytest.raises(ValueError, match=r"test_triton.py:\d+: scope 'never opened' ends here, but is not open"):
        compile_for("gfx942", unbalanced, ["*fp32"])
    monkeypatch.setattr(triton, "__version__", "3.2.0")
    with pytest.raises(RuntimeError, match=r"need Triton .*, and this is Triton 3\.2\.0"):
        sqtt.triton.enable()
