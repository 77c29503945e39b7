"""`make benchmark`. Each figure is a ratio within this run. The exit status says if all met their targets."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from benchmarks import edited, holds, neighbours, pages, report, restore, speed
from benchmarks.bench import Bench, Size, set_up
from benchmarks.dialects import POSTGRES, SqlServer
from benchmarks.releases import has_commit
from benchmarks.stores import KINDS, fill

PARTS = ("speed", "edited", "neighbours", "holds", "restore", "pages")
SIZES = {"large": (Size.LARGE, Size.TENTH), "small": (Size.HALF,)}
_FEWEST_ROWS = 1000


class Step(NamedTuple):
    part: str
    kind: str
    sizes: tuple[Size, ...]  # of the stores that it needs
    measure: Callable[[Bench], bool]


def all_steps(sizes: list[str]) -> Iterator[Step]:
    for kind in KINDS:
        for needed in (SIZES[name] for name in SIZES if name in sizes):
            yield Step("speed", kind, needed, partial(speed.measure, kind=kind, size=needed[0]))
        if kind == "archive":
            # Straight after the cleanups that it is compared with, since the machine's speed drifts.
            yield Step("holds", kind, (Size.HALF,), holds.measure)
    yield Step("edited", "dlq", (Size.HALF,), edited.measure)
    yield Step("restore", "dlq", (Size.FIFTH,), restore.measure)
    for kind in KINDS:
        yield Step("neighbours", kind, (Size.HALF,), partial(neighbours.measure, kind=kind))
    for kind in KINDS:
        yield Step("pages", kind, SIZES["large"], partial(pages.measure, kind=kind))


def read_options() -> tuple[argparse.Namespace, list[Step]]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows to delete, out of twice as many")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tables", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES, help="for speed; small is half")
    parser.add_argument(
        "--store", metavar="URL", help="a SQL Server database, mssql://…, for scratch schemas"
    )
    options = parser.parse_args()
    if options.rows < _FEWEST_ROWS or options.repeats < 1:
        parser.error(f"--rows must be at least {_FEWEST_ROWS}, and --repeats at least 1")
    if options.store is not None and not options.store.startswith("mssql://"):
        parser.error("--store takes a SQL Server address: mssql://…")
    if not os.environ.get("RETENTION_TEST_POSTGRES_URL"):
        parser.error("set RETENTION_TEST_POSTGRES_URL to a PostgreSQL server for the scratch databases")
    steps = [step for step in all_steps(options.sizes) if step.part in options.only]
    if not (steps := [step for step in steps if step.kind in options.tables]):
        parser.error("those parts do not use those tables")
    if any(step.part == "edited" for step in steps) and not has_commit(edited.RIVAL):
        parser.error(f"the part 'edited' needs commit {edited.RIVAL}: fetch it, or choose others with --only")
    return options, steps


def main() -> None:
    options, steps = read_options()
    dialect = SqlServer(options.store, make_tables=fill) if options.store else POSTGRES
    stores = {(step.kind, size) for step in steps for size in step.sizes}
    commits = {edited.RIVAL for step in steps if step.part == "edited"}
    began, missed = time.monotonic(), []
    report.heading("Building the sample stores")
    with set_up(dialect, 2 * options.rows, options.repeats, stores, commits) as bench:
        report.elapsed(began)
        for step in steps:
            if not step.measure(bench):
                missed.append(f"{step.part} ({step.kind})")
            report.elapsed(began)
    sys.exit(f"\nA target was missed: {', '.join(dict.fromkeys(missed))}." if missed else 0)


main()
