"""The options of the `sqtt` command, as keyword arguments."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, SupportsIndex, TypedDict, Union

StrPath = Union[str, "os.PathLike[str]"]


class Options(TypedDict, total=False):
    """What to read of a capture, and how. Each means what the command's option of the same name means."""

    dispatch: int | Iterable[int]
    engine: int | Iterable[int]
    kernel: str | None
    code_object: StrPath | Iterable[StrPath] | Mapping[Any, int | None]
    """Further code. A mapping gives each file's load address."""
    frames: Literal["auto", "all", "none"]
    loops: Literal["auto", "all", "none"]
    scope: str | Iterable[str] | Mapping[str, str]
    """Such as `"load=gemm.py:40-52"`, or `{"load": "gemm.py:40-52"}`."""
    scope_file: StrPath | Iterable[StrPath]
    no_scope_comments: bool
    source_dir: StrPath | Iterable[StrPath]
    prefix_map: Mapping[Any, StrPath]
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
        files = value.items() if isinstance(value, Mapping) else map(_with_address, listed(value))
        return [(absolute(path), address) for path, address in files]
    if name == "scope" and isinstance(value, Mapping):
        return [f"{scope}={code}" for scope, code in value.items()]
    if name == "prefix_map":
        pairs = list(value.items()) if isinstance(value, Mapping) else [pair.split("=", 1) for pair in listed(value)]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"prefix_map must be a mapping or 'OLD=NEW', not {value!r}")
        return [(os.fspath(old), absolute(new)) for old, new in pairs]
    if name == "counter_names":
        return " ".join(listed(value)).replace(",", " ").split()
    if name in ("scope_file", "source_dir"):
        return [absolute(path) for path in listed(value)]
    if name in ("dispatch", "engine"):
        return [number(name, each, least=0) for each in listed(value)]
    if name in ("threads", "unpack_limit") and value is not None:
        return number(name, value, least=1 if name == "threads" else 0)
    return listed(value) if DEFAULTS[name] == [] else value


def _with_address(path: StrPath) -> tuple[StrPath, int | None]:
    """Splits `FILE@ADDRESS`, unless a file has that name."""
    match = re.fullmatch(r"(.+)@(0x[0-9a-f]+|[1-9][0-9]*)", os.fsdecode(path), re.IGNORECASE)
    return (match[1], int(match[2], 0)) if match and not os.path.exists(path) else (path, None)


def number(name: str, value: Any, least: int) -> int:
    """`value` as an int, or an error that names the option."""
    if not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} takes whole numbers, not {value!r}")
    if operator.index(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value!r}")
    return operator.index(value)


def listed(value: Any) -> list[Any]:
    """One value, or any number of them, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, (str, bytes)) else [value]


def absolute(path: StrPath) -> str:
    """Links and `..` stay as they are, since resolving them can name another file."""
    return os.path.join(os.getcwd(), os.path.expanduser(os.fsdecode(path)))
