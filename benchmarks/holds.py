"""What one hold on many ids costs a policy's preview, the overview's count and a cleanup."""

import time
from datetime import datetime
from random import Random
from typing import NamedTuple

from benchmarks import report
from benchmarks.bench import Bench, Size
from benchmarks.console import Console
from benchmarks.databases import until
from benchmarks.releases import Release
from benchmarks.stores import Store
from benchmarks.trials import at_full_speed, delete_half

_MOST_IDS = 100_000  # that a hold can name
_HELD_ONE_IN = 10
_TRIES = 3
_MOST_SLOWDOWN = 2


class Reads(NamedTuple):
    """The least seconds of a few tries."""

    preview: float
    census: float


def measure(bench: Bench) -> bool:
    store, release = bench.store("archive", Size.HALF), bench.release()
    held = set(Random(1).sample(sorted(store.ids()), min(_MOST_IDS, store.rows // _HELD_ONE_IN)))
    earlier = iter(bench.cleanups.get(Size.HALF, ()))
    free_rows, trials = [], []
    for _repeat in range(bench.repeats):
        cleanup = next(earlier, None) or delete_half(store, release)
        free_rows.append(1e6 * cleanup.seconds / cleanup.deleted)
        trials.append(_trial(store, release, held))
    free, under, held_rows = zip(*trials, strict=True)
    met = []
    for name, unit, without, with_hold in (
        (
            "A policy's preview",
            "ms",
            [1e3 * one.preview for one in free],
            [1e3 * one.preview for one in under],
        ),
        (
            "The overview's count",
            "ms",
            [1e3 * one.census for one in free],
            [1e3 * one.census for one in under],
        ),
        ("A cleanup", "µs a row", free_rows, held_rows),
    ):
        report.heading(f"{name}: a hold on {len(held):,} ids of {store.rows:,}")
        report.figure("with no hold", without, unit, 1)
        report.figure("under the hold", with_hold, unit, 1)
        met.append(report.ratio("against no hold", with_hold, without, at_most=_MOST_SLOWDOWN))
    return all(met)


def _trial(original: Store, release: Release, held: set[str]) -> tuple[Reads, Reads, float]:
    """The reads before the hold and under it, and the cleanup's microseconds a row."""
    with at_full_speed(original, release) as (console, store):
        policy = console.default_policy()
        free = _time_reads(console, store, policy, set())
        _place_hold(console, held)
        under = _time_reads(console, store, policy, held)
        console.line_up()
        outcome = console.clean(policy)
        spared = held.intersection(original.ids(before=outcome.cutoff))
        store.check_deleted(outcome.deleted, outcome.cutoff, spared=spared)
    return free, under, 1e6 * outcome.seconds / outcome.deleted


def _place_hold(console: Console, ids: set[str]) -> None:
    console.operator.post("holds/", {"table": "archive", "filter": {"ids": list(ids)}, "reason": "Benchmark"})
    counted = "SELECT covered_rows = %s FROM policies_hold"
    until(console.database, "the hold's first count", counted, len(ids), seconds=600)


def _time_reads(console: Console, store: Store, policy: int, held: set[str]) -> Reads:
    # First, so that the worker has no reason to count beside the previews.
    census, previews = console.recount(_TRIES), []
    for _try in range(_TRIES):
        began = time.monotonic()
        found = console.operator.get(f"policies/{policy}/preview/")
        previews.append(time.monotonic() - began)
    old = store.ids(before=datetime.fromisoformat(found["cutoff"]))
    spared = len(held.intersection(old))
    if (found["row_count"], found["held"]) != (len(old) - spared, spared):
        raise SystemExit(f"Not exact: {len(old):,} rows are old and {spared:,} of them held, but: {found}")
    return Reads(min(previews), census)
