"""The JobStore, put together from a dialect's session, catalog and writer."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.utils.translation import gettext as _

from retention.store import chokaq
from retention.store.errors import StoreError, StoreMisshapen, StoreReadOnly
from retention.store.filters import Selection, fold
from retention.store.interface import TableWriter
from retention.store.rows import Additions, Finding, Pressure, StoreIdentity, TableSize, from_stamp
from retention.store.sql import checks
from retention.store.sql.batches import BatchReads
from retention.store.sql.catalog import Catalog, additions
from retention.store.sql.session import Parameters, Session
from retention.store.sql.texts import TextReads
from retention.store.sql.writer import Writer
from retention.store.tables import Table


class SqlStore(TextReads, BatchReads):
    def __init__(
        self, session: Session, catalog: Catalog, writer: type[Writer], host: str, database: str
    ) -> None:
        self.session, self.catalog = session, catalog
        self._writer, self._host, self._database = writer, host, database

    def identity(self) -> StoreIdentity:
        session = self.session
        applied, table = session.stamp(f'm."{chokaq.APPLIED_AT}"'), session.table(chokaq.MIGRATIONS.name)
        found = session.run(
            f'SELECT {applied} FROM {table} AS m ORDER BY m."{chokaq.VERSION}" {session.limit(1)}'
        )
        if not found:
            raise StoreMisshapen(_("The job store's SchemaMigrations table is empty. Start the queue once."))
        return StoreIdentity(self._host, self._database, session.schema, found[0][0])

    def now(self) -> datetime:
        return from_stamp(self.session.run(f"SELECT {self.session.stamp(self.session.clock)}")[0][0])

    def check(self) -> list[Finding]:
        return checks.check(self.catalog, self.now)

    def additions(self, table: Table) -> Additions:
        return additions(self.catalog, table)

    def pressure(self, *, lag: bool = True, log: bool = True) -> Pressure:
        return Pressure(self._queue_lag() if lag else None, self.catalog.log_used_percent() if log else None)

    def queues(self) -> list[str]:
        name = self.session.text(f's."{chokaq.QUEUE}"')
        found = self.session.read(
            f"SELECT {name} FROM {self.session.table(chokaq.COUNTERS.name)} AS s", Parameters(self.session)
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
                self.session.close()

    def _queue_lag(self) -> float | None:
        session = self.session
        due = f'COALESCE(h."{chokaq.SCHEDULED_AT}", h."{chokaq.CREATED_AT}")'
        sql = (
            f"SELECT {session.stamp(f'MIN({due})')}, {session.stamp(session.clock)}"
            f' FROM {session.table(chokaq.HOT.name)} AS h WHERE h."{chokaq.STATUS}" = {chokaq.PENDING}'
        )
        try:
            oldest, now = session.read(sql, Parameters(session))[0]
        except (StoreReadOnly, StoreMisshapen):
            return None
        return max(0.0, (from_stamp(now) - from_stamp(oldest)).total_seconds()) if oldest else 0.0
