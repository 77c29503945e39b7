"""Whether the console can do its job: both databases and a worker answer."""

import logging
import threading
import time

from django.db import Error

from retention.core import shares
from retention.core.errors import ExpectedFailure
from retention.store.connection import open_store
from retention.worker.health import is_alive

logger = logging.getLogger(__name__)

_STORE_SECONDS = 3


class _StoreCheck:
    """All probes share one check, on a thread of its own, so that none waits longer than the limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._due = 0.0
        self._answered = False

    def answers(self) -> bool:
        with self._lock:
            if not (self._thread and self._thread.is_alive()):
                self._due = time.monotonic() + _STORE_SECONDS
                self._thread = threading.Thread(target=self._check, daemon=True)
                self._thread.start()
            thread, due = self._thread, self._due
        with shares.limited():
            try:
                shares.PROBES.take()
            except shares.Busy:
                return self._answered  # by the check before this one
            thread.join(due - time.monotonic())
        if thread.is_alive():
            self._answered = False
        return self._answered

    def _check(self) -> None:
        answered = False
        try:
            with open_store(time_limit=_STORE_SECONDS) as store:
                store.now()
            answered = True
        except ExpectedFailure as failure:
            logger.warning("The job store cannot be used: %s", failure)
        finally:
            self._answered = answered


_store = _StoreCheck()


def readiness() -> dict[str, bool]:
    try:
        console_database, worker = True, is_alive()
    except Error as error:
        logger.warning("The console database cannot be used: %s", str(error).strip().partition("\n")[0])
        console_database = worker = False
    return {"console_database": console_database, "job_store": _store.answers(), "worker": worker}
