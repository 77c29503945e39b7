import hashlib
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson
from django.utils.translation import gettext as _

from retention.store.errors import StoreError, StoreMisshapen, StoreUnavailable
from retention.store.filters import fold
from retention.store.sql import failures
from retention.store.sql.layout import of_t
from retention.store.sql.link import DOCUMENT, LOCK_WAIT_SECONDS, Link, Parameters
from retention.store.tables import Column, Kind, TableSpec

# A few milliseconds of work between looks at the clock.
_STEPS_PER_CHECK = 20_000


def _digest(*values: bytes | None) -> str:
    parts = [b"-" if value is None else b"%d:%b" % (len(value), value) for value in values]
    return hashlib.sha256(b"".join(parts)).hexdigest()


class SqliteLink(Link):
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
        names = ", ".join(f'"{column.name}"' for column in columns)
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
            ' ("List" INTEGER, "Name" TEXT, PRIMARY KEY ("List", "Name")) WITHOUT ROWID'
        )

    def _run(self, sql: str, parameters: Parameters) -> list[Any]:
        self._deadline = time.monotonic() + self.time_limit
        values = {f"p{number}": value for number, value in enumerate(parameters.values, 1)}
        return self._connection.execute(sql, values).fetchall()

    def _explain(self, error: Exception) -> StoreError:
        name = getattr(error, "sqlite_errorname", type(error).__name__)
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_INTERRUPT:
                return failures.timed_out(self.time_limit)
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                return failures.locked()
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                return failures.forbidden()
            case sqlite3.SQLITE_CONSTRAINT if str(error).startswith("FOREIGN KEY"):
                return failures.constrained()
            case sqlite3.SQLITE_NOTADB:
                problem = _("%(path)s is not a SQLite database. Check RETENTION_STORE_URL.")
                return StoreMisshapen(problem % {"path": self.path})
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN:
                return failures.overloaded(name)
            case sqlite3.SQLITE_ERROR if str(error).startswith(("no such table", "no such column")):
                return failures.missing()
        return failures.refused(name)

    def _close(self) -> None:
        self._connection.close()
