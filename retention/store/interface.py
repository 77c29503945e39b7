"""What every dialect of the job store does. `tests/store/` holds them all to it.

A store is one connection that never reconnects: once the session is lost, every call raises
StoreUnavailable. Every failure is a StoreError. A server that has not answered a few seconds after the
time limit loses the session, with StoreTimeout.

A table's order, oldest first, is age ascending and then key descending. That is the queue's own age
index read backwards, so no read has to sort. Newest first is the exact reverse.

Where an engine has no row versions, a read waits briefly for a locked row. Those that a decision rests on
then raise RowsLocked: `lookup`, `selected_keys`, `read_whole`, `locate`, the surveys, `next_range` and a
`committed` scan. The others read past the lock, and may show what is never committed.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Literal, Protocol

from retention.store.filters import Selection
from retention.store.rows import (
    Additions,
    Cell,
    Finding,
    Group,
    JobDetail,
    Place,
    Position,
    Pressure,
    Range,
    RangeSurvey,
    Row,
    Stamp,
    StoreIdentity,
    Stretch,
    Survey,
    TableSize,
    Texts,
    WholeRow,
)
from retention.store.tables import Table

Dimension = Literal["queue", "type", "reason"]

# SQL Server escalates to a table lock at about 5,000 locks in one statement.
MAX_BATCH_SIZE = 4000


class TableWriter(Protocol):
    """The only way to change a table, held together with that table's lock.

    Each write is one short transaction: check that the lock is still ours (else LockLost), change the
    rows, and last adjust the queue's counters, never below zero. A row lock is waited for only briefly
    (RowsLocked). A foreign key may refuse a delete (RowsReferenced).
    """

    def delete_range(self, selection: Selection, span: Range) -> None:
        """Delete the selected rows in the span. Touches at most `span.size + 1`; Mismatch unless exact."""

    def delete_stretch(self, selection: Selection, rows: Sequence[Row]) -> None:
        """Delete their `JobStore.stretch` as a range, which touches at most one row more than these.

        Mismatch unless the rows that went have the count of these, and the SHA-256 of their versions.
        """

    def delete_rows(self, selection: Selection, rows: Sequence[Row]) -> None:
        """Delete these rows if every one is selected and at its version; else Mismatch."""

    def locked_keys(self, rows: Sequence[Row]) -> set[str]:
        """Which of these rows an open transaction has locked, or removed. Does not wait."""

    def referenced_keys(self, rows: Sequence[Row]) -> set[str]:
        """Which of these rows a foreign key protects, as far as the login may read the referring tables."""

    def restore(self, rows: Sequence[WholeRow]) -> None:
        """Insert these rows exactly, raising the counters. Mismatch if any Id is in any job table."""


class JobStore(Protocol):
    def identity(self) -> StoreIdentity: ...

    def now(self) -> datetime:
        """The store's own clock, in UTC."""

    def check(self) -> list[Finding]:
        """Version, tables, indexes, isolation level, clock and permissions. Changes nothing."""

    def additions(self, table: Table) -> Additions:
        """From the catalog alone. A table is named "schema.table", or on SQLite by itself."""

    def pressure(self, *, lag: bool = True, log: bool = True) -> Pressure:
        """A signal that is not asked for is not read."""

    def queues(self) -> list[str]:
        """The queues that the counters know, sorted. Quick at any table size."""

    def table_size(self, table: Table) -> TableSize: ...

    def count(self, selection: Selection) -> int: ...

    def summarize(self, selection: Selection, by: Sequence[Dimension], limit: int = 1000) -> list[Group]:
        """The largest groups first. Names that fold alike are one group; with no `by`, one total or none."""

    def histogram(self, selection: Selection, edges: Sequence[Stamp]) -> list[int]:
        """Rows before the first edge, from each edge up to the next, and from the last edge on."""

    def cells(self, selection: Selection, edges: Sequence[Stamp]) -> list[Cell]:
        """`histogram` for each queue, type and reason, in one pass. Each spelling may have its own cells."""

    def scan(
        self,
        selection: Selection,
        *,
        after: Position | None = None,
        limit: int,
        newest_first: bool = False,
        versions: bool = False,
        sizes: bool = False,
        committed: bool = False,
    ) -> list[Row]:
        """The next rows after a position. If `committed`, it skips none, so a short answer means the end."""

    def texts(
        self,
        selection: Selection,
        columns: Sequence[str],
        *,
        after: Position | None = None,
        limit: int,
        most_bytes: int,
        versions: bool = False,
        committed: bool = False,
    ) -> Texts:
        """As `scan`, with the text of each row that has at most `most_bytes` in these columns together.

        A character that cannot be decoded is replaced. With `versions`, rows have their size too.
        """

    def texts_of(
        self,
        table: Table,
        keys: Sequence[str],
        columns: Sequence[str],
        *,
        most_bytes: int,
        versions: bool = False,
        committed: bool = False,
    ) -> Texts:
        """As `texts`, for the rows that have these keys as stored, in any order."""

    def next_range(
        self, selection: Selection, *, after: Position | None, limit: int, weigh: float = 0
    ) -> Range | None:
        """The ends and size of what a committed `scan` would return, without fetching the rows between.

        Its `byte_count` comes from weighing that share of the rows, and is exact for a share of 1.
        """

    def sample(self, selection: Selection, *, share: float, limit: int) -> list[Row]:
        """About this share of the selected rows, evenly spread, with their sizes. Only they are weighed."""

    def sizes(self, table: Table, keys: Sequence[str], *, times: Sequence[Stamp] = ()) -> dict[str, int]:
        """Of the rows that have these keys, as stored. It reads the length of a payload, and not its text.

        `times` are as for `read_whole`.
        """

    def lookup(self, table: Table, keys: Sequence[str]) -> dict[str, Row]:
        """The rows that have these keys now, with digest and size, by the key as stored."""

    def selected_keys(self, selection: Selection, keys: Sequence[str]) -> set[str]:
        """Which of these keys, as stored, the selection has. No other row's lock stops it."""

    def stretch(self, selection: Selection, rows: Sequence[Row], *, whole_up_to: int = 0) -> Stretch:
        """The selected rows that now lie from the first of these to the last.

        At most one more than these, and perhaps only of the queues, types and reasons that these have.
        Those of up to so many bytes come whole as well.
        """

    def weigh_stretch(self, selection: Selection, rows: Sequence[Row]) -> tuple[int, int]:
        """How many rows `stretch` would give, and their bytes. It reads no version, so it is much cheaper."""

    def read_whole(self, table: Table, keys: Sequence[str], *, times: Sequence[Stamp] = ()) -> list[WholeRow]:
        """As `lookup`, with every column. A row whose text cannot be decoded exactly is left out.

        With `times`, one for each key as stored, it may be faster and leave out a row whose time is another.
        """

    def job(self, table: Table, key: str, *, max_characters: int) -> JobDetail | None:
        """One job, fetching at most `max_characters` of each sensitive column (0 fetches only lengths)."""

    def locate(self, keys: Sequence[str]) -> dict[str, Place]:
        """Which job table holds each Id, in committed data, by the Id as given. Absent ones are left out."""

    def survey(self, table: Table, rows: Sequence[Row]) -> Survey:
        """What became of these rows, in committed data."""

    def survey_range(self, selection: Selection, span: Range) -> RangeSurvey:
        """What became of this range, in committed data."""

    def lock(self, table: Table, *, lease_seconds: int) -> AbstractContextManager[TableWriter]:
        """Take the table's lock on this connection, or raise TableBusy at once.

        Where the engine can, it ends this session once it has been silent for `lease_seconds`.
        """
