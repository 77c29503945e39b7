"""The job store on PostgreSQL, for the fault tests and the benchmarks."""

import hashlib
import os
import socket
import zlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import orjson
import psycopg
from django.utils.translation import gettext as _

from retention.store import errors
from retention.store.addresses import POSTGRES_KEEPALIVE
from retention.store.chokaq import ID, LAST_ACTIVITY, QUEUE, TOTALS
from retention.store.errors import Mismatch, StoreError
from retention.store.rows import Finding, Level, Row, TableSize, WholeRow
from retention.store.schema import Column, Kind, TableSpec
from retention.store.sql.catalog import Catalog
from retention.store.sql.clauses import of_t
from retention.store.sql.reads import holding
from retention.store.sql.session import DOCUMENT, LOCK_WAIT_SECONDS, NAME, Parameters, ServerSession, quoted
from retention.store.sql.store import SqlStore
from retention.store.sql.writer import Writer

TYPES = {
    Kind.VARCHAR: "text",
    Kind.NVARCHAR: "text",
    Kind.TINYINT: "smallint",
    Kind.INT: "integer",
    Kind.BIGINT: "bigint",
    Kind.FLOAT: "double precision",
    Kind.TIME: "timestamp",
}

# The first that can end an idle session, which is how a silent worker loses the table's lock.
OLDEST_VERSION = 14

# The first half of our advisory locks' keys: "RETN" in ASCII.
LOCK_CLASS = 0x5245544E


class PostgresSession(ServerSession):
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
                " SET jit = off;"
                # A count leaves the other processors to the queue. Each would also hash a hold's ids again.
                " SET max_parallel_workers_per_gather = 0"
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
            raise errors.unreachable(str(error), database["PASSWORD"]) from None
        self._opened.callback(self.connection.close)
        # A copy, since libpq may close its own at any time, and the number would then be another file's.
        self._socket = self._opened.enter_context(socket.socket(fileno=os.dup(self.connection.fileno())))

    def insert(self, table: str, columns: Sequence[Column], rows: Sequence[Sequence[Any]]) -> None:
        names = quoted(column.name for column in columns)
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

    def sent_along(self, parameters: Parameters, column: Column, names: Sequence[str]) -> str:
        # It is hashed once, where a staged list would be searched for each row.
        name = self.fold(f'k."{column.name}"')
        return f"SELECT {name} FROM {self.records(parameters, [column], [names])}"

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
            ' ("List" integer, "Name" text, "Type" text, "Reason" integer, "Entry" integer,'
            ' PRIMARY KEY ("List", "Name", "Entry"))'
        )

    def _run(self, sql: str, parameters: Parameters) -> list[Any]:
        with self.connection.execute(sql.encode(), parameters.values or None) as cursor:
            return cursor.fetchall() if cursor.rownumber is not None else []

    def _explain(self, error: Exception) -> StoreError:
        state = getattr(error, "sqlstate", None) or ""
        if self.connection.closed or state.startswith(("08", "57P")):
            self.close()
            return errors.connection_lost()
        match state:
            case "57014":
                return errors.timed_out(self.time_limit)
            case "55P03" | "40P01" | "40001":
                return errors.locked()
            case "42501" | "25006":
                return errors.forbidden()
            case "42P01" | "42703" | "3F000":
                return errors.missing()
            case "22012" | "23505":  # the writer's way to undo a statement, and a duplicate key
                return Mismatch()
            case "23503" | "23001":
                return errors.constrained()
        if state.startswith(("53", "58")):
            return errors.overloaded(state)
        return errors.refused(state or type(error).__name__)

    def _interrupt(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _disconnect(self) -> None:
        self._opened.close()


class PostgresCatalog(Catalog):
    locks_need_update = True

    @property
    def _in_schema(self) -> str:
        schema = self.session.schema
        return f"t.relnamespace = (SELECT n.oid FROM pg_namespace AS n WHERE n.nspname = '{schema}')"

    def index_columns(self) -> list[tuple[str, str, str]]:
        return self.session.run(
            "SELECT t.relname, i.indexrelid::text, a.attname FROM pg_class AS t"
            " JOIN pg_index AS i ON i.indrelid = t.oid AND i.indisvalid AND i.indpred IS NULL"
            " CROSS JOIN unnest(i.indkey) WITH ORDINALITY AS k (attnum, place)"
            " LEFT JOIN pg_attribute AS a ON a.attrelid = t.oid AND a.attnum = k.attnum"
            f" WHERE {self._in_schema} AND k.place <= i.indnkeyatts ORDER BY k.place"
        )

    def columns(self) -> list[tuple[str, str]]:
        return self.session.run(
            "SELECT t.relname, a.attname FROM pg_class AS t JOIN pg_attribute AS a ON a.attrelid = t.oid"
            f" WHERE {self._in_schema} AND t.relkind IN ('r', 'p') AND a.attnum > 0 AND NOT a.attisdropped"
        )

    def stored_columns(self, table: str) -> list[str]:
        found = self.session.run(
            f"SELECT a.attname FROM pg_attribute AS a WHERE a.attrelid = (SELECT t.oid {self._of(table)})"
            " AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''"
        )
        return [name for (name,) in found]

    def foreign_key_columns(self, table: str) -> list[tuple[int, str, str, str, str, str]]:
        # By name, since a cast to regclass needs a right on the table's schema.
        named = """concat('"', replace(tn.nspname, '"', '""'), '"."', replace(t.relname, '"', '""'), '"')"""
        parameters = Parameters(self.session)
        return self.session.run(
            "SELECT f.oid, rn.nspname, r.relname,"
            " CASE WHEN f.confdeltype = 'c' THEN 'delete' WHEN f.confdeltype IN ('n', 'd') THEN 'alter'"
            " ELSE 'refuse' END, own.attname, target.attname FROM pg_constraint AS f"
            " JOIN pg_class AS t ON t.oid = f.confrelid JOIN pg_namespace AS tn ON tn.oid = t.relnamespace"
            " JOIN pg_class AS r ON r.oid = f.conrelid JOIN pg_namespace AS rn ON rn.oid = r.relnamespace"
            " CROSS JOIN unnest(f.conkey, f.confkey) AS k (own, target)"
            " JOIN pg_attribute AS own ON own.attrelid = r.oid AND own.attnum = k.own"
            " JOIN pg_attribute AS target ON target.attrelid = t.oid AND target.attnum = k.target"
            f" WHERE f.contype = 'f' AND f.conparentid = 0 AND {named} = {parameters.bind(table, NAME)}"
            " ORDER BY k.own",
            parameters,
        )

    def may(self, action: str, table: str, columns: Sequence[str] = ()) -> bool:
        tests = [f"has_column_privilege(t.oid, '{column}', '{action}')" for column in columns]
        tests = tests or [f"has_table_privilege(t.oid, '{action}')"]
        tests.append("has_schema_privilege(t.relnamespace, 'USAGE')")
        if action != "SELECT":
            tests.append("NOT current_setting('transaction_read_only')::boolean")
        return self.session.run(f"SELECT {' AND '.join(tests)} {self._of(table)}") == [(True,)]

    def statistics(self, table: str) -> TableSize | None:
        # The count of live rows follows each delete, where reltuples waits for the next vacuum.
        rows = "coalesce(nullif(pg_stat_get_live_tuples(t.oid), 0), t.reltuples::bigint)"
        found = self.session.run(f"SELECT {rows}, pg_total_relation_size(t.oid) {self._of(table)}")
        return TableSize(*found[0]) if found else None

    def engine_findings(self) -> list[Finding]:
        number = int(self.session.run("SHOW server_version_num")[0][0])
        version = Finding("version", Level.OK, f"PostgreSQL {number // 10_000}.{number % 10_000}.")
        if number // 10_000 < OLDEST_VERSION:
            version = Finding("version", Level.ERROR, version.message, _("Use PostgreSQL 14 or later."))
        return [version, Finding("isolation", Level.OK, _("Reads and writes do not block each other."))]

    def _of(self, table: str) -> str:
        return f"FROM pg_class AS t WHERE {self._in_schema} AND t.relname = '{table}'"


class PostgresWriter(Writer):
    """A write is one statement, commit included, so a frozen worker holds no row."""

    session: PostgresSession

    @property
    def _lock_number(self) -> int:
        return zlib.crc32(self.clauses.name.encode()) >> 1

    @property
    def _holders(self) -> str:
        return (
            f"FROM pg_locks AS l WHERE l.locktype = 'advisory' AND l.classid = {LOCK_CLASS}"
            f" AND l.objid = {self._lock_number} AND l.objsubid = 2 AND l.granted"
        )

    @property
    def _lock_is_ours(self) -> str:
        return f"EXISTS (SELECT {self._holders} AND l.pid = pg_backend_pid())"

    def _acquire(self, lease_seconds: int) -> None:
        if not self.session.run(f"SELECT pg_try_advisory_lock({LOCK_CLASS}, {self._lock_number})")[0][0]:
            found = self.session.run(
                "SELECT concat('session ', a.pid, ' of ' || a.usename, ' from ' || host(a.client_addr))"
                " FROM pg_stat_activity AS a WHERE a.datname = current_database()"
                f" AND a.pid IN (SELECT l.pid {self._holders})"
            )
            raise self.busy(found[0][0] if found else "")
        lease = f"'{lease_seconds:d}s'"
        self.session.run(
            f"SET idle_session_timeout = {lease}; SET idle_in_transaction_session_timeout = {lease}"
        )

    def _release(self) -> None:
        self.session.run(f"SELECT pg_advisory_unlock({LOCK_CLASS}, {self._lock_number})")
        if not self.session.locked_tables:
            self.session.run("RESET idle_session_timeout; RESET idle_in_transaction_session_timeout")

    def _delete_range(
        self, parameters: Parameters, condition: str, size: int, versions: Sequence[str]
    ) -> None:
        # DELETE has no LIMIT. Counting first, in the same snapshot, bounds it instead.
        found = f"SELECT FROM {self.clauses.name} AS t WHERE {condition} LIMIT {size + 1}"
        bounded = f"WHERE {condition} AND (SELECT count(*) FROM ({found}) AS f) = {size}"
        self._delete(parameters, bounded, size, versions)

    def _delete_rows(self, parameters: Parameters, condition: str, rows: Sequence[Row]) -> None:
        given = self.clauses.listed_versions(parameters, rows)
        selected = self.session.residual(condition)
        self._delete(parameters, f"USING {given} WHERE {self.clauses.same_version} AND {selected}", len(rows))

    def _delete(self, parameters: Parameters, rows: str, size: int, versions: Sequence[str] = ()) -> None:
        version = f", {self.clauses.version()} AS version" if versions else ""
        steps = [
            f"gone AS (DELETE FROM {self.clauses.name} AS t {rows} AND (SELECT ours FROM held)"
            f' RETURNING t."{QUEUE}"{version})',
            f'tally AS (SELECT g."{QUEUE}", count(*) AS n FROM gone AS g GROUP BY 1)',
        ]
        if counter := self.table.spec.counter:
            # Nothing reads this step, so PostgreSQL runs it last.
            steps.append(
                f'counted AS (UPDATE {self.counters} AS s SET "{counter}" = greatest(0, s."{counter}" - d.n),'
                f' "{LAST_ACTIVITY}" = {self.session.clock} FROM ({self._by_counter}) AS d'
                f' WHERE s."{QUEUE}" = d.name)'
            )
        self._commit(steps, parameters, size, self.mismatch(), self._have(versions) if versions else "true")

    def _have(self, versions: Sequence[str]) -> str:
        """Whether the rows that are `gone` have these versions."""
        together = """string_agg(g.version, '' ORDER BY g.version COLLATE "C")"""
        digest = hashlib.sha256("".join(versions).encode()).hexdigest()
        return f"(SELECT encode(sha256(textsend({together})), 'hex') FROM gone AS g) = '{digest}'"

    def _commit(
        self, steps: list[str], parameters: Parameters, size: int, otherwise: Mismatch, check: str = "true"
    ) -> None:
        """Run the steps as one statement, which stands only if their `tally` is `size` and `check` holds."""
        held = f"held AS (SELECT {self._lock_is_ours} AS ours)"
        # Plain SQL cannot raise an error. Dividing by zero does, and undoes the statement.
        exact = f"SELECT 1 / ((sum(n) = {size} AND {check}) IS TRUE)::integer FROM tally"
        sql = f"WITH {held}, {', '.join(steps)} SELECT CASE WHEN ours THEN ({exact}) END FROM held"
        try:
            done = self.session.run(sql, parameters)[0][0]
        except Mismatch:
            raise otherwise from None
        if not done:
            raise self.lock_lost()

    @property
    def _by_counter(self) -> str:
        name = self.counter_of(f'tally."{QUEUE}"')
        return f"SELECT {name} AS name, sum(n)::bigint AS n FROM tally GROUP BY 1"

    def _locked_keys(self, keys: Sequence[str]) -> set[str]:
        clauses, parameters = self.clauses, Parameters(self.session)
        present = f"SELECT {clauses.key} FROM {clauses.found(parameters, keys)}"
        found = self.session.run(
            f"{present} EXCEPT SELECT * FROM ({present} FOR UPDATE OF t SKIP LOCKED) AS free", parameters
        )
        return {key for (key,) in found}

    def _restore(self, rows: Sequence[WholeRow]) -> None:
        session, spec, parameters = self.session, self.table.spec, Parameters(self.session)
        given = self.whole_rows(parameters, rows)
        columns = quoted(column.name for column in spec.columns)
        bare = f'rtrim(k."{ID}")'
        spellings = f'IN (k."{ID}", {bare}, lower({bare}), upper({bare}))'
        nowhere = " AND ".join(f"NOT {place}" for place in holding(session, spellings).values())
        totals = ", ".join("d.n" if name == spec.counter else "0" for name in TOTALS)
        steps = [
            f"back AS (INSERT INTO {self.clauses.name} ({columns}) SELECT k.* FROM {given}"
            f' WHERE (SELECT ours FROM held) AND {nowhere} RETURNING "{QUEUE}")',
            f'tally AS (SELECT b."{QUEUE}", count(*) AS n FROM back AS b GROUP BY 1)',
            f"counted AS (INSERT INTO {self.counters} AS s"
            f" ({quoted([QUEUE, *TOTALS, LAST_ACTIVITY])})"
            f" SELECT d.name, {totals}, {session.clock} FROM ({self._by_counter}) AS d"
            f' ON CONFLICT ("{QUEUE}") DO UPDATE SET "{LAST_ACTIVITY}" = excluded."{LAST_ACTIVITY}",'
            f' "{spec.counter}" = s."{spec.counter}" + excluded."{spec.counter}")',
        ]
        self._commit(steps, parameters, len(rows), self.already_there())


def connect(database: dict[str, Any], schema: str, time_limit: float | None, create_file: bool) -> SqlStore:
    session = PostgresSession(database, schema, time_limit)
    host = f"{database['HOST'].lower() or 'localhost'}:{database['PORT'] or 5432}"
    return SqlStore(session, PostgresCatalog(session), PostgresWriter, host, database["NAME"])
