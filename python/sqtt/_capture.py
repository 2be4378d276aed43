"""A capture, and the tables that it gives."""

from __future__ import annotations

import html
import itertools
import json
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from . import _native, _options
from ._options import Options, StrPath

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Capture", "Options", "Table", "Trace", "open"]


def open(path: StrPath | Iterable[StrPath], /, **options: Unpack[Options]) -> Capture:
    """Opens whatever the `sqtt` command takes as a capture, or a list of such paths. It reads no trace yet."""
    paths = [_options.absolute(one) for one in _options.listed(path)]
    if not paths:
        raise ValueError("a capture needs at least one path")
    capture = Capture({**_options.DEFAULTS, **_options.plain(options), "paths": paths, "part": None})
    capture._reader()
    return capture


class Trace(NamedTuple):
    """One shader engine's part of a dispatch, or one thread of a CPU program."""

    path: Path
    size: int
    """In bytes."""
    process: str
    """rocprofv3's folder and file prefix, by default the host and process ID. Each rank of a job has its own."""
    dispatch: int | None
    engine: int | None
    thread_name: str | None


class Capture:
    """What `sqtt.open` returns. A pickled capture holds its paths and options, not its data.

    Each method reads the traces anew, and takes the options of `sqtt.open` for that one call.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._opened: _native.Reader | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Capture, (self._settings,)

    def __repr__(self) -> str:
        return f"<sqtt.Capture {', '.join(self._settings['paths'])}>"

    def _repr_html_(self) -> str:
        page = html.escape(self.html())
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:720px;border:0" srcdoc="{page}"></iframe>'

    @property
    def traces(self) -> list[Trace]:
        """In the order of process, dispatch and engine."""
        return [Trace(*fields) for fields in self._reader().traces()]

    def select(self, **options: Unpack[Options]) -> Capture:
        """The same capture, with these options in place of those that it was opened with."""
        if self._settings["part"] and options.keys() & {"dispatch", "engine"}:
            raise ValueError("select dispatches and engines before splitting a capture")
        return Capture({**self._settings, **_options.plain(options)}) if options else self

    def split(self, by: Literal["trace", "dispatch", "process"] = "trace") -> list[Capture]:
        """Captures that together hold each trace once, for other processes or machines to read."""
        if by not in ("trace", "dispatch", "process"):
            raise ValueError(f"by must be 'trace', 'dispatch' or 'process', not {by!r}")
        keys = [
            {"trace": index, "dispatch": (trace.process, trace.dispatch), "process": trace.process}[by]
            for index, trace in enumerate(self.traces)
        ]
        first = self._settings["part"][0] if self._settings["part"] else 0
        bounds = list(itertools.accumulate((len(list(run)) for _, run in itertools.groupby(keys)), initial=first))
        return [Capture({**self._settings, "part": part}) for part in zip(bounds, bounds[1:])]

    def check(self, **options: Unpack[Options]) -> dict[str, Any]:
        """The verdict and its problems, as `sqtt check --json` prints them."""
        return self.select(**options)._answer("check")

    def report(
        self,
        *,
        sort: Literal["self", "total", "calls", "name"] = "self",
        top: int | None = None,
        **options: Unpack[Options],
    ) -> dict[str, Any]:
        """The time of each function, loop and scope, as `sqtt report --json` prints it."""
        if sort not in ("self", "total", "calls", "name") or top is not None and top < 1:
            raise ValueError("sort must be 'self', 'total', 'calls' or 'name', and top at least 1")
        report = self.select(**options)._answer("report")
        report["functions"].sort(key=lambda row: row[sort], reverse=sort != "name")
        return report | {rows: report[rows][:top] for rows in ("functions", "points")}

    def explain(self, *, top: int | None = None, **options: Unpack[Options]) -> dict[str, Any]:
        """What limits each kernel, as `sqtt explain --json` prints it."""
        most = None if top is None else _options.number("top", top, least=1)
        return self.select(**options)._answer("explain", top=most)

    def stats(self, **options: Unpack[Options]) -> dict[str, Any]:
        """The cost of each instruction, as `sqtt stats --json` prints it."""
        return self.select(**options)._answer("stats")

    def trip(
        self,
        *,
        loop: int | None = None,
        trip: Literal["median", "slowest"] | int = "median",
        simd: int | None = None,
        **options: Unpack[Options],
    ) -> dict[str, Any]:
        """One trip of a loop, instruction by instruction, as `sqtt trip --json` prints it."""
        return self.select(**options)._answer("trip", loop=loop, trip=trip, simd=simd)

    def html(self, **options: Unpack[Options]) -> str:
        """The page that `sqtt html` writes. It includes the source around the code that ran."""
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.html")
            _warn(self.select(**options)._reader().write_page(page), 3)
            return page.read_text(encoding="utf-8")

    def instructions(self, **options: Unpack[Options]) -> Table:
        """A row for each instruction that a traced wave ran."""
        return Table(self.select(**options), "instructions")

    def waves(self, **options: Unpack[Options]) -> Table:
        """A row for each wave, on any compute unit."""
        return Table(self.select(**options), "waves")

    def spans(self, **options: Unpack[Options]) -> Table:
        """A row for each stretch of time in a kernel, function, loop or scope."""
        return Table(self.select(**options), "spans")

    def sites(self, **options: Unpack[Options]) -> Table:
        """A row for each address that a trace ran, with its costs."""
        return Table(self.select(**options), "sites")

    def counters(self, **options: Unpack[Options]) -> Table:
        """A row for each reading of a performance counter."""
        return Table(self.select(**options), "counters")

    def dispatches(self, **options: Unpack[Options]) -> Table:
        """A row for each trace, with its dispatch's length and resources."""
        return Table(self.select(**options), "dispatches")

    def _reader(self) -> _native.Reader:
        if self._opened is None or self._opened.is_cancelled():
            self._opened = _native.Reader(self._settings)
        return self._opened

    def _answer(self, command: str, **keywords: object) -> dict[str, Any]:
        text, warning = self._reader().answer(command, keywords)
        _warn(warning, 4)
        answer: dict[str, Any] = json.loads(text)
        return answer


class Table:
    """Rows that pandas, Polars, DuckDB and pyarrow take as an Arrow stream. Each use decodes them anew."""

    def __init__(self, capture: Capture, name: str) -> None:
        # A mistake in the options should raise here, and not inside whatever reads the rows.
        capture._reader()
        self._capture = capture
        self._name = name

    def __repr__(self) -> str:
        return f"<sqtt.Table {self._name}: {', '.join(_native.columns(self._name))}>"

    def __arrow_c_schema__(self) -> object:
        return _native.schema(self._name)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._capture._reader().stream(self._name)


def _warn(warning: str | None, stack_level: int) -> None:
    if warning is not None:
        warnings.warn(warning, _native.CaptureWarning, stack_level)
