"""Whether the console can do its job: both databases and a worker answer."""

from django.db import Error

from retention.core.failures import ExpectedFailure
from retention.store.connection import open_store
from retention.worker.health import is_alive

_STORE_SECONDS = 3


def readiness() -> dict[str, bool]:
    try:
        console_database, worker = True, is_alive()
    except Error:
        console_database = worker = False
    return {"console_database": console_database, "job_store": _store_answers(), "worker": worker}


def _store_answers() -> bool:
    try:
        with open_store(time_limit=_STORE_SECONDS) as store:
            store.now()
    except ExpectedFailure:
        return False
    return True
