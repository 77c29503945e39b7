"""Whether the console can do its job: both databases and a worker answer."""

import logging

from django.db import Error

from retention.core.failures import ExpectedFailure
from retention.store.connection import open_store
from retention.worker.health import is_alive

logger = logging.getLogger(__name__)

_STORE_SECONDS = 3


def readiness() -> dict[str, bool]:
    try:
        console_database, worker = True, is_alive()
    except Error as error:
        logger.warning("The console database cannot be used: %s", str(error).strip().partition("\n")[0])
        console_database = worker = False
    return {"console_database": console_database, "job_store": _store_answers(), "worker": worker}


def _store_answers() -> bool:
    try:
        with open_store(time_limit=_STORE_SECONDS) as store:
            store.now()
    except ExpectedFailure as failure:
        logger.warning("The job store cannot be used: %s", failure)
        return False
    return True
