"""What an engine says about itself and its tables, and so what a team has added to the queue's."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

from retention.store.rows import Additions, Finding, TableSize
from retention.store.sql.session import Session, quote
from retention.store.tables import Table

# Stands for a name. It is stored and compared like one, so it is the same in every language.
HIDDEN_TABLE = "(a table hidden from this login)"


class OnDelete(Enum):
    REFUSE = "refuse"
    DELETE = "delete"
    ALTER = "alter"  # SET NULL or SET DEFAULT


class ForeignKey(NamedTuple):
    name: str  # of the referring table, for people
    table: str  # the same in SQL
    on_delete: OnDelete
    columns: tuple[tuple[str, str], ...]  # each of its own, with the one that it refers to


class Catalog(ABC):
    """An engine may list names in another case than they were made in, so they are compared in lower."""

    has_logins = True
    locks_need_update = False  # whether asking which rows are locked needs the right to update them

    def __init__(self, session: Session) -> None:
        self.session = session

    def has_index(self, table: str, leading: tuple[str, ...]) -> bool:
        wanted = tuple(column.lower() for column in leading)
        return any(name == table.lower() and key[: len(wanted)] == wanted for name, key in self._indexes)

    @cached_property
    def _indexes(self) -> list[tuple[str, tuple[str, ...]]]:
        indexes: dict[tuple[str, str], list[str]] = {}
        for table, index, column in self.index_columns():
            indexes.setdefault((table.lower(), index), []).append((column or "").lower())
        return [(table, tuple(columns)) for (table, _), columns in indexes.items()]

    def foreign_keys_to(self, table: str) -> list[ForeignKey]:
        """Those that are enforced. The table is named as in SQL."""
        keys: dict[tuple[Any, ...], list[tuple[str, str]]] = {}
        for *key, own, target in self.foreign_key_columns(table):
            keys.setdefault(tuple(key), []).append((own, target))
        found = []
        for (_number, schema, name, action), columns in keys.items():
            parts = [schema, name] if schema else [name]
            in_sql = ".".join(map(quote, parts))
            found.append(ForeignKey(".".join(parts), in_sql, OnDelete(action), tuple(columns)))
        return found

    def hides_foreign_keys(self, table: str) -> bool:
        """Whether a foreign key points at this table, and the login may be unable to see it."""
        return False

    def log_used_percent(self) -> float | None:
        return None

    @abstractmethod
    def index_columns(self) -> list[tuple[str, str, str]]:
        """Table, index and column, in key order, of the usable indexes that cover every row."""

    @abstractmethod
    def columns(self) -> list[tuple[str, str]]:
        """Table and column, of every table in the schema that the login can see."""

    @abstractmethod
    def stored_columns(self, table: str) -> list[str]:
        """Less those whose values the engine works out by itself."""

    @abstractmethod
    def foreign_key_columns(self, table: str) -> list[tuple[int, str, str, str, str, str]]:
        """A key's number, its schema and table, an OnDelete's value, a column and the one it refers to."""

    @abstractmethod
    def may(self, action: str, table: str, columns: Sequence[str] = ()) -> bool:
        """Whether the login may SELECT, INSERT, UPDATE or DELETE there: in these columns, or else in all."""

    @abstractmethod
    def statistics(self, table: str) -> TableSize | None: ...

    @abstractmethod
    def engine_findings(self) -> list[Finding]:
        """Its version and isolation level."""


# From one of the queue's tables outwards. Every key but the last one cascades.
Chain = tuple[ForeignKey, ...]


def additions(catalog: Catalog, table: Table) -> Additions:
    known = {column.name.lower() for column in table.spec.columns}
    columns = [name for name in catalog.stored_columns(table.spec.name) if name.lower() not in known]
    keys = [chain[-1] for chain in chains(catalog, table)]
    cascades = {key.name for key in keys if key.on_delete is not OnDelete.REFUSE}
    references = {key.name for key in keys if key.on_delete is OnDelete.REFUSE}
    if not keys and catalog.hides_foreign_keys(table.spec.name):
        # What that key does is hidden too, so assume the worse.
        cascades.add(HIDDEN_TABLE)
    return Additions(tuple(sorted(columns)), tuple(sorted(cascades)), tuple(sorted(references)))


def chains(catalog: Catalog, table: Table) -> Iterator[Chain]:
    """Every foreign key that a delete here would meet, with the cascades that lead to it."""

    def onwards(name: str, before: Chain) -> Iterator[Chain]:
        for key in catalog.foreign_keys_to(name):
            if key not in before:
                yield (*before, key)
                if key.on_delete is OnDelete.DELETE:
                    yield from onwards(key.table, (*before, key))

    return onwards(catalog.session.table(table.spec.name), ())


def refers(chain: Chain, alias: str = "t") -> str:
    """The condition that the chain's last table has a row that depends on the row of `alias`."""
    key, rest, inner = chain[0], chain[1:], f"r{len(chain)}"
    conditions = [f"{inner}.{quote(own)} = {alias}.{quote(target)}" for own, target in key.columns]
    if rest:
        conditions.append(refers(rest, inner))
    return f"EXISTS (SELECT 1 FROM {key.table} AS {inner} WHERE {' AND '.join(conditions)})"
