"""A purge that can take few stretches whole: one queue among others, some of whose rows have been edited."""

from random import Random

from benchmarks import report
from benchmarks.bench import Bench, Size
from benchmarks.releases import Release
from benchmarks.stores import Store, copy_of
from benchmarks.trials import at_full_speed, ready_to_run

RIVAL = "5811a5f"  # a release that deletes only by listed keys
# No queue of the sample has a quarter of the old rows. These two together do.
_QUEUE, _JOINING = "mail", "default"
_EDITED_ONE_IN = 100


def measure(bench: Bench) -> bool:
    ours, theirs = [], []
    with copy_of(bench.store("dlq", Size.HALF)) as store:
        _merge_queues(store)
        old, chosen = store.older_than(store.cutoff), sorted(store.ids(before=store.cutoff, queue=_QUEUE))
        edited = Random(1).sample(chosen, max(1, len(chosen) // _EDITED_ONE_IN))
        for _repeat in range(bench.repeats):
            theirs.append(_rate(store, bench.release(RIVAL), edited))
            ours.append(_rate(store, bench.release(), edited))
    report.heading(f"Purge of one queue: {len(chosen):,} of {old:,} old rows, {len(edited):,} of them edited")
    report.figure(f"at {RIVAL}", theirs, "rows/s")
    report.figure("ours", ours, "rows/s")
    return report.ratio(f"ours against {RIVAL}", ours, theirs, at_least=1)


def _merge_queues(store: Store) -> None:
    table, _age, counters, counter, _columns = store.shape
    store.execute(f'UPDATE {table} SET "Queue" = ? WHERE "Queue" = ?', _QUEUE, _JOINING)
    rows = f'SELECT count(*) FROM {table} WHERE "Queue" = ?'
    for queue in (_QUEUE, _JOINING):
        store.execute(f'UPDATE {counters} SET {counter} = ({rows}) WHERE "Queue" = ?', queue, queue)
    store.tidy()


def _rate(original: Store, release: Release, edited: list[str]) -> float:
    with at_full_speed(original, release) as (console, store):
        run = ready_to_run(console, store, export=True, queue=_QUEUE)
        store.edit(edited)
        outcome = run()
        store.check_deleted(outcome.deleted, outcome.cutoff, queue=_QUEUE, spared=edited)
    return outcome.deleted / outcome.seconds
