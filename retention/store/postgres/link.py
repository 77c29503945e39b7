import os
import socket
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import orjson
import psycopg

from retention.store.addresses import POSTGRES_KEEPALIVE
from retention.store.errors import Mismatch, StoreError
from retention.store.sql import failures
from retention.store.sql.layout import of_t
from retention.store.sql.link import DOCUMENT, LOCK_WAIT_SECONDS, Parameters, ServerLink
from retention.store.tables import Column, Kind, TableSpec

TYPES = {
    Kind.VARCHAR: "text",
    Kind.NVARCHAR: "text",
    Kind.TINYINT: "smallint",
    Kind.INT: "integer",
    Kind.BIGINT: "bigint",
    Kind.FLOAT: "double precision",
    Kind.TIME: "timestamp",
}


class PostgresLink(ServerLink):
    driver_errors = (psycopg.Error,)
    clock = "(clock_timestamp() AT TIME ZONE 'UTC')"
    names_table = "pg_temp.retention_names"
    finds_rows_by_age = True

    def __init__(self, database: Mapping[str, Any], schema: str, time_limit: float | None) -> None:
        super().__init__(schema, time_limit)
        self._opened = ExitStack()
        self._socket: socket.socket | None = None
        try:
            self._call(lambda: self._connect(database))
            self.run(
                f"SET statement_timeout = {max(1, round(self.time_limit * 1000))};"
                f" SET lock_timeout = '{LOCK_WAIT_SECONDS}s'; SET extra_float_digits = 3;"
                " SET default_transaction_isolation = 'read committed';"
                # Compiling a predicate of many holds takes longer than running it.
                " SET jit = off"
            )
        except BaseException:
            self.close()
            raise

    def _connect(self, database: Mapping[str, Any]) -> None:
        given = {"dbname": "NAME", "user": "USER", "password": "PASSWORD", "host": "HOST", "port": "PORT"}
        options = {
            **POSTGRES_KEEPALIVE,
            **{keyword: database[name] for keyword, name in given.items() if database[name]},
            **database["OPTIONS"],
            "client_encoding": "UTF8",
        }
        try:
            # Never prepared: a plan made for the first batch's times need not suit the last one's.
            self.connection = psycopg.connect(
                autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor, **options
            )
        except psycopg.Error as error:
            raise failures.unreachable(str(error), database["PASSWORD"]) from None
        self._opened.callback(self.connection.close)
        # A copy, since libpq may close its own at any time, and the number would then be another file's.
        self._socket = self._opened.enter_context(socket.socket(fileno=os.dup(self.connection.fileno())))

    def insert(self, table: str, columns: Sequence[Column], rows: Sequence[Sequence[Any]]) -> None:
        names = ", ".join(f'"{column.name}"' for column in columns)
        sql = f"COPY {self.table(table)} ({names}) FROM STDIN"

        def write() -> None:
            with self.connection.cursor() as cursor, cursor.copy(sql.encode()) as copy:
                for row in rows:
                    copy.write_row(row)

        self.attempt(write)

    def begin_schema(self) -> None:
        self.run("BEGIN")
        # IF NOT EXISTS would need the right to create a schema even where there is one.
        if not self.run(f"SELECT FROM pg_namespace AS n WHERE n.nspname = '{self.schema}'"):
            self.run(f'CREATE SCHEMA "{self.schema}"')

    def column_type(self, column: Column) -> str:
        return f"varchar({column.size})" if column.kind is Kind.VARCHAR else TYPES[column.kind]

    def placeholder(self, number: int, column: Column) -> str:
        return f"${number}::{TYPES[column.kind]}"

    def records(
        self, parameters: Parameters, columns: Sequence[Column], values: Sequence[Sequence[Any]]
    ) -> str:
        # JSON, because psycopg would build an array value by value in Python.
        documents = [parameters.bind(orjson.dumps(column).decode(), DOCUMENT) for column in values]
        arrays = ", ".join(f"json_array_elements_text({document}::json)" for document in documents)
        fields = ", ".join(f'v.c{n}::{TYPES[c.kind]} AS "{c.name}"' for n, c in enumerate(columns))
        names = ", ".join(f"c{n}" for n in range(len(columns)))
        return f"(SELECT {fields} FROM ROWS FROM ({arrays}) AS v ({names})) AS k"

    def residual(self, condition: str) -> str:
        # The planner takes a folded name to be very rare, and would sort the whole table for each batch.
        return f"CASE WHEN {condition} THEN true ELSE false END"

    def fold(self, expression: str) -> str:
        return f"lower(rtrim({expression}))"

    def stamp(self, expression: str) -> str:
        return f"to_char({expression}, 'YYYY-MM-DD HH24:MI:SS.US0')"

    def digest(self, spec: TableSpec) -> str:
        columns = [of_t(name) for name in spec.editable]
        lengths = [f"octet_length({column}), ':'" for column in columns]
        return f"encode(sha256(textsend(concat({', '.join(lengths + columns)}))), 'hex')"

    def byte_count(self, expression: str) -> str:
        return f"octet_length({expression})"

    def _create_names_table(self) -> None:
        self.run(
            "CREATE TEMPORARY TABLE retention_names"
            ' ("List" integer, "Name" text, PRIMARY KEY ("List", "Name"))'
        )

    def _run(self, sql: str, parameters: Parameters) -> list[Any]:
        with self.connection.execute(sql.encode(), parameters.values or None) as cursor:
            return cursor.fetchall() if cursor.rownumber is not None else []

    def _explain(self, error: Exception) -> StoreError:
        state = getattr(error, "sqlstate", None) or ""
        if self.connection.closed or state.startswith(("08", "57P")):
            self.close()
            return failures.link_lost()
        match state:
            case "57014":
                return failures.timed_out(self.time_limit)
            case "55P03" | "40P01" | "40001":
                return failures.locked()
            case "42501" | "25006":
                return failures.forbidden()
            case "42P01" | "42703" | "3F000":
                return failures.missing()
            case "22012" | "23505":  # the writer's way to undo a statement, and a duplicate key
                return Mismatch()
            case "23503" | "23001":
                return failures.constrained()
        if state.startswith(("53", "58")):
            return failures.overloaded(state)
        return failures.refused(state or type(error).__name__)

    def _interrupt(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _disconnect(self) -> None:
        self._opened.close()
