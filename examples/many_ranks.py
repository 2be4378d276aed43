"""Sums up the traces of a job with many ranks on a Dask cluster, and shows which ranks are the slowest.

    python many_ranks.py CAPTURE [SCHEDULER_ADDRESS]

Without an address it starts two workers on this machine. Every worker needs sqtt, and the capture at the same path.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable

import sqtt
from distributed import Client


def cycles(part: sqtt.Capture) -> Counter[tuple[str, str]]:
    """The cycles that waves spent in each function, loop or scope itself, by its name and the rank."""
    rank, found = part.traces[0].process, Counter[tuple[str, str]]()
    # Dask keeps the cores busy, with one trace on each.
    for row in part.report(threads=1)["functions"]:
        found[row["name"], rank] += row["self"]
    return found


def print_summary(parts: Iterable[Counter[tuple[str, str]]]) -> None:
    ranks_of: dict[str, Counter[str]] = {}
    for part in parts:
        for (name, rank), own in part.items():
            ranks_of.setdefault(name, Counter())[rank] += own
    print("cycles\tranks\tslowest rank\tits cycles\tname")
    for name, ranks in sorted(ranks_of.items(), key=lambda item: (-sum(item[1].values()), item[0])):
        print(sum(ranks.values()), len(ranks), *ranks.most_common(1)[0], name, sep="\t")


def main(path: str, scheduler: str | None = None) -> None:
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(scheduler, **({} if scheduler else local)) as client:  # type: ignore[no-untyped-call]
        print_summary(client.gather(client.map(cycles, sqtt.open(path).split())))


if __name__ == "__main__":
    main(*sys.argv[1:])
