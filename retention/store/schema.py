"""The terms in which a queue's schema is described. `chokaq.py` is the description."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple


class Kind(Enum):
    VARCHAR = "varchar"
    NVARCHAR = "nvarchar"
    TINYINT = "tinyint"
    INT = "int"
    BIGINT = "bigint"
    FLOAT = "float"
    TIME = "datetime2"


# What SQL Server takes for a value, at most. Text takes what it holds.
FIXED_BYTES = {Kind.TINYINT: 1, Kind.INT: 4, Kind.BIGINT: 8, Kind.FLOAT: 8, Kind.TIME: 8}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    size: int | None = None  # characters for text (None is unlimited), decimals for a time
    nullable: bool = False


@dataclass(frozen=True)
class Shape:
    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]


@dataclass(frozen=True)
class TableSpec(Shape):
    """A table that can be cleaned, described as data so that one runner serves them all."""

    age: str
    type: str | None = None
    reason: str | None = None
    counter: str | None = None  # the column of the counters that follows this table's rows
    editable: tuple[str, ...] = ()  # what can change without touching a time


class Index(NamedTuple):
    table: Shape
    suffix: str
    columns: tuple[str, ...]  # the last is a time, and descends
    included: tuple[str, ...] = ()


class Need(NamedTuple):
    action: str
    table: str
    columns: tuple[str, ...] = ()  # none is the whole table

    def __str__(self) -> str:
        return f"{self.action} {self.table}"
