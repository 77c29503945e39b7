"""Which name was meant by one with a space before it, and which id by one in braces.

Nearly always the tidy one. But the queue's callers choose names freely, so a job may really be called so,
and only the rows can tell. They are asked only when some value is untidy.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from retention.core.bulk import chunks
from retention.filters.spelling import tidy_id, tidy_name
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.rows import Row
from retention.store.tables import Table

# Given a part of the filter and values of it: those that exist, folded.
Finder = Callable[[str, Sequence[str]], set[str]]

_TIDY = {"queues": tidy_name, "types": tidy_name, "ids": tidy_id}
_SECONDS = 5
_SECONDS_FOR_A_HOLD = 2
IDS_AT_ONCE = 4000


def as_meant(chosen: Filter, find: Finder) -> Filter:
    """For choosing rows. A value never stands for more than one spelling."""

    def choose(part: str, written: str, tidy: str, real: set[str]) -> list[str]:
        # A name that no row has in either spelling is not made into one that a row may have later.
        is_tidy = fold(written) not in real and (part == "ids" or fold(tidy) in real)
        return [tidy if is_tidy else written]

    return _respelt(chosen, find, choose)


def as_meant_for_keeping(chosen: Filter, table: Table) -> Filter:
    """For a hold, which keeps both spellings where the job store does not settle it."""

    def choose(part: str, written: str, tidy: str, real: set[str]) -> list[str]:
        return [each for each in (tidy, written) if fold(each) in real] or [tidy, written]

    try:
        return _respelt(chosen, in_store(table, seconds=_SECONDS_FOR_A_HOLD, wait=False), choose)
    except StoreError:
        return _respelt(chosen, lambda _part, values: set(map(fold, values)), choose)


def name_as_meant(part: str, name: str, table: Table) -> str:
    """For a policy, which may be written before its queue or type has a job."""
    tidy = tidy_name(name)
    return name if fold(tidy) != fold(name) and in_store(table)(part, [name]) else tidy


def in_store(table: Table, *, seconds: float = _SECONDS, wait: bool = True) -> Finder:
    def find(part: str, values: Sequence[str]) -> set[str]:
        with open_store(time_limit=seconds, wait=wait) as store:
            return existing(store, table, part, values)

    return find


def existing(store: JobStore, table: Table, part: str, values: Sequence[str]) -> set[str]:
    """A queue exists if the counters know it, even while this table has none of its rows."""
    if part == "ids":
        return ids_found(store, table, Filter(ids=tuple(values)))
    known = set(map(fold, store.queues())) if part == "queues" else set()
    return {
        fold(name)
        for name in values
        if fold(name) in known
        or store.scan(Selection(table, Filter.from_json({part: [name]})), limit=1, committed=True)
    }


def ids_found(store: JobStore, table: Table, chosen: Filter) -> set[str]:
    """Those of the filter's ids, folded, that have a row which matches all of it."""
    return {fold(row.key) for row in rows_named(store, Selection(table, chosen))}


def rows_named(store: JobStore, selection: Selection) -> Iterator[Row]:
    """The rows of a selection whose filter has ids."""
    for ids in chunks(selection.filter.ids, IDS_AT_ONCE):
        part = replace(selection, filter=replace(selection.filter, ids=tuple(ids)))
        yield from store.scan(part, limit=2 * IDS_AT_ONCE, committed=True)


def _respelt(chosen: Filter, find: Finder, choose: Callable[[str, str, str, set[str]], list[str]]) -> Filter:
    parts = {}
    for part, tidy_of in _TIDY.items():
        values: tuple[str, ...] = getattr(chosen, part)
        untidy = {value: tidy for value in values if fold(tidy := tidy_of(value)) != fold(value)}
        if untidy:
            real = find(part, [*untidy, *untidy.values()])
            meant: dict[str, str] = {}
            for value in values:
                for each in choose(part, value, untidy[value], real) if value in untidy else [value]:
                    meant.setdefault(fold(each), each)
            parts[part] = list(meant.values())
    return Filter.from_json(chosen.as_json() | parts) if parts else chosen
