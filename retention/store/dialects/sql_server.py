"""The job store on SQL Server, where the queue itself runs: its catalog and its writes."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

from django.conf import settings
from django.utils.translation import gettext as _

from retention.store import errors
from retention.store.chokaq import LAST_ACTIVITY, QUEUE, TOTALS
from retention.store.dialects.sql_server_session import LOCK_LOST, MISMATCH, SqlServerSession, column_type
from retention.store.errors import LockLost, Mismatch, RowsLocked, StoreError, StoreUnavailable
from retention.store.rows import Finding, Level, Row, TableSize, WholeRow
from retention.store.sql.catalog import Catalog
from retention.store.sql.clauses import of_t
from retention.store.sql.reads import holding, locate
from retention.store.sql.session import NAME, Parameters, quoted
from retention.store.sql.store import SqlStore
from retention.store.sql.writer import Writer

# SQL Server 2016's, the first with OPENJSON and with HASHBYTES of more than 8,000 bytes.
OLDEST_LEVEL = 130
PAGE_BYTES = 8192
# Random keys put each row on a page of its own, and page locks count towards the 5,000 that escalate.
LARGEST_SAFE_BATCH = 2000
# Two terabytes, which no log file can pass.
LARGEST_LOG_PAGES = 268_435_456

_THROW_MISMATCH = f"THROW {MISMATCH}, 'The rows have changed.', 1;"


class LogFile(NamedTuple):
    pages: int
    max_pages: int  # 0 is no growth, and -1 no limit
    growth: int  # pages or percent at a time; 0 is a fixed size
    grows_by_percent: bool
    disk: str | None = None
    free_bytes: int | None = None  # on that disk


def log_room(files: Sequence[LogFile]) -> float:
    """The bytes that these files can hold once they have grown as far as they may."""
    room = 0.0
    taken: dict[str | None, float] = defaultdict(float)  # files on one disk share its free space
    for file in files:
        most = LARGEST_LOG_PAGES if file.max_pages == -1 else file.max_pages
        allowed = max(0, most - file.pages) * PAGE_BYTES
        step = (file.pages * file.growth / 100 if file.grows_by_percent else file.growth) * PAGE_BYTES
        free = math.inf if file.free_bytes is None else file.free_bytes - taken[file.disk]
        gain = min(allowed, free) if step and min(step, allowed) <= free else 0
        taken[file.disk] += gain
        room += file.pages * PAGE_BYTES + gain
    return room


class SqlServerCatalog(Catalog):
    session: SqlServerSession

    def index_columns(self) -> list[tuple[str, str, str]]:
        return self.session.run(
            "SELECT t.name, i.name, c.name FROM sys.tables AS t"
            " JOIN sys.indexes AS i ON i.object_id = t.object_id AND i.is_disabled = 0 AND i.has_filter = 0"
            " JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id"
            " JOIN sys.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id"
            f" WHERE t.schema_id = SCHEMA_ID('{self.session.schema}') AND k.key_ordinal > 0"
            " ORDER BY k.key_ordinal"
        )

    def columns(self) -> list[tuple[str, str]]:
        return self.session.run(
            "SELECT t.name, c.name FROM sys.tables AS t JOIN sys.columns AS c ON c.object_id = t.object_id"
            f" WHERE t.schema_id = SCHEMA_ID('{self.session.schema}')"
        )

    def stored_columns(self, table: str) -> list[str]:
        found = self.session.run(
            f"SELECT c.name FROM sys.columns AS c WHERE c.object_id = {self._id(table)}"
            " AND c.is_computed = 0 AND TYPE_NAME(c.system_type_id) NOT IN ('timestamp', 'rowversion')"
        )
        return [name for (name,) in found]

    def foreign_key_columns(self, table: str) -> list[tuple[int, str, str, str, str, str]]:
        parameters = Parameters(self.session)
        return self.session.run(
            "SELECT f.object_id, SCHEMA_NAME(f.schema_id), OBJECT_NAME(f.parent_object_id),"
            " CASE f.delete_referential_action WHEN 0 THEN 'refuse' WHEN 1 THEN 'delete' ELSE 'alter' END,"
            " COL_NAME(k.parent_object_id, k.parent_column_id),"
            " COL_NAME(k.referenced_object_id, k.referenced_column_id) FROM sys.foreign_keys AS f"
            " JOIN sys.foreign_key_columns AS k ON k.constraint_object_id = f.object_id"
            f" WHERE f.referenced_object_id = OBJECT_ID({parameters.bind(table, NAME)}) AND f.is_disabled = 0"
            " ORDER BY k.constraint_column_id",
            parameters,
        )

    def hides_foreign_keys(self, table: str) -> bool:
        # The catalog shows a key only to a login with some right on the referring table.
        # That there is one is a property of our own table.
        return self.session.run(
            f"SELECT OBJECTPROPERTY({self._id(table)}, 'TableHasForeignRef'),"
            " HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION')"
        ) == [(1, 0)]

    def may(self, action: str, table: str, columns: Sequence[str] = ()) -> bool:
        asked = f"'[{self.session.schema}].[{table}]', 'OBJECT', '{action}'"
        tests = [f"HAS_PERMS_BY_NAME({asked}, '{column}', 'COLUMN')" for column in columns]
        answers = self.session.run(f"SELECT {', '.join(tests) or f'HAS_PERMS_BY_NAME({asked})'}")[0]
        return all(answers) and (action == "SELECT" or not self._is_read_only())

    def statistics(self, table: str) -> TableSize | None:
        # Catalog views, because sys.dm_db_partition_stats needs a permission of its own.
        ours = f"p.object_id = {self._id(table)}"
        found = self._if_allowed(
            f"SELECT (SELECT SUM(p.[rows]) FROM sys.partitions AS p WHERE {ours} AND p.index_id IN (0, 1)),"
            " (SELECT SUM(u.used_pages) FROM sys.partitions AS p"
            f" JOIN sys.allocation_units AS u ON u.container_id = p.partition_id WHERE {ours})"
        )
        rows, pages = found[0] if found else (None, None)
        if rows is None:
            return None
        return TableSize(int(rows), None if pages is None else int(pages) * PAGE_BYTES)

    def log_used_percent(self) -> float | None:
        """Of the size that the log can reach. SQL Server's own percentage is of its present size."""
        used = self._if_allowed("SELECT used_log_space_in_bytes FROM sys.dm_db_log_space_usage")
        if not used:
            return None
        columns = "SELECT f.[size], f.max_size, f.growth, f.is_percent_growth"
        files, logs = "FROM sys.database_files AS f", "WHERE f.[type] = 1 AND f.[state] = 0"
        found = self._if_allowed(
            f"{columns}, v.volume_mount_point, v.available_bytes {files}"
            f" OUTER APPLY sys.dm_os_volume_stats(DB_ID(), f.file_id) AS v {logs}"
        ) or self._if_allowed(f"{columns} {files} {logs}")  # Azure SQL Database does not show its disks
        room = log_room([LogFile(*row) for row in found])
        return min(100.0, 100 * used[0][0] / room) if room else None

    def engine_findings(self) -> list[Finding]:
        product, level, name = self.session.run(
            "SELECT CAST(SERVERPROPERTY('ProductVersion') AS nvarchar(128)), d.compatibility_level,"
            " QUOTENAME(d.name) FROM sys.databases AS d WHERE d.name = DB_NAME()"
        )[0]
        warnings = [*self._collation(), *self._batch_size(), *self._log()]
        return [self._version(product, level, name), self._isolation(name), *warnings]

    def _version(self, product: str, level: int, database: str) -> Finding:
        message = _("SQL Server %(version)s, at compatibility level %(level)s.") % {
            "version": product,
            "level": level,
        }
        # What counts is whether OPENJSON works: see babelfish.py.
        if level >= OLDEST_LEVEL or self._if_allowed("SELECT COUNT(*) FROM OPENJSON('[]')"):
            return Finding("version", Level.OK, message)
        problem = _("The console needs SQL Server 2016 or later, at compatibility level 130 or higher.")
        fix = f"ALTER DATABASE {database} SET COMPATIBILITY_LEVEL = {OLDEST_LEVEL};"
        return Finding("version", Level.ERROR, f"{message} {problem}", fix)

    def _isolation(self, database: str) -> Finding:
        if self.session.reads_versions:
            return Finding("isolation", Level.OK, _("Reads and writes do not block each other."))
        return Finding(
            "isolation",
            Level.WARNING,
            _(
                "READ_COMMITTED_SNAPSHOT is off, so the console's reads and the queue's writes can wait for"
                " each other. Cleanups still work. Changing it needs the database to itself for a moment."
            ),
            f"ALTER DATABASE {database} SET READ_COMMITTED_SNAPSHOT ON;",
        )

    def _collation(self) -> list[Finding]:
        if self.session.folds_names:
            return []
        problem = _(
            "The database's collation tells upper from lower case, and the console does not. Policies and"
            " holds treat names that differ only in case as one, and filters by name cannot use an index."
        )
        return [
            Finding(
                "collation", Level.WARNING, problem, _("Give no two queues names that differ only in case.")
            )
        ]

    def _batch_size(self) -> list[Finding]:
        if settings.RETENTION_BATCH_SIZE <= LARGEST_SAFE_BATCH:
            return []
        problem = _("On a large table, a batch of %(rows)d rows can make SQL Server lock the whole table.")
        fix = _("Set RETENTION_BATCH_SIZE to %(rows)d or less.") % {"rows": LARGEST_SAFE_BATCH}
        return [Finding("locking", Level.WARNING, problem % {"rows": settings.RETENTION_BATCH_SIZE}, fix)]

    def _log(self) -> list[Finding]:
        if self.log_used_percent() is not None:
            return []
        problem = _("The transaction log's use cannot be read, so a run cannot wait for a full log.")
        fix = _("Grant the login VIEW SERVER STATE, or on Azure SQL Database VIEW DATABASE STATE.")
        return [Finding("permissions", Level.WARNING, problem, fix)]

    def _id(self, table: str) -> str:
        return f"OBJECT_ID('[{self.session.schema}].[{table}]')"

    def _is_read_only(self) -> bool:
        asked = "SELECT CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(128))"
        return self.session.run(asked) == [("READ_ONLY",)]

    def _if_allowed(self, sql: str) -> list[Any]:
        try:
            return self.session.run(sql)
        except StoreUnavailable:
            raise
        except StoreError:
            return []


class SqlServerWriter(Writer):
    """A write is one batch, commit included, so a frozen worker holds no row."""

    session: SqlServerSession

    @property
    def _resource(self) -> str:
        # A lock's name is case-sensitive even where the schema's is not.
        return f"retention:{self.table}:{self.session.schema.lower()}"

    def _acquire(self, lease_seconds: int) -> None:
        """SQL Server has no way to end a silent session, so the lease is up to whoever runs the worker."""
        [(result,)] = self.session.run(
            "DECLARE @result int;"
            f" EXEC @result = sp_getapplock @Resource = N'{self._resource}', @LockMode = 'Exclusive',"
            " @LockOwner = 'Session', @LockTimeout = 0; SELECT @result"
        )
        if result in self.session.differences.lock_is_held:
            raise self.busy(self._holder())
        if result < 0:
            raise errors.overloaded(f"sp_getapplock {result}")

    def _holder(self) -> str:
        try:
            # The view shows only the first 32 characters of a lock's name.
            found = self.session.run(
                "SELECT CONCAT('session ', s.session_id, ' of ', s.login_name, ' from ', s.host_name)"
                " FROM sys.dm_tran_locks AS l JOIN sys.dm_exec_sessions AS s"
                " ON s.session_id = l.request_session_id WHERE l.resource_type = 'APPLICATION'"
                " AND l.request_status = 'GRANT' AND l.resource_database_id = DB_ID()"
                f" AND CHARINDEX('[{self._resource[:32]}]', l.resource_description) > 0"
            )
        except StoreUnavailable:
            raise
        except StoreError:
            return ""  # the login may not view the server's state
        return found[0][0] if found else ""

    def _release(self) -> None:
        self.session.run(f"EXEC sp_releaseapplock @Resource = N'{self._resource}', @LockOwner = 'Session'")

    def _delete_range(
        self, parameters: Parameters, condition: str, size: int, versions: Sequence[str]
    ) -> None:
        clauses = self.clauses
        # Not DELETE TOP, which has no ORDER BY to keep it on the age index.
        oldest = (
            f"SELECT {', '.join(map(of_t, clauses.spec.key))} FROM {clauses.name} AS t WHERE {condition}"
            f" ORDER BY {clauses.order()} {self.session.limit(size + 1)}"
        )
        chosen = f"{clauses.same_key} WHERE {condition} OPTION (RECOMPILE)"
        self._delete(parameters, f"({oldest}) AS k", chosen, size, versions)

    def _delete_rows(self, parameters: Parameters, condition: str, rows: Sequence[Row]) -> None:
        given = self.clauses.listed_versions(parameters, rows)
        self._delete(parameters, given, f"{self.clauses.same_version} WHERE {condition}", len(rows))

    def _delete(
        self, parameters: Parameters, keys: str, chosen: str, size: int, versions: Sequence[str] = ()
    ) -> None:
        source = self.session.by_key(self.table.spec.name, keys, "ROWLOCK")
        spec = self.table.spec
        output = {name: f'deleted."{name}"' for name in (self._noted if versions else [QUEUE])}
        if versions and spec.editable:
            output["Hash"] = self.session.hashed(spec, "deleted")
        into = f"{', '.join(output.values())} INTO @changed ({quoted(output)})"
        change = f"DELETE t OUTPUT {into} FROM {source} ON {chosen};"
        if versions:
            change += f"\nIF {self._lack(versions)} {_THROW_MISMATCH}"
        counters = ""
        if counter := self.table.spec.counter:
            counters = self._count(f'CASE WHEN s."{counter}" > d.n THEN s."{counter}" - d.n ELSE 0 END')
        self._commit(parameters, change, size, counters, self.mismatch())

    @property
    def _noted(self) -> list[str]:
        """The columns that @changed has room for, beside a hash of the editable ones."""
        return list(dict.fromkeys([QUEUE, self.table.spec.age, *self.table.spec.key]))

    def _lack(self, versions: Sequence[str]) -> str:
        """Whether the rows that went have other versions than these."""
        digest = self.session.as_digest(of_t("Hash")) if self.table.spec.editable else ""
        each = f"SELECT {self.clauses.version(digest)} AS v FROM @changed AS t"
        # FOR XML, since SQL Server 2016 has no STRING_AGG.
        theirs = f"SELECT c.v FROM ({each}) AS c ORDER BY c.v COLLATE Latin1_General_BIN2 FOR XML PATH('')"
        ours = "".join(f"<v>{escape(version)}</v>" for version in versions)
        wanted = hashlib.sha256(ours.encode(self.session.differences.hashed_as)).hexdigest()
        return f"COALESCE(HASHBYTES('SHA2_256', CAST(({theirs}) AS nvarchar(max))), 0x00) <> 0x{wanted}"

    def _locked_keys(self, keys: Sequence[str]) -> set[str]:
        # READPAST needs READCOMMITTEDLOCK under READ_COMMITTED_SNAPSHOT. XLOCK asks what a delete would.
        free = self._find(keys, "READCOMMITTEDLOCK", "XLOCK", "READPAST")
        if self.session.reads_versions:
            return self._find(keys) - free
        seen = self._find(keys, "READUNCOMMITTED") | free
        # A row that an open transaction has removed is in neither answer, like one that is really gone.
        return (seen - free) | self._blocking([key for key in keys if key not in seen])

    def _blocking(self, keys: Sequence[str]) -> set[str]:
        """The keys at which a committed read would wait, found by halving."""
        try:
            if keys:
                self._find(keys, "NOWAIT")
        except RowsLocked:
            half = len(keys) // 2
            return self._blocking(keys[:half]) | self._blocking(keys[half:]) if half else set(keys)
        return set()

    def _find(self, keys: Sequence[str], *hints: str) -> set[str]:
        clauses, parameters = self.clauses, Parameters(self.session)
        source = self.session.by_key(clauses.spec.name, clauses.listed(parameters, keys), *hints)
        sql = f"SELECT {clauses.key} FROM {source} ON {clauses.same_key}"
        return {key for (key,) in self.session.run(sql, parameters)}

    def _restore(self, rows: Sequence[WholeRow]) -> None:
        session, spec, parameters = self.session, self.table.spec, Parameters(self.session)
        # The statement below looks once, and without row versions a job can move past one look.
        if not session.reads_versions and locate(session, [whole.row.key for whole in rows]):
            raise self.already_there()
        given = self.whole_rows(parameters, rows)
        columns = quoted(column.name for column in spec.columns)
        # No range lock: it would stop the queue from enqueueing any id that sorts near one of these.
        places = holding(session).values()
        change = (
            f'INSERT INTO {self.clauses.name} ({columns}) OUTPUT inserted."{QUEUE}" INTO @changed ("{QUEUE}")'
            f" SELECT {columns} FROM {given} WHERE {' AND '.join(f'NOT {place}' for place in places)};"
        )
        counters = (
            f"INSERT INTO {self.counters} ({quoted([QUEUE, *TOTALS])})"
            f' SELECT DISTINCT c."{QUEUE}"{", 0" * len(TOTALS)} FROM @changed AS c WHERE NOT EXISTS'
            f" (SELECT 1 FROM {self.counters} AS s WITH (UPDLOCK, SERIALIZABLE)"
            f' WHERE s."{QUEUE}" = c."{QUEUE}");\n'
        ) + self._count(f's."{spec.counter}" + d.n')
        self._commit(parameters, change, len(rows), counters, self.already_there())

    def _count(self, total: str) -> str:
        return (
            f'UPDATE s SET "{self.table.spec.counter}" = {total}, "{LAST_ACTIVITY}" = {self.session.clock}'
            f' FROM (SELECT c."{QUEUE}", COUNT(*) AS n FROM @changed AS c GROUP BY c."{QUEUE}") AS d'
            f' JOIN {self.counters} AS s WITH (FORCESEEK) ON s."{QUEUE}" = d."{QUEUE}";'
        )

    def _commit(
        self, parameters: Parameters, change: str, size: int, counters: str, otherwise: Mismatch
    ) -> None:
        # OUTPUT goes INTO a table: a row count can be -1, and a bare OUTPUT is refused beside a trigger.
        # The counters go last, because the queue's workers wait for those rows.
        noted = (
            f'"{name}" {column_type(self.clauses.columns[name], roomy=True)} NULL' for name in self._noted
        )
        steps = f"""
            DECLARE @changed TABLE ({", ".join(noted)}, "Hash" varbinary(32) NULL);
            BEGIN TRANSACTION;
            IF COALESCE(APPLOCK_MODE('public', N'{self._resource}', 'Session'), '') <> 'Exclusive'
                THROW {LOCK_LOST}, 'The lock is lost.', 1;
            {change}
            IF (SELECT COUNT(*) FROM @changed) <> {size} {_THROW_MISMATCH}
            {counters}
            COMMIT TRANSACTION;
            SELECT COUNT(*) FROM @changed;
        """
        try:
            committed = self.session.run(steps, parameters)
        except Mismatch:
            raise otherwise from None
        except LockLost:
            raise self.lock_lost() from None
        if committed != [(size,)]:
            # The batch ended with neither its answer nor an error, so its outcome is unknown.
            self.session.close()
            raise errors.connection_lost()


def connect(database: dict[str, Any], schema: str, time_limit: float | None, create_file: bool) -> SqlStore:
    session = SqlServerSession(database, schema, time_limit)
    # The name that was asked for, not the server's own: a failover behind it is the same store.
    host = database["HOST"].lower().removesuffix(",1433")
    return SqlStore(session, SqlServerCatalog(session), SqlServerWriter, host, database["NAME"])
