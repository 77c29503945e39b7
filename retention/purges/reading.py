"""Reading the rows that a purge freezes, each with its cause.

A row's cause is worked out from the error text that came with its version. A job that fails again has another
version. The index of causes may be behind, and never decides which rows are frozen.
"""

from itertools import compress

from retention.causes.fingerprint import Fingerprint, cause_of
from retention.causes.reads import with_causes
from retention.store.chokaq import ERROR
from retention.store.filters import Filter, Selection, by_kind
from retention.store.interface import JobStore
from retention.store.judging import PAGE, Judge, Verdicts
from retention.store.rows import Position

Page = Verdicts[Fingerprint]

_MOST_PAGES_COUNTED = 5


def read_page(store: JobStore, selection: Selection, *, after: Position | None, limit: int = PAGE) -> Page:
    """With versions and sizes. By cause, a page may be empty and still not be the last."""
    chosen, wanted = selection.filter, set(selection.filter.causes)
    plain = selection.without_causes()
    page = Judge(store, [ERROR], cause_of, versions=True).page(plain, after=after, limit=limit)
    # A row with a long text is read twice, and its queue or type may be edited in between.
    is_named = by_kind(Filter(chosen.queues, chosen.types).matches)
    pairs = zip(page.rows, page.verdicts, strict=True)
    kept = [is_named(row) and (not wanted or cause.id in wanted) for row, cause in pairs]
    page.rows, page.verdicts = list(compress(page.rows, kept)), list(compress(page.verdicts, kept))
    return page


def count_left_out(store: JobStore, selection: Selection) -> int:
    """Nothing is deleted on this count, so where there is much text to read, the index gives it."""
    counted, after = 0, None
    for _page in range(_MOST_PAGES_COUNTED if selection.filter.causes else 0):
        page = read_page(store, selection, after=after)
        counted, after = counted + len(page.rows), page.position
        if page.is_last:
            return counted
    return with_causes(store).count(selection)
