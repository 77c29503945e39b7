"""Reading the rows that a purge freezes, each with its cause.

A row's cause is worked out from the error text that came with its version. A job that fails again has another
version. The index of causes may be behind, and never decides which rows are frozen.
"""

from collections.abc import Callable, Iterator
from itertools import compress, islice

from retention.causes.fingerprint import Fingerprint, cause_of
from retention.causes.reads import with_causes
from retention.store.chokaq import ERROR
from retention.store.filters import Filter, Selection, by_kind
from retention.store.interface import JobStore
from retention.store.judging import PAGE, Judge, Verdicts
from retention.store.rows import Position

Page = Verdicts[Fingerprint]

_MOST_PAGES_COUNTED = 5


def read_pages(
    store: JobStore,
    selection: Selection,
    use: Callable[[Page], None],
    *,
    after: Position | None = None,
    limit: int = PAGE,
) -> Iterator[bool]:
    """As `Judge.pages`, with versions and sizes. By cause, a page may be empty and still not be the last."""
    judge, chosen = Judge(store, [ERROR], cause_of, versions=True), selection.filter
    return judge.pages(
        selection.without_causes(), lambda page: use(_only(chosen, page)), after=after, limit=limit
    )


def _only(chosen: Filter, page: Page) -> Page:
    if not (chosen.queues or chosen.types or chosen.causes):
        return page
    wanted = set(chosen.causes)
    # A row with a long text is read twice, and its queue or type may be edited in between.
    is_named = by_kind(Filter(chosen.queues, chosen.types).matches)
    pairs = zip(page.rows, page.verdicts, strict=True)
    kept = [is_named(row) and (not wanted or cause.id in wanted) for row, cause in pairs]
    page.rows, page.verdicts = list(compress(page.rows, kept)), list(compress(page.verdicts, kept))
    return page


def count_left_out(store: JobStore, selection: Selection) -> int:
    """Nothing is deleted on this count, so where there is much text to read, the index gives it."""
    counts: list[int] = []
    pages = read_pages(store, selection, lambda page: counts.append(len(page.rows)))
    if selection.filter.causes and any(islice(pages, _MOST_PAGES_COUNTED)):
        return sum(counts)
    return with_causes(store).count(selection)
