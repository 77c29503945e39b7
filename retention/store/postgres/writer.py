import zlib
from collections.abc import Sequence

from retention.store.errors import Mismatch
from retention.store.postgres.link import PostgresLink
from retention.store.rows import Row, WholeRow
from retention.store.sql.link import Parameters
from retention.store.sql.lookups import holding, locate
from retention.store.sql.writer import Writer

# The first half of our advisory locks' keys: "RETN" in ASCII.
LOCK_CLASS = 0x5245544E


class PostgresWriter(Writer):
    """A write is one statement, commit included, so a frozen worker holds no row."""

    link: PostgresLink

    @property
    def _lock_number(self) -> int:
        return zlib.crc32(self.layout.name.encode()) >> 1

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
        if not self.link.run(f"SELECT pg_try_advisory_lock({LOCK_CLASS}, {self._lock_number})")[0][0]:
            found = self.link.run(
                "SELECT concat('session ', a.pid, ' of ' || a.usename, ' from ' || host(a.client_addr))"
                " FROM pg_stat_activity AS a WHERE a.datname = current_database()"
                f" AND a.pid IN (SELECT l.pid {self._holders})"
            )
            raise self.busy(found[0][0] if found else "")
        lease = f"'{lease_seconds:d}s'"
        self.link.run(
            f"SET idle_session_timeout = {lease}; SET idle_in_transaction_session_timeout = {lease}"
        )

    def _release(self) -> None:
        self.link.run(f"SELECT pg_advisory_unlock({LOCK_CLASS}, {self._lock_number})")
        if not self.link.locked_tables:
            self.link.run("RESET idle_session_timeout; RESET idle_in_transaction_session_timeout")

    def _delete_range(self, parameters: Parameters, condition: str, size: int) -> None:
        # DELETE has no LIMIT. Counting first, in the same snapshot, bounds it instead.
        found = f"SELECT FROM {self.layout.name} AS t WHERE {condition} LIMIT {size + 1}"
        self._delete(
            parameters, f"WHERE {condition} AND (SELECT count(*) FROM ({found}) AS f) = {size}", size
        )

    def _delete_rows(self, parameters: Parameters, condition: str, rows: Sequence[Row]) -> None:
        given = self.layout.listed_versions(parameters, rows)
        selected = self.link.residual(condition)
        self._delete(parameters, f"USING {given} WHERE {self.layout.same_version} AND {selected}", len(rows))

    def _delete(self, parameters: Parameters, rows: str, size: int) -> None:
        steps = [
            f"gone AS (DELETE FROM {self.layout.name} AS t {rows} AND (SELECT ours FROM held)"
            ' RETURNING t."Queue")',
            'tally AS (SELECT g."Queue", count(*) AS n FROM gone AS g GROUP BY 1)',
        ]
        if counter := self.table.spec.counter:
            # Nothing reads this step, so PostgreSQL runs it last.
            steps.append(
                f'counted AS (UPDATE {self.counters} AS s SET "{counter}" = greatest(0, s."{counter}" - d.n),'
                f' "LastActivityUtc" = {self.link.clock} FROM ({self._by_counter}) AS d'
                ' WHERE s."Queue" = d.name)'
            )
        self._commit(steps, parameters, size, self.mismatch())

    def _commit(self, steps: list[str], parameters: Parameters, size: int, otherwise: Mismatch) -> None:
        """Run the steps as one statement, which stands only if their `tally` adds up to `size`."""
        held = f"held AS (SELECT {self._lock_is_ours} AS ours)"
        # Plain SQL cannot raise an error. Dividing by zero does, and undoes the statement.
        exact = f"SELECT 1 / (coalesce(sum(n), 0) = {size})::integer FROM tally"
        sql = f"WITH {held}, {', '.join(steps)} SELECT CASE WHEN ours THEN ({exact}) END FROM held"
        try:
            done = self.link.run(sql, parameters)[0][0]
        except Mismatch:
            raise otherwise from None
        if not done:
            raise self.lock_lost()

    @property
    def _by_counter(self) -> str:
        name = self.counter_of('tally."Queue"')
        return f"SELECT {name} AS name, sum(n)::bigint AS n FROM tally GROUP BY 1"

    def _locked_keys(self, keys: Sequence[str]) -> set[str]:
        layout, parameters = self.layout, Parameters(self.link)
        source = self.link.by_key(layout.spec.name, layout.listed(parameters, keys))
        present = f"SELECT {layout.key} FROM {source} ON {layout.same_key}"
        found = self.link.run(
            f"{present} EXCEPT SELECT * FROM ({present} FOR UPDATE OF t SKIP LOCKED) AS free", parameters
        )
        return {key for (key,) in found}

    def _restore(self, rows: Sequence[WholeRow]) -> None:
        link, spec, parameters = self.link, self.table.spec, Parameters(self.link)
        if locate(link, [whole.row.key for whole in rows]):
            raise self.already_there()
        given = self.whole_rows(parameters, rows)
        columns = ", ".join(f'"{column.name}"' for column in spec.columns)
        nowhere = " AND ".join(f"NOT {place}" for place in holding(link).values())
        totals = ", ".join(
            "d.n" if name == spec.counter else "0" for name in ("SucceededTotal", "FailedTotal")
        )
        steps = [
            f"back AS (INSERT INTO {self.layout.name} ({columns}) SELECT k.* FROM {given}"
            f' WHERE (SELECT ours FROM held) AND {nowhere} RETURNING "Queue")',
            'tally AS (SELECT b."Queue", count(*) AS n FROM back AS b GROUP BY 1)',
            f"counted AS (INSERT INTO {self.counters} AS s"
            ' ("Queue", "SucceededTotal", "FailedTotal", "RetriedTotal", "LastActivityUtc")'
            f" SELECT d.name, {totals}, 0, {link.clock} FROM ({self._by_counter}) AS d"
            f' ON CONFLICT ("Queue") DO UPDATE SET "LastActivityUtc" = excluded."LastActivityUtc",'
            f' "{spec.counter}" = s."{spec.counter}" + excluded."{spec.counter}")',
        ]
        self._commit(steps, parameters, len(rows), self.already_there())
