from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

# The limit also applies to pages and commands, which a very short lease should not cut off.
_LEAST_SECONDS = 30


def limit_idle_transactions(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """A machine that freezes or drops off the network must not keep the console's lock from the others."""
    if connection.vendor == "postgresql":
        seconds = max(settings.RETENTION_LEASE_SECONDS, _LEAST_SECONDS)
        connection.connection.execute(f"SET idle_in_transaction_session_timeout = '{seconds:d}s'")


class WorkerConfig(AppConfig):
    name = "retention.worker"

    def ready(self) -> None:
        connection_created.connect(limit_idle_transactions)
