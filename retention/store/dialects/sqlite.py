"""The job store on SQLite, for the demo and the tests."""

import fcntl
import hashlib
import os
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
from django.utils.translation import gettext as _

from retention.store import errors
from retention.store.chokaq import LAST_ACTIVITY, QUEUE, TOTALS
from retention.store.errors import RowsLocked, StoreError, StoreMisshapen, StoreReadOnly, StoreUnavailable
from retention.store.filters import fold
from retention.store.rows import Finding, Level, Row, TableSize, WholeRow
from retention.store.schema import Column, Kind, TableSpec
from retention.store.sql.catalog import Catalog
from retention.store.sql.clauses import of_t
from retention.store.sql.reads import locate
from retention.store.sql.session import DOCUMENT, LOCK_WAIT_SECONDS, NAME, Parameters, Session, quoted
from retention.store.sql.store import SqlStore
from retention.store.sql.writer import Writer

# A few milliseconds of work between looks at the clock.
_STEPS_PER_CHECK = 20_000

# The first with DELETE ... RETURNING.
OLDEST_VERSION = (3, 35)


def _digest(*values: bytes | None) -> str:
    parts = [b"-" if value is None else b"%d:%b" % (len(value), value) for value in values]
    return hashlib.sha256(b"".join(parts)).hexdigest()


class SqliteSession(Session):
    driver_errors = (sqlite3.Error,)
    clock = "(strftime('%Y-%m-%d %H:%M:%f', 'now') || '0000')"
    names_table = "temp.retention_names"
    indexes_include = False

    def __init__(self, path: Path, schema: str, time_limit: float | None, *, create: bool = False) -> None:
        super().__init__(schema, time_limit)
        self.path = path
        self._deadline = 0.0
        try:
            self._connection = sqlite3.connect(
                f"{path.as_uri()}?mode={'rwc' if create else 'rw'}",
                uri=True,
                timeout=LOCK_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
        except sqlite3.Error:
            if create or path.exists():
                problem = _("The job store's file %(path)s cannot be opened. Check RETENTION_STORE_URL.")
            else:
                problem = _("The job store's file %(path)s does not exist. Check RETENTION_STORE_URL.")
            raise StoreUnavailable(problem % {"path": path}) from None
        # SQLite's own lower() knows only ASCII.
        self._connection.create_function("fold", 1, fold, deterministic=True)
        self._connection.create_function("digest", -1, _digest, deterministic=True)
        self._connection.set_progress_handler(lambda: time.monotonic() > self._deadline, _STEPS_PER_CHECK)
        self.run("PRAGMA foreign_keys = ON")

    def run_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._deadline = time.monotonic() + self.time_limit
        self.attempt(lambda: self._connection.executemany(sql, rows))

    def insert(self, table: str, columns: Sequence[Column], rows: Sequence[Sequence[Any]]) -> None:
        names = quoted(column.name for column in columns)
        self.run_many(
            f"INSERT INTO {self.table(table)} ({names}) VALUES ({', '.join('?' * len(columns))})", rows
        )

    def begin_schema(self) -> None:
        self.run("PRAGMA journal_mode = WAL")
        self.run("BEGIN IMMEDIATE")

    def roll_back(self) -> None:
        if not self.lost and self._connection.in_transaction:
            self.run("ROLLBACK")

    def table(self, name: str) -> str:
        return f'"{name}"'

    def placeholder(self, number: int, column: Column) -> str:
        return f":p{number}"

    def column_type(self, column: Column) -> str:
        if column.kind is Kind.FLOAT:
            return "REAL"
        return "INTEGER" if column.kind in (Kind.TINYINT, Kind.INT, Kind.BIGINT) else "TEXT"

    def records(
        self, parameters: Parameters, columns: Sequence[Column], values: Sequence[Sequence[Any]]
    ) -> str:
        document = parameters.bind(orjson.dumps(list(zip(*values, strict=True))).decode(), DOCUMENT)
        fields = ", ".join(f"""json_extract(value, '$[{n}]') AS "{c.name}\"""" for n, c in enumerate(columns))
        return f"(SELECT {fields} FROM json_each({document})) AS k"

    def by_key(self, table: str, keys: str) -> str:
        # CROSS fixes the order of the join.
        return f"{keys} CROSS JOIN {self.table(table)} AS t"

    def fold(self, expression: str) -> str:
        return f"fold({expression})"

    def stamp(self, expression: str) -> str:
        return expression

    def raw_text(self, expression: str) -> str:
        return f"CAST({expression} AS BLOB)"

    def digest(self, spec: TableSpec) -> str:
        return f"digest({', '.join(self.raw_text(of_t(name)) for name in spec.editable)})"

    def byte_count(self, expression: str) -> str:
        return f"length({self.raw_text(expression)})"

    def _create_names_table(self) -> None:
        self.run(
            f"CREATE TABLE {self.names_table}"
            ' ("List" INTEGER, "Name" TEXT, "Type" TEXT, "Reason" INTEGER, "Entry" INTEGER,'
            ' PRIMARY KEY ("List", "Name", "Entry")) WITHOUT ROWID'
        )

    def _run(self, sql: str, parameters: Parameters) -> list[Any]:
        self._deadline = time.monotonic() + self.time_limit
        values = {f"p{number}": value for number, value in enumerate(parameters.values, 1)}
        return self._connection.execute(sql, values).fetchall()

    def _explain(self, error: Exception) -> StoreError:
        name = getattr(error, "sqlite_errorname", type(error).__name__)
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_INTERRUPT:
                return errors.timed_out(self.time_limit)
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                return errors.locked()
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                return errors.forbidden()
            case sqlite3.SQLITE_CONSTRAINT if str(error).startswith("FOREIGN KEY"):
                return errors.constrained()
            case sqlite3.SQLITE_NOTADB:
                problem = _("%(path)s is not a SQLite database. Check RETENTION_STORE_URL.")
                return StoreMisshapen(problem % {"path": self.path})
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN:
                return errors.overloaded(name)
            case sqlite3.SQLITE_ERROR if str(error).startswith(("no such table", "no such column")):
                return errors.missing()
        return errors.refused(name)

    def _close(self) -> None:
        self._connection.close()


class SqliteCatalog(Catalog):
    session: SqliteSession
    has_logins = False

    def index_columns(self) -> list[tuple[str, str, str]]:
        return self.session.run(
            "SELECT t.name, i.name, c.name FROM sqlite_master AS t, pragma_index_list(t.name) AS i,"
            " pragma_index_info(i.name) AS c WHERE t.type = 'table' AND NOT i.partial ORDER BY c.seqno"
        )

    def columns(self) -> list[tuple[str, str]]:
        return self.session.run(
            "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
            " WHERE t.type = 'table'"
        )

    def stored_columns(self, table: str) -> list[str]:
        # This list leaves out generated columns.
        return [name for (name,) in self.session.run(f"SELECT c.name FROM pragma_table_info('{table}') AS c")]

    def foreign_key_columns(self, table: str) -> list[tuple[int, str, str, str, str, str]]:
        parameters = Parameters(self.session)
        return self.session.run(
            "SELECT f.id, '', r.name, CASE WHEN f.on_delete = 'CASCADE' THEN 'delete'"
            """ WHEN f.on_delete LIKE 'SET %' THEN 'alter' ELSE 'refuse' END, f."from", COALESCE(f."to","""
            ' (SELECT c.name FROM pragma_table_info(f."table") AS c WHERE c.pk = f.seq + 1))'
            " FROM sqlite_master AS r, pragma_foreign_key_list(r.name) AS f WHERE r.type = 'table'"
            f""" AND '"' || replace(f."table", '"', '""') || '"' = {parameters.bind(table, NAME)}"""
            " COLLATE NOCASE ORDER BY f.seq",
            parameters,
        )

    def may(self, action: str, table: str, columns: Sequence[str] = ()) -> bool:
        path = self.session.path
        return action == "SELECT" or (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))

    def statistics(self, table: str) -> TableSize | None:
        """SQLite keeps no count of rows, and can weigh a table only where it was built with dbstat."""
        if not self.session.run("SELECT sqlite_compileoption_used('ENABLE_DBSTAT_VTAB')")[0][0]:
            return None
        size = self.session.run(
            "SELECT SUM(s.pgsize) FROM sqlite_master AS m CROSS JOIN dbstat('main', 1) AS s"
            f" ON s.name = m.name WHERE m.tbl_name = '{table}'"
        )
        return TableSize(0, size[0][0])

    def engine_findings(self) -> list[Finding]:
        version = Finding("version", Level.OK, f"SQLite {sqlite3.sqlite_version}.")
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            version = Finding(
                "version", Level.ERROR, version.message, _("Use a Python with SQLite 3.35 or later.")
            )
        if self.session.run("PRAGMA journal_mode")[0][0] == "wal":
            return [version, Finding("isolation", Level.OK, _("Reads and writes do not block each other."))]
        problem = _("Reads and writes block each other.")
        return [version, Finding("isolation", Level.WARNING, problem, "PRAGMA journal_mode = WAL;")]


class SqliteWriter(Writer):
    """The table's lock is a lock on a file beside the database, which ends with its process."""

    session: SqliteSession

    @property
    def _lock_path(self) -> Path:
        return Path(f"{self.session.path}.{self.table}.lock")

    def _acquire(self, lease_seconds: int) -> None:
        try:
            self._file = self._lock_path.open("a+")
        except OSError as error:
            problem = _("The lock file %(path)s cannot be written: %(cause)s.")
            raise StoreReadOnly(problem % {"path": self._lock_path, "cause": error.strerror}) from None
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with self._file:
                self._file.seek(0)
                raise self.busy(self._file.read(100)) from None
        # The name is a courtesy, and a full disk is just when rows need deleting.
        with suppress(OSError):
            os.ftruncate(self._file.fileno(), 0)
            os.write(self._file.fileno(), f"process {os.getpid()}".encode())

    def _release(self) -> None:
        self._file.close()

    def _delete_range(
        self, parameters: Parameters, condition: str, size: int, versions: Sequence[str]
    ) -> None:
        self._delete(parameters, f"{self.clauses.name} AS t WHERE {condition}", size, versions)

    def _delete_rows(self, parameters: Parameters, condition: str, rows: Sequence[Row]) -> None:
        source = self.session.by_key(self.table.spec.name, self.clauses.listed_versions(parameters, rows))
        self._delete(parameters, f"{source} ON {self.clauses.same_version} WHERE {condition}", len(rows))

    def _delete(self, parameters: Parameters, source: str, size: int, versions: Sequence[str] = ()) -> None:
        key = quoted(self.table.spec.key)
        aliased = ", ".join(map(of_t, self.table.spec.key))
        with self._transaction():
            if versions:  # nobody else can write now, and there is no network to spare them
                found = self.session.run(
                    f"SELECT {self.clauses.version()} FROM {source} LIMIT {size + 1}", parameters
                )
                if sorted(version for (version,) in found) != list(versions):
                    raise self.mismatch()
            chosen = f"SELECT {aliased} FROM {source} LIMIT {size + 1}"
            sql = f'DELETE FROM {self.clauses.name} WHERE ({key}) IN ({chosen}) RETURNING "{QUEUE}"'
            gone = self.session.run(sql, parameters)
            if len(gone) != size:
                raise self.mismatch()
            self._count((queue for (queue,) in gone), -1)

    def _locked_keys(self, keys: Sequence[str]) -> set[str]:
        # SQLite has one write lock, so every row is locked or none is.
        self.session.run("PRAGMA busy_timeout = 0")
        try:
            with self._transaction():
                return set()
        except RowsLocked:
            return set(keys)
        finally:
            self.session.run(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")

    def _restore(self, rows: Sequence[WholeRow]) -> None:
        spec = self.table.spec
        with self._transaction():
            if locate(self.session, [whole.row.key for whole in rows]):
                raise self.already_there()
            self.session.insert(
                spec.name, spec.columns, [[r.values[c.name] for c in spec.columns] for r in rows]
            )
            self._count((whole.row.queue for whole in rows), 1)

    def _count(self, queues: Iterable[str], sign: int) -> None:
        if not (counter := self.table.spec.counter):
            return
        changes = [(queue, sign * rows) for queue, rows in Counter(queues).items()]
        row = self.counter_of("?1")
        if sign > 0:
            self.session.run_many(
                f"INSERT INTO {self.counters} ({quoted([QUEUE, *TOTALS])})"
                f" VALUES ({row}{', 0' * len(TOTALS)}) ON CONFLICT DO NOTHING",
                [(queue,) for queue, _change in changes],
            )
        self.session.run_many(
            f'UPDATE {self.counters} SET "{counter}" = max(0, "{counter}" + ?2),'
            f' "{LAST_ACTIVITY}" = {self.session.clock} WHERE "{QUEUE}" = {row}',
            changes,
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self.session.run("BEGIN IMMEDIATE")
        try:
            # Once the file is removed, another process can lock a new one of the same name.
            if os.fstat(self._file.fileno()).st_nlink == 0:
                raise self.lock_lost()
            yield
            self.session.run("COMMIT")
        finally:
            self.session.roll_back()


def connect(database: dict[str, Any], schema: str, time_limit: float | None, create_file: bool) -> SqlStore:
    session = SqliteSession(Path(database["NAME"]), schema, time_limit, create=create_file)
    return SqlStore(session, SqliteCatalog(session), SqliteWriter, "sqlite", database["NAME"])
