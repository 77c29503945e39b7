"""One connection, and the few phrases in which its dialect differs from the others."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

from django.utils import translation

from retention.store import errors
from retention.store.chokaq import INDEX_NAME
from retention.store.errors import StoreError
from retention.store.schema import Column, Index, Kind, Shape, TableSpec
from retention.store.tables import Table

# Longer than any transaction of the queue's, and short enough that the rows we hold meanwhile are not missed.
LOCK_WAIT_SECONDS = 2
# Enough to count a very large table. It only ends a statement that nobody is waiting for any more.
DEFAULT_TIME_LIMIT_SECONDS = 300
# For a server to say that it has stopped a statement, which leaves the session usable, or to say goodbye.
GRACE_SECONDS = 3

T = TypeVar("T")

# Always seven decimals: cast to a coarser column's own type, a cutoff would be rounded.
MOMENT = Column("At", Kind.TIME, 7)
DOCUMENT = Column("Document", Kind.NVARCHAR)
NAME = Column("Name", Kind.NVARCHAR, 517)  # a schema and a table, quoted
_STAGED = {
    "Name": Column("Name", Kind.VARCHAR, 255),
    "Type": Column("Type", Kind.VARCHAR, 255),
    "Reason": Column("Reason", Kind.INT),
    "Entry": Column("Entry", Kind.INT),
}

# A thread that we gave up on ends when its driver does. Until then it keeps a socket, so past this many
# in one process no connection is opened.
MAX_ABANDONED = 32

_abandoned: set[threading.Thread] = set()


def _is_text(name: str) -> bool:
    return "\0" not in name and (name.isascii() or name.encode(errors="ignore").decode() == name)


def quote(name: str) -> str:
    """A name that came from the catalog, which may hold any character."""
    return '"' + name.replace('"', '""') + '"'


def quoted(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))


class Parameters:
    """The values of one statement, each with the column whose type it takes."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self.values: list[Any] = []
        self.columns: list[Column] = []

    def bind(self, value: Any, column: Column) -> str:
        """A placeholder, which the statement may use any number of times."""
        self.values.append(value)
        self.columns.append(column)
        return self._session.placeholder(len(self.values), column)


class Session(ABC):
    """Never reconnects: the table's lock lives and dies with the session that took it."""

    driver_errors: tuple[type[Exception], ...]
    clock: str  # the time now, in UTC
    names_table: str  # private to the session; see `stage`
    folds_names = False  # whether `=` itself ignores case and trailing spaces
    indexes_end_with_key = False  # whether an index orders equal entries by the table's key unasked
    indexes_include = True  # whether an index can carry columns outside its key
    # Whether to find listed rows through the age index, where a batch lies together and random keys do not.
    finds_rows_by_age = False
    reads_versions = True  # whether a statement sees every table as of one moment, and waits for no row
    any_order = ""  # for a window, where the engine demands one. PostgreSQL would hold back every row for it
    seek_hint = ""  # keeps a look-up by key from scanning, and so from waiting for rows that are none of ours

    def __init__(self, schema: str, time_limit: float | None) -> None:
        self.schema = schema
        self.time_limit = DEFAULT_TIME_LIMIT_SECONDS if time_limit is None else time_limit
        self.lost = False
        self.locked_tables: set[Table] = set()
        self._lists = 0
        self._staged: dict[Hashable, int] = {}

    def run(self, sql: str, parameters: Parameters | None = None) -> list[Any]:
        """Send one statement, and return its rows if it has any."""
        return self.attempt(lambda: self._run(sql, parameters or Parameters(self)))

    def attempt(self, work: Callable[[], T]) -> T:
        """Every use of the driver's connection goes through here."""
        if self.lost:
            raise errors.connection_lost()
        try:
            return self._call(work)
        except self.driver_errors as error:
            # The driver's message can quote a row, so it stays out of the traceback too.
            raise self._explain(error) from None

    def read(self, sql: str, parameters: Parameters, *, committed: bool = False) -> list[Any]:
        """A query. Unless `committed`, a locked row does not stop it, and nothing final may rest on it."""
        return self.run(sql, parameters)

    def close(self) -> None:
        if not self.lost:
            self.lost = True
            self._close()

    def insert(self, table: str, columns: Sequence[Column], rows: Sequence[Sequence[Any]]) -> None:
        """As fast as the engine allows, with no lock and no counters: for filling a sample."""
        parameters, names = Parameters(self), quoted(column.name for column in columns)
        given = self.records(parameters, columns, list(zip(*rows, strict=True)))
        self.run(f"INSERT INTO {self.table(table)} ({names}) SELECT {names} FROM {given}", parameters)

    def table_definition(self, shape: Shape) -> str:
        columns = [
            f'"{c.name}" {self.column_type(c)} {"NULL" if c.nullable else "NOT NULL"}' for c in shape.columns
        ]
        key = f"PRIMARY KEY ({quoted(shape.key)})"
        return f"CREATE TABLE {self.table(shape.name)} ({', '.join(columns)}, {key})"

    def index_definition(self, index: Index) -> str:
        table, more, included = index.table, [], list(index.included)
        if not self.indexes_end_with_key:
            more = [name for name in table.key if name not in index.columns]
        if not self.indexes_include:
            more, included = more + included, []
        key = ", ".join([f"{quoted(index.columns)} DESC", *map(quote, more)])
        name = INDEX_NAME.format(schema=self.schema, table=table.name, suffix=index.suffix)
        include = f" INCLUDE ({quoted(included)})" if included else ""
        return f'CREATE INDEX "{name}" ON {self.table(table.name)} ({key}){include};'

    def analyze(self, tables: Sequence[str]) -> None:
        """Tell the planner about tables that were just filled."""
        for table in tables:
            self.run(f"ANALYZE {self.table(table)}")

    def distinct(self, table: str, column: str, most: int) -> list[str] | None:
        """The values of an index's first column, by one seek each. None unless there are under `most`."""
        least = f'SELECT MIN(t."{column}") FROM {table} AS t'
        found = self.run(
            f'WITH RECURSIVE q (name) AS ({least} UNION ALL SELECT ({least} WHERE t."{column}" > q.name)'
            f" FROM q WHERE q.name IS NOT NULL) SELECT q.name FROM q LIMIT {most:d}"
        )
        return [name for (name,) in found[:-1]] if found[-1][0] is None else None

    def sent_along(self, parameters: Parameters, column: Column, names: Sequence[str]) -> str | None:
        """A query of these names, folded, where that beats `stage` for one pass over a table."""
        return None

    def staged(self, key: Hashable) -> int | None:
        return self._staged.get(key)

    def stage(self, key: Hashable, values: Mapping[str, Sequence[Any]]) -> int:
        """Put a long list in `names_table` once, rather than send it with every batch. Returns its number.

        Its entries have a Name, and may have a Type and a Reason: give the values of each.
        """
        if not self._lists:
            self._create_names_table()
        number = self._lists = self._lists + 1
        values = {**values, "Entry": list(range(len(values["Name"])))}
        parameters, columns = Parameters(self), [_STAGED[name] for name in values]
        given = self.records(parameters, columns, list(values.values()))
        fields = (self.fold(f'k."{c.name}"') if c.kind is Kind.VARCHAR else f'k."{c.name}"' for c in columns)
        self.run(
            f'INSERT INTO {self.names_table} ("List", {quoted(values)})'
            f" SELECT {number}, {', '.join(fields)} FROM {given}",
            parameters,
        )
        self._staged[key] = number
        return number

    def table(self, name: str) -> str:
        return f'"{self.schema}"."{name}"'

    def limit(self, rows: int) -> str:
        """Follows ORDER BY."""
        return f"LIMIT {rows:d}"

    def holdable(self, column: Column, names: Sequence[str]) -> Sequence[str]:
        """Less the names that the column cannot hold: they match no row, and must not be sent."""
        return names if _is_text("".join(names)) else list(filter(_is_text, names))

    def residual(self, condition: str) -> str:
        """Marks a condition that no index serves."""
        return condition

    def text(self, expression: str) -> str:
        """A varchar column, as the driver reads it best."""
        return expression

    def raw_text(self, expression: str) -> str:
        """Text in a form that `decode` can tell is damaged."""
        return expression

    def decode(self, value: bytes, on_error: str) -> str:
        return value.decode("utf-8", on_error)

    def concatenate(self, parts: Sequence[str]) -> str:
        return " || ".join(parts)

    def characters(self, expression: str) -> str:
        return f"length({expression})"

    def prefix(self, expression: str, characters: int) -> str:
        return f"substr({expression}, 1, {characters:d})"

    def by_key(self, table: str, keys: str) -> str:
        """Joins `records` to a table, aliased t, by looking each one up. ON follows."""
        return f"{keys} JOIN {self.table(table)} AS t"

    def _call(self, work: Callable[[], T]) -> T:
        return work()

    @abstractmethod
    def begin_schema(self) -> None:
        """Open a transaction in which the schema exists, to create a sample's tables in."""

    @abstractmethod
    def placeholder(self, number: int, column: Column) -> str: ...

    @abstractmethod
    def column_type(self, column: Column) -> str: ...

    @abstractmethod
    def records(
        self, parameters: Parameters, columns: Sequence[Column], values: Sequence[Sequence[Any]]
    ) -> str:
        """A relation aliased k, from one sequence of values for each column."""

    @abstractmethod
    def fold(self, expression: str) -> str:
        """`filters.fold`, in SQL."""

    @abstractmethod
    def stamp(self, expression: str) -> str:
        """A time as a Stamp."""

    @abstractmethod
    def digest(self, spec: TableSpec) -> str:
        """Of the editable columns of t. Tells NULL from empty, and where one column ends."""

    @abstractmethod
    def byte_count(self, expression: str) -> str: ...

    @abstractmethod
    def _create_names_table(self) -> None: ...

    @abstractmethod
    def _run(self, sql: str, parameters: Parameters) -> list[Any]: ...

    @abstractmethod
    def _explain(self, error: Exception) -> StoreError:
        """Our error for the driver's, closing the session if it is broken."""

    @abstractmethod
    def _close(self) -> None: ...


class ServerSession(Session):
    """Over a network, where the other end can fall silent at any point."""

    def __init__(self, schema: str, time_limit: float | None) -> None:
        super().__init__(schema, time_limit)
        self._thread = DriverThread()

    def _call(self, work: Callable[[], T], seconds: float | None = None) -> T:
        try:
            return self._thread.call(work, seconds or self.time_limit + GRACE_SECONDS)
        except Overdue:
            raise errors.timed_out(self.time_limit) from None
        finally:
            # The time is up, or a signal ended the wait. Either way nobody will read this answer.
            if self._thread.is_busy:
                self.close()

    def _close(self) -> None:
        if self._thread.is_busy:
            self._interrupt()
        self._thread.finish(self._disconnect, GRACE_SECONDS)

    def _interrupt(self) -> None:
        """End the running call from another thread, where the driver has a way."""

    @abstractmethod
    def _disconnect(self) -> None:
        """Runs on the connection's thread, also if connecting failed."""


class Overdue(Exception):
    """The call is still running."""


class DriverThread:
    """A deadline of our own on a driver's calls.

    A driver's timeout asks the server to stop and then waits for its reply, which a mute server never sends.
    So each connection lives on a thread of its own, and the caller stops waiting when its time is up.
    """

    def __init__(self) -> None:
        _abandoned.difference_update([thread for thread in list(_abandoned) if not thread.is_alive()])
        if len(_abandoned) >= MAX_ABANDONED:
            raise errors.still_mute()
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._latest: Future[Any] | None = None
        # A daemon, and so no executor, whose threads would keep the process from exiting.
        self._thread = threading.Thread(target=self._serve, name="job store", daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._latest is not None and not self._latest.done()

    def call(self, work: Callable[[], T], seconds: float) -> T:
        outcome = self._submit(work)
        if not wait([outcome], seconds).done:
            raise Overdue
        return outcome.result()

    def finish(self, last: Callable[[], None], seconds: float) -> None:
        """End the thread after one more call, which is waited for only if none is ahead of it."""
        was_busy = self.is_busy
        self._submit(last)
        self._calls.put(None)
        self._thread.join(0 if was_busy else seconds)
        if self._thread.is_alive():
            _abandoned.add(self._thread)

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        outcome = self._latest = Future[T]()
        in_our_language = translation.override(translation.get_language())
        self._calls.put((in_our_language(work), outcome))
        return outcome

    def _serve(self) -> None:
        for work, outcome in iter(self._calls.get, None):
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)
