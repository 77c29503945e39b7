"""The JobStore, put together from a dialect's link, catalog and writer."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.utils.translation import gettext as _

from retention.store.errors import StoreError, StoreMisshapen, StoreReadOnly
from retention.store.filters import Selection, fold
from retention.store.interface import TableWriter
from retention.store.rows import Additions, Finding, Pressure, StoreIdentity, TableSize, from_stamp
from retention.store.sql import checks
from retention.store.sql.catalog import Catalog, additions
from retention.store.sql.reads import KeyReads, SelectionReads, VersionReads
from retention.store.sql.session import Parameters, Session
from retention.store.sql.writer import Writer
from retention.store.tables import Table


class SqlStore(SelectionReads, KeyReads, VersionReads):
    def __init__(
        self, link: Session, catalog: Catalog, writer: type[Writer], host: str, database: str
    ) -> None:
        self.link, self.catalog = link, catalog
        self._writer, self._host, self._database = writer, host, database

    def identity(self) -> StoreIdentity:
        link = self.link
        applied, table = link.stamp('m."AppliedAtUtc"'), link.table("SchemaMigrations")
        found = link.run(f'SELECT {applied} FROM {table} AS m ORDER BY m."Version" {link.limit(1)}')
        if not found:
            raise StoreMisshapen(_("The job store's SchemaMigrations table is empty. Start the queue once."))
        return StoreIdentity(self._host, self._database, link.schema, found[0][0])

    def now(self) -> datetime:
        return from_stamp(self.link.run(f"SELECT {self.link.stamp(self.link.clock)}")[0][0])

    def check(self) -> list[Finding]:
        return checks.check(self.catalog, self.now)

    def additions(self, table: Table) -> Additions:
        return additions(self.catalog, table)

    def pressure(self, *, lag: bool = True, log: bool = True) -> Pressure:
        return Pressure(self._queue_lag() if lag else None, self.catalog.log_used_percent() if log else None)

    def queues(self) -> list[str]:
        name = self.link.text('s."Queue"')
        found = self.link.read(
            f"SELECT {name} FROM {self.link.table('StatsSummary')} AS s", Parameters(self.link)
        )
        return sorted({fold(name): name for (name,) in sorted(found)}.values(), key=fold)

    def table_size(self, table: Table) -> TableSize:
        known = self.catalog.statistics(table.spec.name)
        if known and known.rows > 0:
            return known
        return TableSize(self.count(Selection(table)), known.bytes if known else None)

    @contextmanager
    def lock(self, table: Table, *, lease_seconds: int) -> Iterator[TableWriter]:
        writer = self._writer(self.catalog, table)
        writer.acquire(lease_seconds)
        try:
            yield writer
        finally:
            try:
                writer.release()
            except StoreError:
                # Ending the session is the other way to let go.
                self.link.close()

    def _queue_lag(self) -> float | None:
        link = self.link
        due = 'COALESCE(h."ScheduledAtUtc", h."CreatedAtUtc")'
        sql = (
            f"SELECT {link.stamp(f'MIN({due})')}, {link.stamp(link.clock)}"
            f' FROM {link.table("JobsHot")} AS h WHERE h."Status" = 0'
        )
        try:
            oldest, now = link.read(sql, Parameters(link))[0]
        except (StoreReadOnly, StoreMisshapen):
            return None
        return max(0.0, (from_stamp(now) - from_stamp(oldest)).total_seconds()) if oldest else 0.0
