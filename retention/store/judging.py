"""Putting each row's text before a judge, such as the fingerprint of causes or a search's matcher.

Only the verdicts leave this module. Short texts come a page at a time and long ones a few at a time, so
memory does not grow with the table.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from retention.store.filters import Selection
from retention.store.interface import JobStore
from retention.store.rows import Position, Row, Texts
from retention.store.tables import Table

T = TypeVar("T")

PAGE = 4000
_SHORT_BYTES = 8 * 1024  # so a page has at most 32 MiB
_BYTES_AT_ONCE = 16 * 2**20
# A page of long texts ends early, so that its reader can rest, stop, or show that it is alive.
_LONG_BYTES_PER_PAGE = 128 * 2**20
MOST_BYTES = 64 * 2**20  # of one row, as for an export


@dataclass
class Verdicts(Generic[T]):
    rows: list[Row]  # less those that left the table before their text was read
    verdicts: list[T]
    position: Position | None  # where the next page starts
    is_last: bool
    unread: set[str] = field(default_factory=set)  # the keys of rows over MOST_BYTES, judged as if empty


@dataclass(frozen=True)
class Judge(Generic[T]):
    """`verdict` is called with a row, and then the text of each of `columns`."""

    store: JobStore
    columns: Sequence[str]
    verdict: Callable[..., T]
    versions: bool = False
    committed: bool = False

    def page(self, selection: Selection, *, after: Position | None, limit: int = PAGE) -> Verdicts[T]:
        """The next rows in the table's order."""
        return self._page(selection, self._fetch(selection, after, limit), after, limit)

    def pages(
        self,
        selection: Selection,
        use: Callable[[Verdicts[T]], None],
        *,
        after: Position | None,
        limit: int,
    ) -> Iterator[bool]:
        """Each step hands `use` one page, and says whether it was the last.

        The job store works on the next page meanwhile, so `use` must leave it alone.
        """
        found = self._fetch(selection, after, limit)
        while True:
            # A long text needs the connection for itself.
            reads_ahead = len(found.rows) == limit and max(found.byte_counts) <= _SHORT_BYTES
            with ThreadPoolExecutor(1) as pool:
                ahead = reads_ahead and pool.submit(self._fetch, selection, found.rows[-1].position, limit)
                use(page := self._page(selection, found, after, limit))
            after = page.position
            yield page.is_last
            found = ahead.result() if ahead else self._fetch(selection, after, limit)

    def _fetch(self, selection: Selection, after: Position | None, limit: int) -> Texts:
        return self.store.texts(
            selection,
            self.columns,
            after=after,
            limit=limit,
            most_bytes=_SHORT_BYTES,
            versions=self.versions,
            committed=self.committed,
        )

    def _page(self, selection: Selection, found: Texts, after: Position | None, limit: int) -> Verdicts[T]:
        taken = _within_budget(found.byte_counts)
        page = self._judged(selection.table, found, taken)
        page.position = found.rows[taken - 1].position if taken else after
        page.is_last = taken == len(found.rows) < limit
        return page

    def rows(self, table: Table, rows: Sequence[Row]) -> dict[Row, T]:
        """For at most a page of rows that were read without text. Those no longer there are left out."""
        found = self._by_key(table, rows, _SHORT_BYTES)
        judged = self._judged(table, found, len(found.rows))
        verdicts = {row.position: verdict for row, verdict in zip(judged.rows, judged.verdicts, strict=True)}
        return {row: verdicts[row.position] for row in rows if row.position in verdicts}

    def _judged(self, table: Table, found: Texts, taken: int) -> Verdicts[T]:
        rows = found.rows[:taken]
        judged = Verdicts(rows, list(map(self.verdict, rows, *found.columns)), None, False)
        long = {at: size for at, size in enumerate(found.byte_counts[:taken]) if size > _SHORT_BYTES}
        gone = set(long)
        for group in _groups(long):
            places = {rows[at].position: at for at in group}
            again = self._by_key(table, [rows[at] for at in group], MOST_BYTES)
            for row, size, *texts in zip(again.rows, again.byte_counts, *again.columns, strict=True):
                if (at := places.get(row.position)) is not None:
                    # The row as read with this text, since it may have been edited in between.
                    judged.rows[at], judged.verdicts[at] = row, self.verdict(row, *texts)
                    gone.remove(at)
                    if size > MOST_BYTES:
                        judged.unread.add(row.key)
        for at in sorted(gone, reverse=True):
            del judged.rows[at], judged.verdicts[at]
        return judged

    def _by_key(self, table: Table, rows: Sequence[Row], most_bytes: int) -> Texts:
        return self.store.texts_of(
            table,
            [row.key for row in rows],
            self.columns,
            most_bytes=most_bytes,
            versions=self.versions,
            committed=self.committed,
        )


def _within_budget(byte_counts: Sequence[int]) -> int:
    """How many of these rows one page takes. At least one, if there is any."""
    spent = 0
    if sum(byte_counts) > _LONG_BYTES_PER_PAGE:
        for taken, size in enumerate(byte_counts, 1):
            if (spent := spent + size) > _LONG_BYTES_PER_PAGE:
                return taken
    return len(byte_counts)


def _groups(sizes: dict[int, int]) -> Iterator[list[int]]:
    group: list[int] = []
    spent = 0
    for at, size in sizes.items():
        if group and spent + size > _BYTES_AT_ONCE:
            yield group
            group, spent = [], 0
        group.append(at)
        spent += size
    if group:
        yield group
