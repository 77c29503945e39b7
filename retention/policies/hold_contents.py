"""What a hold covers at this moment."""

from dataclasses import dataclass

from retention.core.errors import Conflict
from retention.policies.coverage import filters_of
from retention.policies.hold_counts import count_hold
from retention.policies.models import Hold
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.tables import Table

_FIRST_COUNT_SECONDS = 2
_IDS_AT_ONCE = 4000
_MOST_QUEUES = 100_000
_MOST_EXAMPLES = 20


@dataclass(frozen=True)
class Contents:
    rows: int
    by_queue: list[tuple[str, int]]  # largest first; a queue that the hold names is listed even with no rows
    unmatched: int  # ids that match no row
    unmatched_examples: list[str]


def with_first_count(hold: Hold) -> Hold:
    """Counts a new hold if the job store answers quickly. If not, the worker counts it later."""
    try:
        with open_store(time_limit=_FIRST_COUNT_SECONDS, wait=False) as store:
            return count_hold(store, hold)
    except (StoreError, Conflict):
        return hold


def contents_of(store: JobStore, hold: Hold) -> Contents:
    names = {fold(queue): queue for queue in Filter.from_json(hold.conditions).queues}
    counts = dict.fromkeys(names, 0)
    unmatched = 0
    examples: list[str] = []
    for part in filters_of(hold, most_ids=_IDS_AT_ONCE):
        selection = Selection(Table(hold.table), part)
        if part.ids:
            rows = store.scan(selection, limit=2 * _IDS_AT_ONCE, committed=True)
            found = {fold(row.key) for row in rows}
            missing = [key for key in part.ids if fold(key) not in found]
            unmatched, examples = unmatched + len(missing), (examples + missing)[:_MOST_EXAMPLES]
            groups = [(row.queue, 1) for row in rows]
        else:
            groups = [
                (each.queue or "", each.rows) for each in store.summarize(selection, ["queue"], _MOST_QUEUES)
            ]
        for queue, size in groups:
            names.setdefault(key := fold(queue), queue)
            counts[key] = counts.get(key, 0) + size
    by_queue = sorted(((names[key], size) for key, size in counts.items()), key=lambda pair: -pair[1])
    return Contents(sum(counts.values()), by_queue, unmatched, examples)
