"""Rows a second against the plain loop, and whether memory or batch times grow with the work."""

from typing import NamedTuple

from benchmarks import report
from benchmarks.bench import Bench, Size
from benchmarks.console import Outcome
from benchmarks.rivals import plain_loop
from benchmarks.stores import Store, copy_of
from benchmarks.trials import delete_half


class Case(NamedTuple):
    """The targets are the least shares of the plain loop's rate."""

    name: str
    export: bool
    large: float
    small: float
    large_with_freezing: float | None = None


_CASES = {
    "archive": [Case("Archive cleanup", False, 2.2, 1.5)],
    "dlq": [
        Case("DLQ purge without export", False, 1.1, 0.9, 0.7),
        Case("DLQ purge with encrypted export", True, 0.5, 0.45, 0.4),
    ],
}
_MOST_GROWTH = 1.2


def measure(bench: Bench, kind: str, size: Size) -> bool:
    store, plain = bench.store(kind, size), []
    ours: dict[Case, list[Outcome]] = {case: [] for case in _CASES[kind]}
    for _repeat in range(bench.repeats):
        plain.append(_plain_rate(store))
        for case, outcomes in ours.items():
            outcomes.append(delete_half(store, bench.release(), export=case.export))
    met = []
    for case, outcomes in ours.items():
        report.heading(f"{case.name}: {outcomes[0].deleted:,} rows of {store.rows:,}")
        met.append(_compare_rates(case, outcomes, plain, is_large=size is Size.LARGE))
        if size is Size.LARGE:
            # Once is enough, since a peak hardly varies.
            tenth = delete_half(bench.store(kind, Size.TENTH), bench.release(), export=case.export)
            met.append(_compare_growth(outcomes, tenth))
        if kind == "archive":
            bench.cleanups[size] = outcomes
    return all(met)


def _compare_rates(case: Case, outcomes: list[Outcome], plain: list[float], *, is_large: bool) -> bool:
    timed = [(each, each.seconds if is_large else each.seconds_from_call) for each in outcomes]
    rates = [each.deleted / seconds for each, seconds in timed]
    report.figure("plain loop", plain, "rows/s")
    report.figure("ours" if is_large else "ours, from the API call", rates, "rows/s")
    least = case.large if is_large else case.small
    met = [report.ratio("ours against the plain loop", rates, plain, at_least=least)]
    if case.large_with_freezing:
        report.figure(
            "freezing the rows before approval", [each.freezing_seconds for each in outcomes], "s", 1
        )
        in_all = [each.deleted / (seconds + each.freezing_seconds) for each, seconds in timed]
        target = case.large_with_freezing if is_large else None
        met.append(report.ratio("against the plain loop, with freezing", in_all, plain, at_least=target))
    return all(met)


def _compare_growth(outcomes: list[Outcome], tenth: Outcome) -> bool:
    report.figure("peak memory", [each.peak_bytes / 1e6 for each in outcomes], "MB")
    peaks = [each.peak_bytes / tenth.peak_bytes for each in outcomes]
    is_flat = report.ratio("against a tenth of the rows", peaks, at_most=_MOST_GROWTH)
    slowdowns = [each.slowdown for each in outcomes]
    is_steady = report.ratio("the last batches' time against the first", slowdowns, at_most=_MOST_GROWTH)
    return is_flat and is_steady


def _plain_rate(original: Store) -> float:
    with copy_of(original) as store:
        deleted, seconds = plain_loop(store)
        store.check_deleted(deleted, store.cutoff)
    return deleted / seconds
