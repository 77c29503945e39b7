"""What the job store hands back: rows, times and findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple, TypeAlias

# UTC, always in the form "2026-01-31 23:59:59.1234567". SQL Server keeps seven decimals and Python six, so
# a time read through a driver equals nothing in the table. Times therefore travel as text, which sorts too.
Stamp: TypeAlias = str


def to_stamp(moment: datetime) -> Stamp:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "microseconds") + "0"


def from_stamp(stamp: Stamp) -> datetime:
    """For display and arithmetic only: the seventh decimal is lost."""
    return datetime.fromisoformat(stamp[:26]).replace(tzinfo=UTC)


class Position(NamedTuple):
    """A place in a table's order, for paging by keyset."""

    at: Stamp
    key: str


class Row(NamedTuple):
    """A row without anything sensitive. `at` and `digest` together are its version."""

    key: str  # the Id; where the key has several columns, text that only the store interprets
    at: Stamp  # the age column
    queue: str
    type: str = ""
    reason: int | None = None
    digest: str = ""  # of the editable columns, at most 64 hex digits; empty unless versions were asked for
    size: int = 0  # the bytes in its columns, without indexes or compression; 0 unless it was weighed

    @property
    def position(self) -> Position:
        return Position(self.at, self.key)


class WholeRow(NamedTuple):
    """Every column by name, exactly (times as stamps), and the version read in the same statement."""

    row: Row
    values: dict[str, str | int | float | None]


class Stretch(NamedTuple):
    rows: list[Row]  # with versions and sizes
    whole: list[WholeRow]  # those of them that were small enough, and could be decoded exactly


class Texts(NamedTuple):
    """Some rows, and the text of some of their columns. Each sequence has an item for each row."""

    rows: list[Row]
    byte_counts: Sequence[int]  # of those columns together
    columns: list[Sequence[str | None]]  # None for NULL, and for every column of a row that is too long


class Range(NamedTuple):
    """A run of rows in the table's order, both ends included."""

    first: Position
    last: Position
    size: int
    byte_count: int = 0  # of all its rows, going by those that were weighed


class Group(NamedTuple):
    """A count of rows. Dimensions that were not grouped by are None."""

    queue: str | None
    type: str | None
    reason: int | None
    rows: int
    oldest: Stamp
    newest: Stamp


class Cell(NamedTuple):
    """A count of the rows of one queue, type and reason, in one bar of a histogram."""

    queue: str
    type: str
    reason: int | None
    bar: int
    rows: int


class Place(StrEnum):
    HOT = "hot"
    ARCHIVE = "archive"
    DLQ = "dlq"


class Excerpt(NamedTuple):
    """The start of a sensitive column, and its whole length in characters."""

    text: str
    length: int


@dataclass(frozen=True)
class JobDetail:
    row: Row
    fields: dict[str, str | int | float | None]  # every column but the sensitive ones
    sensitive: dict[str, Excerpt | None]  # Payload, Tags, ErrorDetails; None for NULL


class Survey(NamedTuple):
    """What became of some listed rows, by their keys as given. A row in neither set has changed or moved."""

    unchanged: set[str]  # still there at their version
    gone: set[str]  # in none of the job tables


class RangeSurvey(NamedTuple):
    """What became of a range."""

    ends_present: int  # 0 to 2; the row of a one-row range is both its ends
    rows: int  # the selected rows that lie in it now, counted no further than its size and one more


class Additions(NamedTuple):
    """What a team has added to one of the queue's tables. Each part is sorted."""

    columns: tuple[str, ...] = ()  # stored, and unknown to us, so an export loses them
    cascades: tuple[str, ...] = ()  # tables whose rows a delete here deletes or alters
    references: tuple[str, ...] = ()  # tables whose foreign key refuses a delete here


class TableSize(NamedTuple):
    rows: int  # from the engine's statistics where it has them
    bytes: int | None


class Pressure(NamedTuple):
    """How hard the queue is working. None is a signal that cannot be read, or was not asked for."""

    queue_lag_seconds: float | None  # how late the oldest due job is; 0 when none is due
    log_used_percent: float | None  # of the size that the log can grow to


@dataclass(frozen=True)
class StoreIdentity:
    host: str
    database: str
    schema: str
    created_at: Stamp  # when the queue first migrated it

    def __str__(self) -> str:
        return f"{self.host}/{self.database}/{self.schema} ({self.created_at[:19]} UTC)"


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True)
class Finding:
    """One result of checking the store, and what to do about it."""

    topic: str
    level: Level
    message: str
    fix: str = ""
