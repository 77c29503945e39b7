"""One connection to SQL Server: its phrases, and its errors as ours.

No message of the server's is repeated: some quote the row.
"""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import orjson
from django.utils.translation import gettext as _
from mssql.base import DatabaseWrapper

from retention.store import errors
from retention.store.dialects import babelfish
from retention.store.errors import (
    LockLost,
    Mismatch,
    RowsLocked,
    StoreError,
    StoreNotConfigured,
    StoreTimeout,
)
from retention.store.schema import Column, Kind, TableSpec
from retention.store.sql.session import DOCUMENT, GRACE_SECONDS, LOCK_WAIT_SECONDS, Parameters, ServerSession

# Thrown by our own batches.
LOCK_LOST, MISMATCH = 51_001, 51_002

_DUPLICATE_KEY = {2601, 2627}
_CONSTRAINT = 547  # a foreign key or a check
_LOCKED = {1205, 1222}  # a deadlock, a lock timeout
_FORBIDDEN = {229, 230, 262, 297, 300, 371, 916, 2760, 3906, 15247}
_MISSING = {207, 208}
# Microsoft's list of transient errors; then a dirty read that lost its place, and no memory, space or log.
_TRANSIENT = {615, 926, 4060, 4221, 10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920}
_TRANSIENT |= {601, 701, 1101, 1105, 1204, 8645, 9002}

# mssql-python gives neither the number nor the SQLSTATE, only its own name for the latter.
_STATES = {
    "Timeout expired": "HYT00",
    "Base table or view not found": "42S02",
    "Column not found": "42S22",
    "Serialization failure": "40001",
}
# While it compiles, a statement can wait for a lock on the table's definition, and 1222 has no SQLSTATE.
_LOCK_TIMEOUT = "Lock request time out"

# Sent without parameters, or each SET would end with its batch.
# XACT_ABORT makes a client's timeout roll the transaction back instead of leaving it open.
# A smaller TEXTSIZE, which some drivers set, would cut a payload short without a word.
SESSION = f"""
SET NOCOUNT ON;
SET XACT_ABORT ON;
SET QUOTED_IDENTIFIER ON;
SET ARITHABORT ON;
SET TEXTSIZE 2147483647;
SET LOCK_TIMEOUT {LOCK_WAIT_SECONDS * 1000};
SET DEADLOCK_PRIORITY LOW;
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SELECT CASE WHEN 'a' = 'A' THEN 1 ELSE 0 END, CAST(SERVERPROPERTY('Babelfish') AS int),
  (SELECT d.is_read_committed_snapshot_on FROM sys.databases AS d WHERE d.name = DB_NAME())
"""
ROLL_BACK = "IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;"
_ERROR_COLUMN = "caught_error"


def by_number(number: int) -> StoreError:
    """For an error that the batch caught itself."""
    if number == LOCK_LOST:
        return LockLost()
    if number == MISMATCH or number in _DUPLICATE_KEY:
        return Mismatch()
    if number == _CONSTRAINT:
        return errors.constrained()
    if number in _LOCKED:
        return errors.locked()
    if number in _FORBIDDEN:
        return errors.forbidden()
    if number in _MISSING:
        return errors.missing()
    return errors.overloaded(number) if number in _TRANSIENT else errors.refused(number)


def by_state(error: Exception, time_limit: float) -> StoreError:
    """For what T-SQL cannot catch: the client's timeout, and a statement that does not compile."""
    if name := getattr(error, "driver_error", None):
        state = _STATES.get(name, name)
    else:
        state = str(error.args[0]) if error.args else ""
        state = state if re.fullmatch(r"\w{5}", state) else type(error).__name__
    if state == "HYT00":
        return errors.timed_out(time_limit)
    if state == "40001" or _LOCK_TIMEOUT in str(error) or babelfish.LOCK_TIMEOUT.search(str(error)):
        return errors.locked()
    if state in ("42S02", "42S22") or babelfish.NO_SUCH_NAME.search(str(error)):
        return errors.missing()
    return errors.refused(state)


def column_type(column: Column, *, roomy: bool = False) -> str:
    if column.kind is Kind.TIME:
        return f"datetime2({column.size})"
    if column.kind in (Kind.VARCHAR, Kind.NVARCHAR):
        # A variable cuts what is too long without a word, and a UTF-8 collation counts bytes.
        return f"{column.kind.value}({column.size * (4 if roomy else 1) if column.size else 'max'})"
    return column.kind.value


def batch(sql: str, parameters: Parameters) -> str:
    """Gives each value its column's type, which keeps the index seek, and returns an error as its number."""
    variables = [f"@v{n} {column_type(c, roomy=True)} = ?" for n, c in enumerate(parameters.columns, 1)]
    declare = f"DECLARE {', '.join(variables)};\n" if variables else ""
    return (
        f"{declare}BEGIN TRY\n{sql.strip().rstrip(';')};\nEND TRY\n"
        f"BEGIN CATCH\n{ROLL_BACK}\nSELECT ERROR_NUMBER() AS {_ERROR_COLUMN};\nEND CATCH;"
    )


class SqlServerSession(ServerSession):
    clock = "SYSUTCDATETIME()"
    names_table = "#retention_names"
    indexes_end_with_key = True
    any_order = "ORDER BY (SELECT NULL)"
    seek_hint = " WITH (FORCESEEK)"

    def __init__(self, database: Mapping[str, Any], schema: str, time_limit: float | None) -> None:
        super().__init__(schema, time_limit)
        # The drivers count whole seconds, and take 0 for no limit.
        self.time_limit = max(1, math.ceil(self.time_limit))
        self._connection: Any = None
        options = {**database["OPTIONS"], "query_timeout": self.time_limit}
        try:
            self._call(lambda: self._connect({**database, "OPTIONS": options}))
            ignores_case, is_babelfish, versioned = self.run(SESSION)[0]
        except BaseException:
            self.close()
            raise
        self.folds_names, self.reads_versions = bool(ignores_case), bool(versioned)
        self.differences = babelfish.Babelfish() if is_babelfish else babelfish.Differences()

    def _connect(self, database: dict[str, Any]) -> None:
        # mssql-django makes the connection, and its cursor is left out: that one rewrites the parameters of
        # a GROUP BY, and drops a broken connection so that Django opens another.
        backend = DatabaseWrapper(database, "job store")
        try:
            self._connection = backend.get_new_connection(database)
            self._connection.autocommit = True
            if backend.Database.__name__ == "mssql_python":
                # Or ODBC waits for ever for a mute server to confirm a timeout. pyodbc sets this itself.
                self._connection.set_attr(backend.Database.SQL_ATTR_CONNECTION_TIMEOUT, self.time_limit)
        except Exception as error:  # mssql-python raises RuntimeError and ValueError as well as its own
            cause = getattr(error, "ddbc_error", "") or str(error.args[-1] if error.args else error)
            if "driver" in database["OPTIONS"] and backend._is_driver_not_found_error(error):
                raise StoreNotConfigured(
                    _(
                        "RETENTION_STORE_URL: The ODBC driver %(name)s is not installed."
                        " Install it, or remove Driver."
                    )
                    % {"name": database["OPTIONS"]["driver"]}
                ) from None
            raise errors.unreachable(cause, database["PASSWORD"]) from None
        self._driver = backend.Database
        self.driver_errors = (self._driver.Error, RuntimeError, UnicodeError)

    def read(self, sql: str, parameters: Parameters, *, committed: bool = False) -> list[Any]:
        if parameters.values and DOCUMENT not in parameters.columns:
            # Otherwise a variable's value is unknown to the plan, which then guesses a third of the table.
            sql += " OPTION (RECOMPILE)"
        try:
            return self.run(sql, parameters)
        except RowsLocked:
            if committed or self.reads_versions:
                raise
        # One row that someone keeps locked must not hide all the others. READPAST would hide that one.
        self.run("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
        try:
            return self.run(sql, parameters)
        finally:
            self._read_committed_again()

    def _read_committed_again(self) -> None:
        try:
            self.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        except StoreError:
            # Or the reads that decide would be dirty too.
            self.close()

    def begin_schema(self) -> None:
        # CREATE SCHEMA must be alone in its batch.
        self.run(
            f"BEGIN TRANSACTION; IF SCHEMA_ID('{self.schema}') IS NULL EXEC ('CREATE SCHEMA [{self.schema}]')"
        )

    def analyze(self, tables: Sequence[str]) -> None:
        """SQL Server gathers statistics as it builds an index."""

    def distinct(self, table: str, column: str, most: int) -> list[str] | None:
        # A loop, because a recursive query may have neither an aggregate nor TOP.
        least = f'SELECT MIN(t."{column}") FROM {table} AS t'
        try:
            found = self.run(
                "DECLARE @names TABLE (name nvarchar(255)); DECLARE @name varchar(1020), @count int = 0;"
                f" SET @name = ({least}); WHILE @name IS NOT NULL AND @count < {most:d} BEGIN"
                " INSERT INTO @names (name) VALUES (@name); SET @count = @count + 1;"
                f' SET @name = ({least} WHERE t."{column}" > @name); END; SELECT n.name FROM @names AS n'
            )
        except RowsLocked:
            return None
        return [name for (name,) in found] if len(found) < most else None

    def placeholder(self, number: int, column: Column) -> str:
        # Not @p, which the ODBC driver uses for the values themselves.
        return f"@v{number}"

    def column_type(self, column: Column) -> str:
        return column_type(column)

    def records(
        self, parameters: Parameters, columns: Sequence[Column], values: Sequence[Sequence[Any]]
    ) -> str:
        names = [f"c{number}" for number in range(len(columns))]
        rows = [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]
        document = parameters.bind(orjson.dumps(rows).decode(), DOCUMENT)
        types = {column.name: column_type(column, roomy=True) for column in columns}
        fields = ", ".join(f"\"{name}\" {kind} '$.c{n}'" for n, (name, kind) in enumerate(types.items()))
        return self.differences.records(f"OPENJSON({document}) WITH ({fields}) AS k", document, types, values)

    def by_key(self, table: str, keys: str, *hints: str) -> str:
        # A scan would wait for locked rows that are none of ours.
        return f"{keys} JOIN {self.table(table)} AS t WITH ({', '.join(['FORCESEEK', *hints])})"

    def holdable(self, column: Column, names: Sequence[str]) -> Sequence[str]:
        longest = column.size or math.inf
        return [name for name in super().holdable(column, names) if len(name.rstrip(" ")) <= longest]

    def limit(self, rows: int) -> str:
        return f"OFFSET 0 ROWS FETCH NEXT {rows:d} ROWS ONLY"

    def fold(self, expression: str) -> str:
        # `=` ignores trailing spaces under every collation.
        return expression if self.folds_names else f"LOWER({expression})"

    def stamp(self, expression: str) -> str:
        return self.differences.stamp(f"CONVERT(varchar(27), CAST({expression} AS datetime2(7)), 121)")

    def text(self, expression: str) -> str:
        # The server knows the column's code page, and the driver may not.
        return f"CAST({expression} AS nvarchar(255))"

    def raw_text(self, expression: str) -> str:
        text = f"CAST({expression} AS nvarchar(max))"
        # nvarchar can hold half of a surrogate pair, which a driver would replace or choke on.
        return self.differences.raw_text(f"CAST({text} AS varbinary(max))", text)

    def decode(self, value: bytes, on_error: str) -> str:
        return value.decode("utf-16-le", on_error)

    def concatenate(self, parts: Sequence[str]) -> str:
        return f"CONCAT({', '.join(parts)})"

    def characters(self, expression: str) -> str:
        # LEN leaves out trailing spaces.
        return f"LEN(CAST({expression} AS nvarchar(max)) + N'.') - 1"

    def prefix(self, expression: str, characters: int) -> str:
        return f"SUBSTRING({expression}, 1, {characters:d})"

    def digest(self, spec: TableSpec) -> str:
        return self.as_digest(self.hashed(spec, "t"))

    def hashed(self, spec: TableSpec, alias: str) -> str:
        columns = [f'{alias}."{name}"' for name in spec.editable]
        lengths = [f"DATALENGTH({column}), ':'" for column in columns]
        return f"HASHBYTES('SHA2_256', {self.concatenate(lengths + columns)})"

    def as_digest(self, hashed: str) -> str:
        # 128 bits of it, by way of a GUID: see babelfish.py.
        guid = f"CAST(CAST(CAST({hashed} AS binary(16)) AS uniqueidentifier) AS varchar(36))"
        return f"LOWER(REPLACE({guid}, '-', ''))"

    def byte_count(self, expression: str) -> str:
        return f"DATALENGTH({expression})"

    def _create_names_table(self) -> None:
        self.run(
            f'CREATE TABLE {self.names_table} ("List" int NOT NULL,'
            ' "Name" varchar(890) COLLATE DATABASE_DEFAULT NOT NULL,'
            ' "Type" varchar(1020) COLLATE DATABASE_DEFAULT NULL, "Reason" int NULL, "Entry" int NOT NULL,'
            ' PRIMARY KEY ("List", "Name", "Entry"))'
        )

    def _run(self, sql: str, parameters: Parameters) -> list[Any]:
        rows: list[Any] = []
        with closing(self._connection.cursor()) as cursor:
            if DOCUMENT in parameters.columns and self._driver.__name__ == "pyodbc":
                # It would send long text as ntext, which _SC and UTF-8 collations refuse.
                unlimited = (self._driver.SQL_WVARCHAR, 0, 0)
                cursor.setinputsizes([unlimited if c is DOCUMENT else None for c in parameters.columns])
            cursor.execute(batch(sql, parameters), *parameters.values)
            # A batch is over, and its error known, only once every result has been read.
            caught = None
            while True:
                if cursor.description:
                    rows = list(map(tuple, cursor.fetchall()))
                    caught = rows[0][0] if cursor.description[0][0] == _ERROR_COLUMN else None
                if not cursor.nextset():
                    break
        if caught is not None:
            raise by_number(caught)
        return rows

    def _explain(self, error: Exception) -> StoreError:
        explained = by_state(error, self.time_limit)
        # The drivers have many names for a broken connection. If this gets through, it is not one.
        broken: tuple[type[Exception], ...] = (*self.driver_errors, StoreTimeout)
        try:
            self._call(self._roll_back, GRACE_SECONDS)
        except broken:
            self.close()
            # ODBC hangs up on a server that is slow to cancel. The next batch must still be smaller.
            return explained if isinstance(explained, StoreTimeout) else errors.connection_lost()
        return explained

    def _roll_back(self) -> None:
        with closing(self._connection.cursor()) as cursor:
            cursor.execute(ROLL_BACK)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
