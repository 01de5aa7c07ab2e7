"""Prints tables of figures.

    python -m benchmarks [peers] [workers] [growth] [strain] [tables]

``DATABASE_URL`` names a server on which to make the databases; by default a scratch PostgreSQL
is started. The peers need PostgreSQL, so elsewhere only our own figures are shown.
"""

import argparse
import os
from contextlib import nullcontext
from statistics import median

import django
from django.conf import settings

from benchmarks import scratch
from benchmarks.isolation import Figures, apart
from benchmarks.workloads import CONTENDERS

PARTS = ("peers", "workers", "growth", "strain", "tables")


def _peers(server: str, rounds: int) -> dict[str, Figures]:
    names = [name for name in CONTENDERS if server.startswith("postgres") or "ours" in name]
    # By turns, so that a busy moment on the machine falls on everybody alike.
    turns = [{name: apart(server, "workloads", name) for name in names} for _ in range(rounds)]
    columns = {
        name: {row: median(turn[name][row] for turn in turns) for row in turns[0][name]}
        for name in names
    }
    if peer := columns.get("Absurd"):
        columns["ours, in multiples of Absurd's speed"] = {
            row: peer[row] / ours if row.endswith("ms") else ours / peer[row]
            for row, ours in columns["ours"].items()
        }
    return columns


def _show(columns: dict[str, Figures]) -> None:
    print(f"\n| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for row in next(iter(columns.values())):
        values = [figures.get(row) for figures in columns.values()]
        cells = ["" if v is None else f"{v:,.0f}" if v >= 100 else f"{v:.3g}" for v in values]
        print(f"| {row} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, peers")
    parser.add_argument("--rounds", type=int, default=3, help="the peers' figures are medians")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()}")
    settings.configure()
    django.setup()
    given = os.environ.get("DATABASE_URL")
    with nullcontext(given) if given else scratch.postgresql() as server:
        for part in options.parts or ["peers"]:
            _show(
                _peers(server, options.rounds) if part == "peers" else {part: apart(server, part)}
            )


if __name__ == "__main__":
    main()
