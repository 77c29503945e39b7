"""A deadline of our own on a driver's calls.

A driver's timeout asks the server to stop and then waits for its reply, which a mute server never sends.
So each connection lives on a thread of its own, and the caller stops waiting when its time is up.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

from django.utils import translation

from retention.store.sql import failures

# A thread that we gave up on ends when its driver does. Until then it keeps a socket, so past this many
# in one process no connection is opened.
MAX_ABANDONED = 32

T = TypeVar("T")

_abandoned: set[threading.Thread] = set()


class Overdue(Exception):
    """The call is still running."""


class DriverThread:
    def __init__(self) -> None:
        _abandoned.difference_update([thread for thread in list(_abandoned) if not thread.is_alive()])
        if len(_abandoned) >= MAX_ABANDONED:
            raise failures.still_mute()
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._latest: Future[Any] | None = None
        # A daemon, and so no executor, whose threads would keep the process from exiting.
        self._thread = threading.Thread(target=self._serve, name="job store", daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._latest is not None and not self._latest.done()

    def call(self, work: Callable[[], T], seconds: float) -> T:
        outcome = self._submit(work)
        if not wait([outcome], seconds).done:
            raise Overdue
        return outcome.result()

    def finish(self, last: Callable[[], None], seconds: float) -> None:
        """End the thread after one more call, which is waited for only if none is ahead of it."""
        was_busy = self.is_busy
        self._submit(last)
        self._calls.put(None)
        self._thread.join(0 if was_busy else seconds)
        if self._thread.is_alive():
            _abandoned.add(self._thread)

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        outcome = self._latest = Future[T]()
        in_our_language = translation.override(translation.get_language())
        self._calls.put((in_our_language(work), outcome))
        return outcome

    def _serve(self) -> None:
        for work, outcome in iter(self._calls.get, None):
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)
