"""What an engine says about itself and its tables."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

from retention.store.rows import Finding, TableSize
from retention.store.sql.link import Link


class Catalog(ABC):
    has_logins = True
    locks_need_update = False  # whether asking which rows are locked needs the right to update them

    def __init__(self, link: Link) -> None:
        self.link = link

    def has_index(self, table: str, leading: tuple[str, ...]) -> bool:
        wanted = tuple(column.lower() for column in leading)
        return any(name == table.lower() and key[: len(wanted)] == wanted for name, key in self._indexes)

    @cached_property
    def _indexes(self) -> list[tuple[str, tuple[str, ...]]]:
        indexes: dict[tuple[str, str], list[str]] = {}
        for table, index, column in self.index_columns():
            indexes.setdefault((table.lower(), index), []).append((column or "").lower())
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
    def may(self, action: str, table: str, columns: Sequence[str] = ()) -> bool:
        """Whether the login may SELECT, INSERT, UPDATE or DELETE there: in these columns, or else in all."""

    @abstractmethod
    def statistics(self, table: str) -> TableSize | None: ...

    @abstractmethod
    def engine_findings(self) -> list[Finding]:
        """Its version and isolation level."""
