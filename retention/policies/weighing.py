"""The size of the rows in a preview, from a sample: weighing a row costs SQL Server a seek."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from retention.clocks.services import safe_now
from retention.holds.coverage import Coverage
from retention.store.errors import StoreTimeout
from retention.store.filters import Selection, fold
from retention.store.interface import JobStore
from retention.store.rows import Row

_SAMPLE = 2000
# A small queue may hold most of the bytes, so one that the sample missed gets a look of its own.
_MOST_MISSED_QUEUES = 20
_ROWS_OF_A_MISSED_QUEUE = 20


def unheld_bytes(
    store: JobStore, selection: Selection, by_queue: Sequence[tuple[str, int]], *, lasting_only: bool = False
) -> int | None:
    """Each queue's count, from `unheld_by_queue`, times its own mean. None if the job store is too slow."""
    if not (total := sum(rows for _, rows in by_queue)):
        return 0
    coverage = Coverage.of(selection.table, safe_now(store), lasting_only=lasting_only)
    unheld = replace(selection, excluding=selection.excluding + coverage.filters)
    try:
        sample = store.sample(unheld, share=_SAMPLE / total, limit=2 * _SAMPLE)
        seen = {fold(row.queue) for row in sample}
        for queue in [queue for queue, _ in by_queue if fold(queue) not in seen][:_MOST_MISSED_QUEUES]:
            sample += _oldest_of(store, unheld, queue)
    except StoreTimeout:
        return None
    held, sizes = coverage.held_keys(sample), defaultdict(list)
    for row in sample:
        if row.key not in held:
            sizes[fold(row.queue)].append(row.size)
    if not sizes:
        return None
    means = {queue: fmean(own) for queue, own in sizes.items()}
    usual = fmean(size for own in sizes.values() for size in own)
    return round(sum(rows * means.get(fold(queue), usual) for queue, rows in by_queue))


def _oldest_of(store: JobStore, selection: Selection, queue: str) -> list[Row]:
    own = replace(selection, filter=replace(selection.filter, queues=(queue,)))
    rows = store.scan(own, limit=_ROWS_OF_A_MISSED_QUEUE)
    sizes = store.sizes(selection.table, [row.key for row in rows])
    return [row._replace(size=sizes[row.key]) for row in rows if row.key in sizes]
