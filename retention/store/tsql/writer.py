from collections.abc import Sequence

from retention.store.errors import LockLost, Mismatch, RowsLocked, StoreError, StoreUnavailable
from retention.store.rows import Row, WholeRow
from retention.store.sql import failures
from retention.store.sql.layout import of_t
from retention.store.sql.link import Parameters
from retention.store.sql.lookups import holding, locate
from retention.store.sql.writer import Writer
from retention.store.tsql.errors import LOCK_LOST, MISMATCH
from retention.store.tsql.link import TsqlLink

_LOCK_TIMED_OUT, _CALL_FAILED = -1, -999


class TsqlWriter(Writer):
    """A write is one batch, commit included, so a frozen worker holds no row."""

    link: TsqlLink

    @property
    def _resource(self) -> str:
        # A lock's name is case-sensitive even where the schema's is not.
        return f"retention:{self.table}:{self.link.schema.lower()}"

    def _acquire(self, lease_seconds: int) -> None:
        """SQL Server has no way to end a silent session, so the lease is up to whoever runs the worker."""
        [(result,)] = self.link.run(
            "DECLARE @result int;"
            f" EXEC @result = sp_getapplock @Resource = N'{self._resource}', @LockMode = 'Exclusive',"
            " @LockOwner = 'Session', @LockTimeout = 0; SELECT @result"
        )
        if result == _LOCK_TIMED_OUT or (result == _CALL_FAILED and self.link.is_babelfish):
            raise self.busy(self._holder())
        if result < 0:
            raise failures.overloaded(f"sp_getapplock {result}")

    def _holder(self) -> str:
        try:
            # The view shows only the first 32 characters of a lock's name.
            found = self.link.run(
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
        self.link.run(f"EXEC sp_releaseapplock @Resource = N'{self._resource}', @LockOwner = 'Session'")

    def _delete_range(self, parameters: Parameters, condition: str, size: int) -> None:
        layout = self.layout
        # Not DELETE TOP, which has no ORDER BY to keep it on the age index.
        oldest = (
            f"SELECT {', '.join(map(of_t, layout.spec.key))} FROM {layout.name} AS t WHERE {condition}"
            f" ORDER BY {layout.order()} {self.link.limit(size + 1)}"
        )
        chosen = f"{layout.same_key} WHERE {condition} OPTION (RECOMPILE)"
        self._delete(parameters, f"({oldest}) AS k", chosen, size)

    def _delete_rows(self, parameters: Parameters, condition: str, rows: Sequence[Row]) -> None:
        given = self.layout.listed_versions(parameters, rows)
        self._delete(parameters, given, f"{self.layout.same_version} WHERE {condition}", len(rows))

    def _delete(self, parameters: Parameters, keys: str, chosen: str, size: int) -> None:
        source = self.link.by_key(self.table.spec.name, keys, "ROWLOCK")
        change = f'DELETE t OUTPUT deleted."Queue" INTO @changed ("Queue") FROM {source} ON {chosen};'
        counters = ""
        if counter := self.table.spec.counter:
            counters = self._count(f'CASE WHEN s."{counter}" > d.n THEN s."{counter}" - d.n ELSE 0 END')
        self._commit(parameters, change, size, counters, self.mismatch())

    def _locked_keys(self, keys: Sequence[str]) -> set[str]:
        # READPAST needs READCOMMITTEDLOCK under READ_COMMITTED_SNAPSHOT. XLOCK asks what a delete would.
        free = self._find(keys, "READCOMMITTEDLOCK", "XLOCK", "READPAST")
        if self.link.reads_versions:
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
        layout, parameters = self.layout, Parameters(self.link)
        source = self.link.by_key(layout.spec.name, layout.listed(parameters, keys), *hints)
        sql = f"SELECT {layout.key} FROM {source} ON {layout.same_key}"
        return {key for (key,) in self.link.run(sql, parameters)}

    def _restore(self, rows: Sequence[WholeRow]) -> None:
        link, spec, parameters = self.link, self.table.spec, Parameters(self.link)
        # The statement below looks once, and without row versions a job can move past one look.
        if not link.reads_versions and locate(link, [whole.row.key for whole in rows]):
            raise self.already_there()
        given = self.whole_rows(parameters, rows)
        columns = ", ".join(f'"{column.name}"' for column in spec.columns)
        # No range lock: it would stop the queue from enqueueing any id that sorts near one of these.
        places = holding(link).values()
        change = (
            f'INSERT INTO {self.layout.name} ({columns}) OUTPUT inserted."Queue" INTO @changed ("Queue")'
            f" SELECT {columns} FROM {given} WHERE {' AND '.join(f'NOT {place}' for place in places)};"
        )
        counters = (
            f'INSERT INTO {self.counters} ("Queue", "SucceededTotal", "FailedTotal", "RetriedTotal")'
            ' SELECT DISTINCT c."Queue", 0, 0, 0 FROM @changed AS c WHERE NOT EXISTS'
            f" (SELECT 1 FROM {self.counters} AS s WITH (UPDLOCK, SERIALIZABLE)"
            ' WHERE s."Queue" = c."Queue");\n'
        ) + self._count(f's."{spec.counter}" + d.n')
        self._commit(parameters, change, len(rows), counters, self.already_there())

    def _count(self, total: str) -> str:
        return (
            f'UPDATE s SET "{self.table.spec.counter}" = {total}, "LastActivityUtc" = {self.link.clock}'
            ' FROM (SELECT c."Queue", COUNT(*) AS n FROM @changed AS c GROUP BY c."Queue") AS d'
            f' JOIN {self.counters} AS s WITH (FORCESEEK) ON s."Queue" = d."Queue";'
        )

    def _commit(
        self, parameters: Parameters, change: str, size: int, counters: str, otherwise: Mismatch
    ) -> None:
        # OUTPUT goes INTO a table: a row count can be -1, and a bare OUTPUT is refused beside a trigger.
        # The counters go last, because the queue's workers wait for those rows.
        steps = f"""
            DECLARE @changed TABLE ("Queue" varchar(255) NOT NULL);
            BEGIN TRANSACTION;
            IF COALESCE(APPLOCK_MODE('public', N'{self._resource}', 'Session'), '') <> 'Exclusive'
                THROW {LOCK_LOST}, 'The lock is lost.', 1;
            {change}
            IF (SELECT COUNT(*) FROM @changed) <> {size}
                THROW {MISMATCH}, 'The rows have changed.', 1;
            {counters}
            COMMIT TRANSACTION;
            SELECT COUNT(*) FROM @changed;
        """
        try:
            committed = self.link.run(steps, parameters)
        except Mismatch:
            raise otherwise from None
        except LockLost:
            raise self.lock_lost() from None
        if committed != [(size,)]:
            # The batch ended with neither its answer nor an error, so its outcome is unknown.
            self.link.close()
            raise failures.link_lost()
