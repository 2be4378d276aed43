"""The options of the `sqtt` command, as keyword arguments."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict, Union

StrPath = Union[str, "os.PathLike[str]"]


class Options(TypedDict, total=False):
    """What to read of a capture, and how. Each means what the command's option of the same name means."""

    dispatch: int | Iterable[int]
    engine: int | Iterable[int]
    kernel: str | None
    code_object: StrPath | Iterable[StrPath] | Mapping[StrPath, int | None]
    """Further code. A mapping gives each file's load address."""
    frames: Literal["auto", "all", "none"]
    loops: Literal["auto", "all", "none"]
    scope: str | Iterable[str] | Mapping[str, str]
    """Such as `"load=gemm.py:40-52"`, or `{"load": "gemm.py:40-52"}`."""
    scope_file: StrPath | Iterable[StrPath]
    no_scope_comments: bool
    source_dir: StrPath | Iterable[StrPath]
    prefix_map: Mapping[StrPath, StrPath]
    """From the folder that sources were compiled in to the one that they are in now."""
    counter_names: str | Iterable[str]
    unpack_limit: int | None
    """In MiB."""
    threads: int | None


DEFAULTS: dict[str, Any] = {
    "dispatch": [],
    "engine": [],
    "kernel": None,
    "code_object": [],
    "frames": "auto",
    "loops": "auto",
    "scope": [],
    "scope_file": [],
    "no_scope_comments": False,
    "source_dir": [],
    "prefix_map": [],
    "counter_names": [],
    "unpack_limit": None,
    "threads": None,
}


def plain(options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` in the form that the native module takes, which means the same in another process or folder."""
    if unknown := options.keys() - DEFAULTS.keys():
        raise TypeError(f"there is no option {min(unknown)!r}; the options are {', '.join(DEFAULTS)}")
    return {name: _plain_value(name, value) for name, value in options.items()}


def _plain_value(name: str, value: Any) -> Any:
    if name == "code_object":
        addresses = value if isinstance(value, Mapping) else dict.fromkeys(listed(value))
        return [(absolute(path), address) for path, address in addresses.items()]
    if name == "scope" and isinstance(value, Mapping):
        return [f"{scope}={code}" for scope, code in value.items()]
    if name == "prefix_map":
        pairs = value.items() if isinstance(value, Mapping) else (pair.split("=", 1) for pair in listed(value))
        return [(os.fspath(old), absolute(new)) for old, new in pairs]
    if name == "counter_names":
        return " ".join(listed(value)).replace(",", " ").split()
    if name in ("scope_file", "source_dir"):
        return [absolute(path) for path in listed(value)]
    return listed(value) if DEFAULTS[name] == [] else value


def listed(value: Any) -> list[Any]:
    """One value, or any number of them, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, (str, bytes)) else [value]


def absolute(path: StrPath) -> str:
    """Links and `..` stay as they are, since resolving them can name another file."""
    return os.path.join(os.getcwd(), os.path.expanduser(os.fsdecode(path)))
