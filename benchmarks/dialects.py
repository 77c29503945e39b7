"""All that differs between a job store on PostgreSQL and one on SQL Server. Values are written as ?."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from django.conf import settings

from benchmarks.databases import ask, database_copy
from tests.support.postgres import scratch_database
from tests.support.queue_database import QueueDatabase
from tests.support.queue_schema import COLUMNS

Execute = Callable[..., list[tuple[Any, ...]]]


class Place(NamedTuple):
    url: str
    schema: str

    @property
    def variables(self) -> dict[str, str]:
        return {"RETENTION_STORE_URL": self.url, "RETENTION_STORE_SCHEMA": self.schema}

    def name(self, table: str) -> str:
        return f'"{self.schema}"."{table}"'


class Shape(NamedTuple):
    """One table's names, as SQL."""

    table: str
    age: str
    counters: str
    counter: str
    columns: dict[str, str]  # each one's type, by its bare name


class Dialect(ABC):
    time_type: str
    listed_ids: str  # a query, from one JSON array

    @property
    def moment(self) -> str:
        """A value that is given as text, since a driver may round a time."""
        return f"CAST(? AS {self.time_type})"

    @contextmanager
    def connected(self, place: Place, *, replan: bool = False) -> Iterator[Execute]:
        """One connection in autocommit, already open, so that signing in is never timed."""
        with (_Replanning if replan else QueueDatabase)(*place).reusing_connections() as database:
            database.execute("SELECT 1")
            yield database.execute

    @abstractmethod
    def scratch(self) -> AbstractContextManager[Place]: ...

    @abstractmethod
    def copy(self, original: Place, table: str) -> AbstractContextManager[Place]: ...

    @abstractmethod
    def tidy(self, place: Place, table: str) -> None:
        """Does now the upkeep that the server would otherwise begin during a trial."""

    @abstractmethod
    def checkpoint(self, place: Place) -> None: ...

    @abstractmethod
    def as_text(self, time: str) -> str: ...

    @abstractmethod
    def delete_oldest(self, shape: Shape, rows: int) -> str:
        """Those before a moment, with their counters, in one round trip. It answers how many went."""

    @abstractmethod
    def insert_json(self, shape: Shape) -> str:
        """An array of objects, with their counters, in one round trip."""

    @abstractmethod
    def insert_counted(self, shape: Shape, values: dict[str, str]) -> str:
        """One row and its queue's counter, in one round trip. The values are SQL."""


class _Replanning(QueueDatabase):
    def connect(self) -> Any:
        connection = super().connect()
        if self.dialect == "postgres":
            # A generic plan, which does not know the cutoff, could slow the rival down.
            connection.prepare_threshold = None
        return connection


class Postgres(Dialect):
    """Each store is a database of its own, whose files can be copied."""

    time_type = "timestamp"
    listed_ids = "SELECT json_array_elements_text(CAST(? AS json))"

    @contextmanager
    def scratch(self) -> Iterator[Place]:
        with scratch_database() as url:
            yield Place(url, "chokaq")

    @contextmanager
    def copy(self, original: Place, table: str) -> Iterator[Place]:
        with database_copy(original.url) as url:
            yield original._replace(url=url)

    def tidy(self, place: Place, table: str) -> None:
        ask(place.url, "VACUUM (FREEZE, ANALYZE)")

    def checkpoint(self, place: Place) -> None:
        ask(place.url, "CHECKPOINT")

    def as_text(self, time: str) -> str:
        return f"CAST({time} AS text)"

    def delete_oldest(self, shape: Shape, rows: int) -> str:
        table, age = shape.table, shape.age
        oldest = f'SELECT "Id" FROM {table} WHERE {age} < {self.moment} ORDER BY {age} LIMIT {rows}'
        return self._counted(shape, f'DELETE FROM {table} WHERE "Id" IN ({oldest})', "-")

    def insert_json(self, shape: Shape) -> str:
        rows = f"json_populate_recordset(NULL::{shape.table}, CAST(? AS json))"
        return self._counted(shape, f"INSERT INTO {shape.table} SELECT * FROM {rows}", "+")

    def insert_counted(self, shape: Shape, values: dict[str, str]) -> str:
        return f"WITH added AS ({_insert(shape, values)}) {_count_one(shape, values)}"

    def _counted(self, shape: Shape, change: str, sign: str) -> str:
        return f"""
            WITH changed AS ({change} RETURNING "Queue"),
            tally AS (SELECT "Queue", count(*) AS n FROM changed GROUP BY 1),
            counted AS (
                UPDATE {shape.counters} AS s SET {shape.counter} = s.{shape.counter} {sign} tally.n
                FROM tally WHERE s."Queue" = tally."Queue"
            )
            SELECT coalesce(sum(n), 0)::bigint FROM tally
        """


class SqlServer(Dialect):
    """Each store is a schema in the one database that was given. The syntax is that of 2016."""

    time_type = "datetime2(7)"
    listed_ids = "SELECT CAST(value AS varchar(50)) FROM OPENJSON(?)"

    def __init__(self, url: str, make_tables: Callable[[Place], object]) -> None:
        if not settings.configured:
            settings.configure(USE_I18N=False)  # the driver's wrapper reads them
        self._server, self._make_tables = QueueDatabase(url), make_tables
        # Babelfish has neither CHECKPOINT nor UPDATE STATISTICS.
        self._has_upkeep = not self._server.is_babelfish

    @contextmanager
    def scratch(self) -> Iterator[Place]:
        place = Place(self._server.url, f"benchmark_{uuid.uuid4().hex[:8]}")
        self._server.execute(f'CREATE SCHEMA "{place.schema}"')
        try:
            yield place
        finally:
            with self.connected(place) as execute:
                for table in COLUMNS:
                    execute(f"DROP TABLE IF EXISTS {place.name(table)}")
                execute(f'DROP SCHEMA "{place.schema}"')

    @contextmanager
    def copy(self, original: Place, table: str) -> Iterator[Place]:
        with self.scratch() as place:
            self._make_tables(place)
            for name in (table, "StatsSummary"):
                self._server.execute(f"INSERT INTO {place.name(name)} SELECT * FROM {original.name(name)}")
            self.tidy(place, table)
            yield place

    def tidy(self, place: Place, table: str) -> None:
        if self._has_upkeep:
            self._server.execute(f"UPDATE STATISTICS {place.name(table)}")

    def checkpoint(self, place: Place) -> None:
        if self._has_upkeep:
            self._server.execute("CHECKPOINT")

    def as_text(self, time: str) -> str:
        return f"CAST({time} AS varchar(27))"

    def delete_oldest(self, shape: Shape, rows: int) -> str:
        table, age = shape.table, shape.age
        oldest = f'SELECT TOP ({rows}) "Id" FROM {table} WHERE {age} < {self.moment} ORDER BY {age}'
        delete = f'DELETE FROM {table} OUTPUT deleted."Queue" INTO @changed WHERE "Id" IN ({oldest})'
        return self._counted(shape, delete, "-")

    def insert_json(self, shape: Shape) -> str:
        types = {"time": self.time_type, "text": "nvarchar(max)"}
        columns = ", ".join(
            f"\"{name}\" {types.get(kind, kind)} '$.{name}'" for name, kind in shape.columns.items()
        )
        names = _quoted(list(shape.columns))
        insert = f"""
            INSERT INTO {shape.table} ({names}) OUTPUT inserted."Queue" INTO @changed
            SELECT {names} FROM OPENJSON(?) WITH ({columns})
        """
        return self._counted(shape, insert, "+")

    def insert_counted(self, shape: Shape, values: dict[str, str]) -> str:
        return self._together(_insert(shape, values), _count_one(shape, values))

    def _counted(self, shape: Shape, change: str, sign: str) -> str:
        count = f"""
            UPDATE s SET {shape.counter} = s.{shape.counter} {sign} tally.n FROM {shape.counters} AS s
            JOIN (SELECT name, COUNT(*) AS n FROM @changed GROUP BY name) AS tally ON s."Queue" = tally.name
        """
        both = self._together(change, count)
        return f"DECLARE @changed TABLE (name varchar(255)); {both} SELECT COUNT(*) FROM @changed;"

    def _together(self, first: str, second: str) -> str:
        return f"SET NOCOUNT ON; SET XACT_ABORT ON; BEGIN TRANSACTION; {first}; {second}; COMMIT TRANSACTION;"


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _insert(shape: Shape, values: dict[str, str]) -> str:
    return f"INSERT INTO {shape.table} ({_quoted(list(values))}) VALUES ({', '.join(values.values())})"


def _count_one(shape: Shape, values: dict[str, str]) -> str:
    counter = shape.counter
    return f'UPDATE {shape.counters} SET {counter} = {counter} + 1 WHERE "Queue" = {values["Queue"]}'


POSTGRES = Postgres()
