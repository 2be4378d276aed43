"""Checks that every command, page and export gives the same value for each figure that they share.

    python3 scripts/sweep.py SQTT CAPTURE...

The exit status is 1 if any figure differs. It needs DuckDB, to read the Parquet export.
"""

import base64
import gzip
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import duckdb

STATES = ("executing", "stalled", "waiting", "idle")
# Curves of occupancy are kept in columns, whose means are rounded.
CURVE_TOLERANCE = 0.01
# The page cuts longer names short.
NAME_LENGTH = 500


def sums(pairs: Iterable[tuple[Any, int]]) -> dict[Any, int]:
    """Adds up by key, and leaves out what comes to nothing."""
    totals: Counter[Any] = Counter()
    for key, amount in pairs:
        totals[key[:NAME_LENGTH] if isinstance(key, str) else key] += amount
    return dict(+totals)


def state_sums(rows: Iterable[Iterable[int] | None]) -> dict[str, int]:
    return sums(pair for row in rows if row for pair in zip(STATES, row, strict=True))


def states_of_kernel(time: dict[str, int]) -> list[int]:
    return [time["executing"], time["stalled"], time["memory"] + time["barriers"] + time["other_waits"], time["idle"]]


class Sweep:
    """Reads one capture through every output."""

    def __init__(self, sqtt: str, capture: str, folder: Path) -> None:
        self.sqtt, self.capture, self.folder = sqtt, capture, folder
        self.figures: dict[str, dict[str, Any]] = defaultdict(dict)

    def run(self, *arguments: str | Path) -> str:
        result = subprocess.run([self.sqtt, *arguments, self.capture], capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise SystemExit(f"sqtt {arguments[0]} {self.capture} failed:\n{result.stderr}")
        return result.stdout

    def json(self, *arguments: str) -> Any:
        return json.loads(self.run(*arguments, "--json"))

    def note(self, output: str, **figures: Any) -> None:
        for name, value in figures.items():
            self.figures[name.replace("_", " ")][output] = value

    def report(self) -> bool:
        """Also says whether the capture has instructions."""
        report = self.json("report")
        rows = report["functions"]
        states = state_sums([row["self_states"][state] for state in STATES] for row in rows if row["self_states"])
        self.note("report", self_times=sums((row["name"], row["self"]) for row in rows), states=states)
        self.note("report", all_cycles=report["time"], traced_cycles=sum(states.values()))
        return bool(report["instructions"])

    def kernels(self, output: str, kernels: list[Any]) -> None:
        self.note(output, states=state_sums(states_of_kernel(kernel["time"]) for kernel in kernels))
        matrix = [kernel["matrix"] for kernel in kernels if kernel["matrix"] and kernel["matrix"]["busy"]]
        self.note(output, matrix_use=sorted((unit["busy"], unit["cycles"]) for unit in matrix))
        lds = {kernel["resources"]["lds_bytes"] for kernel in kernels if kernel["resources"]} - {None}
        self.note(output, LDS_bytes=lds)

    def explain(self, dispatches: list[int | None]) -> None:
        kernels = self.json("explain")["kernels"]
        self.kernels("explain", kernels)
        self.note("explain", traced_cycles=sum(kernel["cycles"] for kernel in kernels))
        self.kernels("diff", [kernel["a"] for kernel in self.json("diff", self.capture)["kernels"]])

        explained, compared, area = [], [], 0.0
        for dispatch in dispatches:
            only = [] if dispatch is None else ["--dispatch", str(dispatch)]
            occupancies = [kernel["occupancy"] for kernel in self.json("explain", *only)["kernels"]]
            # They give a length for each kernel, which is the dispatch's only if the traces hold no other.
            if len(occupancies) != 1:
                return
            explained.append(occupancies[0]["duration"])
            area += occupancies[0]["mean"] * occupancies[0]["simds"] * occupancies[0]["duration"]
            compared.append(self.json("diff", *only, self.capture)["kernels"][0]["a"]["duration"])
        self.note("explain", dispatch_lengths=sorted(explained), resident_wave_cycles=area)
        self.note("diff", dispatch_lengths=sorted(compared))

    def annotate(self) -> None:
        listing = self.json("annotate")
        rows = [row for function in listing["functions"] for line in function["lines"] for row in line["instructions"]]
        self.note("annotate", instruction_times=sums((row["address"], row.get("time") or 0) for row in rows))
        self.note("annotate", traced_cycles=listing["wave_cycles"])

    def flame_graph(self) -> None:
        stacks = [line.rsplit(" ", 1) for line in self.run("flamegraph", "-o", "-").splitlines()]
        self_times = sums((stack.rsplit(";", 1)[-1], int(cycles)) for stack, cycles in stacks)
        self.note("flame graph", self_times=self_times, all_cycles=sum(self_times.values()))

    def timeline(self, bare_waves: dict[str, int]) -> None:
        self.run("timeline", "--cycles", "-o", self.folder / "timeline.json")
        events = json.loads((self.folder / "timeline.json").read_text())["traceEvents"]
        self_times, lengths, area = Counter({name: -cycles for name, cycles in bare_waves.items()}), [], 0
        stacks: dict[int, list[str]] = defaultdict(list)
        reached: dict[int, int] = {}
        waves: dict[int, int] = {}
        for event in sorted((event for event in events if "ts" in event), key=lambda event: event["ts"]):
            track, time = event["tid"], round(event["ts"] * 1000)
            stack, elapsed = stacks[track], time - reached.get(track, time)
            reached[track] = time
            if stack:
                self_times[stack[-1]] += elapsed
            if event["ph"] == "C" and event["name"] == "Occupancy":
                area += waves.get(track, 0) * elapsed
                waves[track] = event["args"]["waves"]
            elif event.get("cat") == "dispatch":
                lengths.append(event["args"]["cycles"])
            elif event["ph"] == "B" and (stack or event["cat"] == "wave"):
                # A trip's time is its loop's.
                stack.append(stack[-1] if event["cat"] == "trip" else event["name"])
            elif event["ph"] == "E" and stack:
                stack.pop()
        self.note("timeline", self_times=sums(self_times.items()), all_cycles=self_times.total())
        self.note("timeline", dispatch_lengths=sorted(lengths), resident_wave_cycles=float(area))

    def page(self) -> None:
        self.run("html", "-o", self.folder / "page.html")
        data = re.findall(r'<script id="data"[^>]*>(.*?)</script>', (self.folder / "page.html").read_text(), re.DOTALL)
        view = json.loads(gzip.decompress(base64.b64decode(json.loads(data[0])["parts"]["views/all"])))
        scopes = [scope for scope in view["scopes"] if scope["cost"]]
        bounds = [answer["bound"] for answer in view["answers"] if answer["bound"]]
        curves = [trace["occupancy"] for trace in view["timeline"]["traces"]]
        self.note(
            "page",
            all_cycles=view["total"],
            self_times=sums((scope["name"], scope["cost"]["own"]) for scope in scopes),
            states=state_sums(scope["cost"]["states"] for scope in scopes),
            instruction_times=sums((row["address"], row["time"]) for row in view["instructions"] if row["address"]),
            dispatch_lengths=sorted(each["length"] for each in view["timeline"]["dispatches"] if each["length"]),
            resident_wave_cycles=float(sum(curve["width"] * sum(curve["values"]) for curve in curves)),
            matrix_use=sorted((bound["busy"], bound["cycles"]) for bound in bounds if "matrix" in bound["message"]),
        )

    def parquet(self) -> tuple[list[int | None], dict[str, int]]:
        """Also gives the dispatches, and by kernel the cycles of the waves that reports leave out."""
        self.run("export", "--format", "parquet", "-o", self.folder / "data")

        def rows(columns: str, table: str, rest: str = "") -> list[Any]:
            files = [str(file) for file in (self.folder / "data" / table).rglob("*.parquet")]
            query = f"SELECT {columns} FROM read_parquet(?) {rest}"
            return duckdb.execute(query, [files]).fetchall() if files else []

        dispatches = rows("DISTINCT dispatch, dispatch_cycles", "dispatches")
        self_times = sums(rows("name, self_time", "spans"))
        self.note("Parquet's spans", states=state_sums(rows(", ".join(STATES), "spans", "WHERE idle IS NOT NULL")))
        self.note(
            "Parquet",
            self_times=self_times,
            all_cycles=sum(self_times.values()),
            states=state_sums(rows(", ".join(STATES), "waves", "WHERE idle IS NOT NULL")),
            traced_cycles=sum(cycles for (cycles,) in rows("duration", "waves", "WHERE idle IS NOT NULL")),
            instruction_times=sums(rows("address, cycles", "sites")),
            dispatch_lengths=sorted(cycles for _, cycles in dispatches),
            LDS_bytes={size for (size,) in rows("lds_bytes", "dispatches")} - {None},
        )
        return [dispatch for dispatch, _ in dispatches], sums(rows("kernel, duration", "waves", "WHERE is_bare"))

    def read_everything(self) -> None:
        has_instructions = self.report()
        dispatches, bare_waves = self.parquet()
        if not self.figures["self times"]["Parquet"]:
            # With nothing but bare waves, reports show those.
            self.note("Parquet", self_times=bare_waves, all_cycles=sum(bare_waves.values()))
            bare_waves = {}
        self.flame_graph()
        self.timeline(bare_waves)
        self.page()
        if has_instructions:
            self.explain(dispatches)
        if self.figures["instruction times"]["Parquet"]:
            self.annotate()


def is_equal(a: Any, b: Any) -> bool:
    if isinstance(a, float):
        return bool(abs(a - b) <= CURVE_TOLERANCE * max(a, b))
    return bool(a == b)


def differences(figures: dict[str, dict[str, Any]]) -> list[str]:
    found = []
    for name, by_output in figures.items():
        (first, expected), *others = by_output.items()
        for output, value in others:
            if not is_equal(value, expected):
                if isinstance(value, dict):
                    keys = [key for key in {**expected, **value} if value.get(key) != expected.get(key)][:4]
                    shown = [{key: side.get(key) for key in keys} for side in (expected, value)]
                else:
                    shown = [expected, value]
                found.append(f"{name}: {first} has {shown[0]}, but {output} {shown[1]}")
    return found


def main() -> None:
    sqtt, *captures = sys.argv[1:]
    failures = 0
    for capture in captures:
        with tempfile.TemporaryDirectory() as folder:
            sweep = Sweep(sqtt, capture, Path(folder))
            sweep.read_everything()
        found = differences(sweep.figures)
        values = sum(len(by_output) for by_output in sweep.figures.values())
        print(f"{'DIFFERS' if found else 'ok':7} {capture}: {values} values of {len(sweep.figures)} figures")
        print("".join(f"        {line}\n" for line in found), end="")
        failures += bool(found)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
