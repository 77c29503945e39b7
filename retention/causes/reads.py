"""Reading the index of causes: its rows by a filter, and how far it is behind the DLQ."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from itertools import chain, dropwhile, islice
from random import Random
from typing import Any, NamedTuple, cast

from approvals.canonical import digest_of
from retention.causes.blocks import Kind, causes_by_row, kinds_between, kinds_of
from retention.causes.fingerprint import rules_version
from retention.causes.models import Block, Index
from retention.core.bulk import chunks
from retention.core.retelling import retold
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import Dimension, JobStore
from retention.store.judging import PAGE
from retention.store.rows import Cell, Group, Position, Row, Stamp, from_stamp, to_stamp
from retention.store.tables import Table

# A larger DLQ is counted by the worker alone, so that a look at its causes takes no longer as it grows.
_COUNTED_AT_EACH_LOOK = 100_000
_BLOCKS_AT_ONCE = 20
_TICK = timedelta(microseconds=1)
_LAST_TICK = "9999-12-31 23:59:59.9999990"
_DLQ = Selection(Table.DLQ)
# As `Index.compare_at`: the console has changed the DLQ since it was last counted.
AT_ONCE = datetime(2000, 1, 1, tzinfo=UTC)


class Lag(NamedTuple):
    unindexed: int  # rows that have no cause yet
    departed: int  # rows that have left the DLQ, and are still counted
    is_outdated: bool = False  # the index is of another job store or other rules, so none of it is shown

    @property
    def is_complete(self) -> bool:
        return not (self.unindexed or self.departed)


def lag(store: JobStore) -> Lag:
    """How far the overview is behind the DLQ. Ask first, since the worker may catch up in between."""
    index = Index.current()
    if index.basis != basis_of(store):
        rows = store.count(_DLQ)
        return Lag(rows, 0 if rows else index.row_count, is_outdated=bool(index.basis))
    surplus, beyond = _surplus_and_beyond(store, index)
    unshown = 0
    if index.overview_revision != index.revision:
        shown = Index.objects.values_list("overview", flat=True).get()
        unshown = index.row_count - sum(cause["row_count"] for cause in shown)
    found = Lag(beyond + max(surplus, 0) + max(unshown, 0), max(-surplus, 0) + max(-unshown, 0))
    return lag(store) if found.is_complete and Index.current().revision != index.revision else found


def problem() -> str:
    """Why the worker's last turn ended early, in the reader's language. Empty if it did not."""
    return retold(Index.current().problem)


def basis_of(store: JobStore) -> str:
    """An index that was built on another basis says nothing of this DLQ."""
    return f"{rules_version()}:{digest_of(asdict(store.identity()))[:32]}"


def has_other_rules() -> bool:
    """The part of the basis that can be checked without the job store."""
    return Index.objects.exclude(basis="").exclude(basis__startswith=f"{rules_version()}:").exists()


def count_around_the_end(store: JobStore) -> list[int]:
    """The DLQ's rows as far as the time of the last one that is indexed, and its rows from then on."""
    if not (end := _end()):
        return [0, store.count(_DLQ)]
    return store.histogram(_DLQ, [past]) if (past := _just_past(end)) else [store.count(_DLQ), 0]


def _surplus_and_beyond(store: JobStore, index: Index) -> tuple[int, int]:
    if index.row_count > _COUNTED_AT_EACH_LOOK and index.compare_at != AT_ONCE and (end := _end()):
        if not (following := store.scan(_DLQ, after=end, limit=1)):
            return index.surplus, 0
        # Else the index ends among rows that share a time, and no count by time can tell those apart.
        if (past := _just_past(end)) and following[0].at >= past:
            return index.surplus, store.count(Selection(Table.DLQ, Filter(after=from_stamp(past))))
    covered, beyond = count_around_the_end(store)
    return covered - index.row_count, beyond


def _end() -> Position | None:
    last = Block.objects.only("last_at", "last_key").last()
    return last.end if last else None


def _just_past(end: Position) -> Stamp | None:
    return to_stamp(from_stamp(end.at) + _TICK) if end.at < _LAST_TICK else None


def kinds_in(selection: Selection, edges: Sequence[Stamp] = ()) -> Iterator[Kind]:
    """The indexed rows of a selection, added up. No kind has rows on both sides of one of the `edges`."""
    causes, plain = _apart(selection)
    filters = list(_with_exceptions([plain.filter, *plain.excluding]))
    if any(each.ids for each in filters):
        for row, cause in rows_in(selection):
            yield Kind(cause, row.queue, row.type, row.reason, 1, row.at, row.at)
        return
    times = (to_stamp(time) for each in filters for time in (each.after, each.before) if time)
    cuts = sorted({*edges, *times, *filter(None, [plain.cutoff])})
    matches: dict[object, bool] = {}
    for block in _blocks(plain):
        kinds: Iterable[Kind]
        if bisect_right(cuts, block.first_at) == bisect_right(cuts, block.last_at):
            kinds = kinds_of(block)
        else:
            kinds = kinds_between(whole, cuts) if (whole := _whole(block)) else ()
        for kind in kinds:
            if causes and kind.cause not in causes:
                continue
            if (alike := (kind[1:4], bisect_right(cuts, kind.first))) not in matches:
                matches[alike] = plain.matches(Row("", kind.first, *kind[1:4]))
            if matches[alike]:
                yield kind


def rows_in(
    selection: Selection, *, after: Position | None = None, newest_first: bool = False
) -> Iterator[tuple[Row, str]]:
    """The indexed rows of a selection in the table's order, each with its cause."""
    causes, plain = _apart(selection)
    ids = set(map(fold, plain.filter.ids))

    def rows() -> Iterator[tuple[Row, str]]:
        for block in _blocks(plain, start=after and after.at, newest_first=newest_first):
            if causes and causes.isdisjoint(kind.cause for kind in kinds_of(block)):
                continue
            pairs = (causes_by_row(whole, causes, ids) if (whole := _whole(block)) else {}).items()
            for row, cause in reversed(pairs) if newest_first else pairs:
                is_early = after and (row.at > after.at if newest_first else row.at < after.at)
                if not is_early and plain.matches(row):
                    yield row, cause

    if after:
        rest = dropwhile(lambda pair: pair[0].at == after.at and pair[0].key != after.key, rows())
        if (first := next(rest, None)) and first[0].position == after:
            return rest
    # If the row at that position has gone, those that share its time come again, and none is missed.
    return rows()


def causes_of(rows: Sequence[Row]) -> dict[str, str]:
    """By key, for the rows of one screen. Those that are not indexed yet are left out."""
    wanted, times = {row.position for row in rows}, sorted(row.at for row in rows)
    ids = {fold(row.key) for row in rows}
    found: dict[str, str] = {}
    for block in _blocks(_DLQ, start=times[0], end=times[-1]) if rows else ():
        if any(block.first_at <= at <= block.last_at for at in times) and (whole := _whole(block)):
            pairs = causes_by_row(whole, ids=ids).items()
            found |= {row.key: cause for row, cause in pairs if row.position in wanted}
    return found


def with_causes(store: JobStore) -> JobStore:
    """The same store, which answers from the index when it is asked to look by cause.

    For pages and previews. The index may lag, so nothing is deleted on its word.
    """
    return cast(JobStore, _WithCauses(store))


class _WithCauses:
    def __init__(self, store: JobStore) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def count(self, selection: Selection) -> int:
        if not selection.filter.causes:
            return self._store.count(selection)
        return sum(kind.rows for kind in self._kinds(selection))

    def summarize(self, selection: Selection, by: Sequence[Dimension], limit: int = 1000) -> list[Group]:
        if not selection.filter.causes:
            return self._store.summarize(selection, by, limit)
        groups: dict[object, Group] = {}
        for kind in self._kinds(selection):
            queue, type = kind.queue if "queue" in by else None, kind.type if "type" in by else None
            own = Group(queue, type, kind.reason if "reason" in by else None, 0, kind.first, kind.last)
            group = groups.get(name := (fold(queue or ""), fold(type or ""), own.reason), own)
            groups[name] = Group(
                *group[:3],
                group.rows + kind.rows,
                min(group.oldest, kind.first),
                max(group.newest, kind.last),
            )
        return sorted(groups.values(), key=lambda group: -group.rows)[:limit]

    def histogram(self, selection: Selection, edges: Sequence[Stamp]) -> list[int]:
        if not selection.filter.causes:
            return self._store.histogram(selection, edges)
        counts = [0] * (len(edges) + 1)
        for cell in self.cells(selection, edges):
            counts[cell.bar] += cell.rows
        return counts

    def cells(self, selection: Selection, edges: Sequence[Stamp]) -> list[Cell]:
        if not selection.filter.causes:
            return self._store.cells(selection, edges)
        counts: Counter[tuple[str, str, int | None, int]] = Counter()
        for kind in self._kinds(selection, edges):
            counts[kind.queue, kind.type, kind.reason, bisect_right(edges, kind.first)] += kind.rows
        return [Cell(*name, rows) for name, rows in counts.items()]

    def sample(self, selection: Selection, *, share: float, limit: int) -> list[Row]:
        if not selection.filter.causes:
            return self._store.sample(selection, share=share, limit=limit)
        dice = Random(0)
        rows = list(islice((row for row, _cause in rows_in(selection) if dice.random() < share), limit))
        sizes = self._store.sizes(Table.DLQ, [row.key for row in rows])
        return [row._replace(size=sizes[row.key]) for row in rows if row.key in sizes]

    def scan(self, selection: Selection, *, limit: int, **options: Any) -> list[Row]:
        """By cause, it gives neither versions nor sizes. It leaves out the rows that have left the DLQ."""
        if not selection.filter.causes:
            return self._store.scan(selection, limit=limit, **options)
        indexed = rows_in(
            selection, after=options.get("after"), newest_first=bool(options.get("newest_first"))
        )
        rows = (row for row, _cause in indexed)
        # Whole pages after the first, since a purge may just have taken all of a large cause.
        pages = chain([list(islice(rows, min(limit, PAGE)))], chunks(rows, PAGE))
        there = (self._as_they_are(page, selection, bool(options.get("committed"))) for page in pages)
        return list(islice(chain.from_iterable(there), limit))

    def _as_they_are(self, rows: list[Row], selection: Selection, committed: bool) -> list[Row]:
        """A row keeps its cause when its queue or type is edited, which the index is slow to notice."""
        keys, plain = [row.key for row in rows], selection.without_causes()
        found = self._store.texts_of(Table.DLQ, keys, (), most_bytes=0, committed=committed).rows
        there = {row.position: row for row in found if plain.matches(row)}
        return [there[row.position] for row in rows if row.position in there]

    def _kinds(self, selection: Selection, edges: Sequence[Stamp] = ()) -> Iterable[Kind]:
        return kinds_in(selection, edges) if Index.current().basis == basis_of(self._store) else ()


def _apart(selection: Selection) -> tuple[frozenset[str], Selection]:
    return frozenset(selection.filter.causes), selection.without_causes()


def _with_exceptions(filters: Iterable[Filter]) -> Iterator[Filter]:
    for each in filters:
        yield each
        yield from _with_exceptions(each.unless)


def _blocks(
    selection: Selection, *, start: Stamp | None = None, end: Stamp | None = None, newest_first: bool = False
) -> Iterator[Block]:
    """Those that may have selected rows between `start` and `end`, without their entries."""
    if has_other_rules():
        return
    chosen, blocks = selection.filter, Block.objects.defer("entries")
    low, high = (end, start) if newest_first else (start, end)
    for time in filter(None, (low, chosen.after and to_stamp(chosen.after))):
        blocks = blocks.filter(last_at__gte=time)
    for time in filter(None, (high, chosen.before and to_stamp(chosen.before), selection.cutoff)):
        blocks = blocks.filter(first_at__lte=time)
    ids = list((blocks.reverse() if newest_first else blocks).values_list("pk", flat=True))
    for part in chunks(ids, _BLOCKS_AT_ONCE):
        found = blocks.in_bulk(part)
        yield from (found[pk] for pk in part if pk in found)


def _whole(block: Block) -> Block | None:
    """With its entries, and as it is now, since the worker may have rewritten it."""
    return Block.objects.filter(pk=block.pk).first()
