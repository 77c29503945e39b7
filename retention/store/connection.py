"""Opening the job store.

It is not among Django's DATABASES, so nothing can migrate it, and nothing can reconnect behind our back.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from retention.core import shares
from retention.store.addresses import POSTGRES, SQLITE
from retention.store.configured import configured_database, configured_schema
from retention.store.errors import StoreUnavailable
from retention.store.interface import JobStore
from retention.store.sql.store import SqlStore
from retention.store.sqlite.catalog import SqliteCatalog
from retention.store.sqlite.link import SqliteLink
from retention.store.sqlite.writer import SqliteWriter


class StoreBusy(shares.Busy, StoreUnavailable):
    """As many web requests as may are reading the job store already."""


@contextmanager
def open_store(*, time_limit: float | None = None, wait: bool = True) -> Iterator[JobStore]:
    """A connection of its own. A statement that runs past `time_limit` seconds raises StoreTimeout.

    A web request needs a place among the store's readers. Without `wait` it does not stand in line for one.
    """
    shares.STORE.take(wait=wait, error=StoreBusy)
    store = connect(time_limit=time_limit)
    try:
        yield store
    finally:
        store.link.close()


def connect(*, time_limit: float | None = None, create_file: bool = False) -> SqlStore:
    """For this package alone. The caller closes the link."""
    database, schema = configured_database(with_driver=True), configured_schema()
    if database["ENGINE"] == SQLITE:
        file = SqliteLink(Path(database["NAME"]), schema, time_limit, create=create_file)
        return SqlStore(file, SqliteCatalog(file), SqliteWriter, "sqlite", database["NAME"])
    if database["ENGINE"] == POSTGRES:
        return _postgres(database, schema, time_limit)
    return _sql_server(database, schema, time_limit)


def _postgres(database: dict[str, Any], schema: str, time_limit: float | None) -> SqlStore:
    # The drivers are extras, so their dialects are imported only when asked for.
    from retention.store.postgres.catalog import PostgresCatalog
    from retention.store.postgres.link import PostgresLink
    from retention.store.postgres.writer import PostgresWriter

    link = PostgresLink(database, schema, time_limit)
    host = f"{database['HOST'].lower() or 'localhost'}:{database['PORT'] or 5432}"
    return SqlStore(link, PostgresCatalog(link), PostgresWriter, host, database["NAME"])


def _sql_server(database: dict[str, Any], schema: str, time_limit: float | None) -> SqlStore:
    from retention.store.tsql.catalog import TsqlCatalog
    from retention.store.tsql.link import TsqlLink
    from retention.store.tsql.writer import TsqlWriter

    link = TsqlLink(database, schema, time_limit)
    # The name that was asked for, not the server's own: a failover behind it is the same store.
    host = database["HOST"].lower().removesuffix(",1433")
    return SqlStore(link, TsqlCatalog(link), TsqlWriter, host, database["NAME"])
