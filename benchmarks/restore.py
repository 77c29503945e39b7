"""A restore from a purge's export, against plain batched inserts of the same rows."""

from typing import Any

from benchmarks import report
from benchmarks.bench import Bench, Size
from benchmarks.releases import Release
from benchmarks.rivals import plain_inserts, plain_loop
from benchmarks.stores import Store, copy_of, stamp
from benchmarks.trials import at_full_speed, ready_to_run

Rows = list[tuple[Any, ...]]
_LEAST_SPEED = 0.5


def measure(bench: Bench) -> bool:
    store = bench.store("dlq", Size.FIFTH)
    rows, plain, ours = _old_rows(store), [], []
    for _repeat in range(bench.repeats):
        plain.append(len(rows) / _plain_seconds(store, rows))
        ours.append(len(rows) / _our_seconds(store, bench.release(), rows))
    report.heading(f"Restore: {len(rows):,} rows of {store.rows:,}")
    report.figure("plain batched inserts", plain, "rows/s")
    report.figure("ours", ours, "rows/s")
    return report.ratio("ours against the plain inserts", ours, plain, at_least=_LEAST_SPEED)


def _plain_seconds(original: Store, rows: Rows) -> float:
    with copy_of(original) as store:
        store.check_deleted(plain_loop(store)[0], store.cutoff)
        store.tidy()
        store.checkpoint()
        seconds = plain_inserts(store, rows)
        _check_back(store, rows)
    return seconds


def _our_seconds(original: Store, release: Release, rows: Rows) -> float:
    with at_full_speed(original, release) as (console, store):
        purge = ready_to_run(console, store, export=True)()
        store.check_deleted(purge.deleted, purge.cutoff)
        store.tidy()
        console.recount()
        console.let_it_index(store.rows - purge.deleted)
        console.line_up()
        outcome = console.restore(purge.run)
        if outcome.restored != len(rows):
            raise SystemExit(f"Not exact: {outcome.restored:,} rows were restored, of {len(rows):,}.")
        _check_back(store, rows)
    return outcome.seconds


def _old_rows(store: Store) -> Rows:
    shape, dialect = store.shape, store.dialect
    columns = (
        dialect.as_text(f't."{name}"') if kind == "time" else f't."{name}"'
        for name, kind in shape.columns.items()
    )
    return store.execute(
        f"SELECT {', '.join(columns)} FROM {shape.table} AS t"
        f' WHERE t.{shape.age} < {dialect.moment} ORDER BY t.{shape.age}, t."Id"',
        stamp(store.cutoff),
    )


def _check_back(store: Store, rows: Rows) -> None:
    if _old_rows(store) != rows:
        raise SystemExit("Not exact: the rows that came back are not those that went.")
    store.check_counts(store.rows)
