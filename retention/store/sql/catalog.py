"""What an engine says about itself and its tables."""

from abc import ABC, abstractmethod
from functools import cached_property

from retention.store.rows import Finding, TableSize
from retention.store.sql.link import Link


class Catalog(ABC):
    def __init__(self, link: Link) -> None:
        self.link = link

    def has_index(self, table: str, leading: tuple[str, ...]) -> bool:
        return any(name == table and columns[: len(leading)] == leading for name, columns in self._indexes)

    @cached_property
    def _indexes(self) -> list[tuple[str, tuple[str, ...]]]:
        indexes: dict[tuple[str, str], list[str]] = {}
        for table, index, column in self.index_columns():
            indexes.setdefault((table, index), []).append(column)
        return [(table, tuple(columns)) for (table, _), columns in indexes.items()]

    def log_used_percent(self) -> float | None:
        return None

    @abstractmethod
    def index_columns(self) -> list[tuple[str, str, str]]:
        """Table, index and column, in key order, of the usable indexes that cover every row."""

    @abstractmethod
    def columns(self) -> list[tuple[str, str]]:
        """Table and column, of every table in the schema that the login can see."""

    @abstractmethod
    def may(self, action: str, table: str) -> bool:
        """Whether the login may SELECT, INSERT, UPDATE or DELETE there."""

    @abstractmethod
    def statistics(self, table: str) -> TableSize | None: ...

    @abstractmethod
    def engine_findings(self) -> list[Finding]:
        """Its version and isolation level."""
