"""Opening the job store that the settings name, and examining it for `check_store` and the first-run page.

It is not among Django's DATABASES, so nothing can migrate it, and nothing can reconnect behind our back.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from retention.core import shares
from retention.store.addresses import check_schema, parse_address
from retention.store.connection_strings import BadAddress
from retention.store.drivers import dialect_of, require_driver
from retention.store.errors import (
    StoreError,
    StoreMisshapen,
    StoreNotConfigured,
    StoreReadOnly,
    StoreUnavailable,
)
from retention.store.interface import JobStore
from retention.store.rows import Finding, Level, StoreIdentity
from retention.store.sql.store import SqlStore

# Every check reads a catalog or a table of three rows.
CHECK_SECONDS = 10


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
        store.session.close()


def connect(*, time_limit: float | None = None, create_file: bool = False) -> SqlStore:
    """For this package alone. The caller closes the session."""
    database, schema = configured_database(with_driver=True), configured_schema()
    return dialect_of(database).connect(database, schema, time_limit, create_file)


def configured_database(*, with_driver: bool = False) -> dict[str, Any]:
    if not settings.RETENTION_STORE_URL:
        raise StoreNotConfigured(
            _(
                "RETENTION_STORE_URL is not set."
                " Set it to the connection string in the queue's appsettings.json."
            )
        )
    try:
        database = parse_address(settings.RETENTION_STORE_URL)
        if with_driver:
            require_driver(database)
    except BadAddress as error:
        raise StoreNotConfigured(f"RETENTION_STORE_URL: {error}") from None
    return database


def configured_schema() -> str:
    try:
        return check_schema(settings.RETENTION_STORE_SCHEMA)
    except BadAddress as error:
        raise StoreNotConfigured(f"RETENTION_STORE_SCHEMA: {error}") from None


@dataclass(frozen=True)
class Fitness:
    findings: list[Finding]
    identity: StoreIdentity | None = None  # unknown while the store or its tables cannot be read

    @property
    def level(self) -> Level:
        """That of the worst finding. The console works with warnings, and not with an error."""
        return max((finding.level for finding in self.findings), key=list(Level).index)


def examine_store() -> Fitness:
    """Changes nothing, and raises no StoreError: a store that cannot be opened is a finding too."""
    try:
        with open_store(time_limit=CHECK_SECONDS) as store:
            findings = [Finding("connection", Level.OK, _("The job store answers.")), *store.check()]
            try:
                return Fitness(findings, store.identity())
            except (StoreMisshapen, StoreReadOnly):
                if Fitness(findings).level is not Level.ERROR:
                    raise
                return Fitness(findings)
    except StoreUnavailable as error:
        fix = _("Check that the server is up, and the address, login and encryption in RETENTION_STORE_URL.")
        return Fitness([Finding("connection", Level.ERROR, str(error), fix)])
    except StoreError as error:
        return Fitness([Finding("connection", Level.ERROR, str(error))])
