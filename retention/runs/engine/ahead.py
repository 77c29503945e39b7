"""Preparing the next batch while the job store commits this one.

Only the job store's own call leaves the worker's thread. A batch that is prepared ahead has no intent, and is
checked like any other when its turn comes. Until then it can be dropped.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from time import monotonic
from typing import TypeAlias

from django.utils import translation

from retention.runs.engine.commit import Prepared, abandon_export
from retention.runs.engine.prepare import Preparer
from retention.runs.engine.restore import RestorePreparer
from retention.store.errors import RowsLocked, StoreError, StoreUnavailable
from retention.store.interface import JobStore
from retention.worker import pulse

OpenStore: TypeAlias = Callable[[], AbstractContextManager[JobStore]]


def timed(change: Callable[[], None]) -> float:
    began = monotonic()
    change()
    return monotonic() - began


class Ahead(ExitStack):
    def __init__(self, preparer: Preparer | RestorePreparer, store: JobStore, open_store: OpenStore) -> None:
        super().__init__()
        self._preparer, self._identity, self._open_store = preparer, store.identity(), open_store
        self._reader: JobStore | None = None
        self._can_read = True
        self._writing = self.enter_context(ThreadPoolExecutor(1, "write"))
        self._ready: Prepared | Exception | None = None
        self.callback(self.drop)

    @property
    def is_ready(self) -> bool:
        return self._ready is not None

    def during(self, current: Prepared, limit: int, change: Callable[[], None]) -> float:
        """Make the change, and return its seconds. Trouble with the next batch waits for that one's turn."""
        if not self._can_read:
            return timed(change)
        written = self._writing.submit(translation.override(translation.get_language())(timed), change)
        try:
            self._ready = self._preparer.prepare_after(current, limit, self._second_connection)
        except StoreError:
            self._can_read = False  # the first connection will meet it too, if it matters
        except Exception as error:
            self._ready = error
        try:
            return written.result()
        except Exception as error:
            if isinstance(error, StoreUnavailable) and not isinstance(error, RowsLocked):
                self._ready = None  # only the job store could show that its file is spare, so it is a stray
            self.drop()  # it follows rows that are still there
            raise

    def take(self, limit: int) -> Prepared | None:
        if isinstance(self._ready, Exception):
            raise self._ready
        if self._ready is not None and self._ready.size > limit:
            self.drop()
        ready, self._ready = self._ready, None
        return ready

    def drop(self) -> None:
        ready, self._ready = self._ready, None
        if ready is not None and not isinstance(ready, Exception):
            pulse.beat()
            abandon_export(ready)

    def _second_connection(self) -> JobStore:
        """Opened when first needed, so that a run of one batch never is."""
        if self._reader is None:
            reader = self.enter_context(self._open_store())
            if reader.identity() != self._identity:
                raise StoreError
            self._reader = reader
        return self._reader
