"""Rows a second against the plain loop, and whether memory or batch times grow with the work."""

from benchmarks import report
from benchmarks.console import Outcome, console_on
from benchmarks.rivals import plain_loop
from benchmarks.stores import Store, copy_of

# By table: a name, whether it exports, and the least share of the plain loop's rate.
_CASES = {
    "archive": [("Archive cleanup", False, 1.5)],
    "dlq": [("DLQ purge without export", False, 0.7), ("DLQ purge with encrypted export", True, 0.25)],
}
_MOST_GROWTH = 1.2


def measure(large: Store, small: Store, repeats: int) -> bool:
    cases, plain = _CASES[large.kind], []
    ours: dict[str, list[Outcome]] = {name: [] for name, _export, _least in cases}
    for _repeat in range(repeats):
        plain.append(_plain_rate(large))
        for name, export, _least in cases:
            ours[name].append(_our_trial(large, export))
    met = []
    for name, export, least in cases:
        outcomes = ours[name]
        rates = [each.deleted / each.seconds for each in outcomes]
        peaks = [each.peak_bytes / 1e6 for each in outcomes]
        small_peaks = [_our_trial(small, export).peak_bytes / 1e6 for _repeat in range(repeats)]
        report.heading(f"{name}: {outcomes[0].deleted:,} rows of {large.rows:,}")
        report.figure("plain loop", plain, "rows/s")
        report.figure("ours", rates, "rows/s")
        met.append(report.ratio("ours against the plain loop", rates, plain, at_least=least))
        if large.kind == "dlq":
            in_all = [each.deleted / (each.seconds + each.preparing_seconds) for each in outcomes]
            report.ratio("the same, with freezing the rows before approval", in_all, plain)
        report.figure("peak memory", peaks, "MB")
        met.append(report.ratio("against a tenth of the rows", peaks, small_peaks, at_most=_MOST_GROWTH))
        slowdowns = [each.slowdown for each in outcomes]
        met.append(report.ratio("the last batches' time against the first", slowdowns, at_most=_MOST_GROWTH))
    return all(met)


def _plain_rate(original: Store) -> float:
    with copy_of(original) as store:
        deleted, seconds = plain_loop(store)
        store.check_exact(deleted=deleted, expected=original.older_than(store.cutoff), cutoff=store.cutoff)
    return deleted / seconds


def _our_trial(original: Store, export: bool) -> Outcome:
    with copy_of(original) as store, console_on(store, RETENTION_DUTY_CYCLE="1") as console:
        if store.kind == "archive":
            outcome = console.clean(console.default_policy())
        else:
            outcome = console.purge(export=export)
        expected = original.older_than(outcome.cutoff)
        store.check_exact(deleted=outcome.deleted, expected=expected, cutoff=outcome.cutoff)
    return outcome
