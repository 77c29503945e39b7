"""Slow work gets a bounded share of the web server's threads, so that everything else always answers.

Each kind of slow work has a share of its own, or stalled downloads would close the DLQ page. A request keeps
a place from when it first asks until its answer is ready. The worker and commands are never limited.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.utils.translation import gettext_lazy as _

from retention.core.errors import ExpectedFailure

# Enough for a burst of pages on a healthy store to pass, and still a quick answer from a hung one.
WAIT_SECONDS = 2

_held: ContextVar["list[Share] | None"] = ContextVar("shares_held", default=None)


class Busy(ExpectedFailure):
    """Every place is taken. The work was not begun."""

    code = "busy"


class Share:
    def __init__(self, *, working: int, waiting: int, message: Any) -> None:
        self.working, self.waiting, self._message = working, waiting, message
        self._free = working
        self._line: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def take(self, *, wait: bool = True, error: type[Busy] = Busy) -> None:
        """Give this web request a place, unless it has one."""
        held = _held.get()
        if held is None or self in held:
            return
        if not self._enter(wait):
            raise error(str(self._message))
        held.append(self)

    def give_back(self) -> None:
        with self._lock:
            if self._line:
                self._line.popleft().set()  # handed on, so that no newcomer overtakes
            else:
                self._free += 1

    def _enter(self, wait: bool) -> bool:
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            if not wait or len(self._line) >= self.waiting:
                return False
            self._line.append(turn := threading.Event())
        turn.wait(WAIT_SECONDS)
        with self._lock:
            if not turn.is_set():
                self._line.remove(turn)
            return turn.is_set()


# A DLQ page loads up to three regions at once, so ten people can open it in the same instant.
STORE = Share(
    working=8,
    waiting=24,
    message=_("The job store is slow or has many readers just now. Try again in a few seconds."),
)
STORAGE = Share(
    working=3,
    waiting=3,
    message=_("The export storage is slow or has many readers just now. Try again in a few seconds."),
)
# Each has one export file in memory.
DOWNLOADS = Share(
    working=4, waiting=4, message=_("Too many downloads are in progress. Try again when one has ended.")
)
SIGN_ON = Share(
    working=4,
    waiting=4,
    message=_("The single sign-on provider is slow or busy just now. Try again in a few seconds."),
)
# These all wait for one check of the job store.
PROBES = Share(working=8, waiting=0, message="Many probes are waiting.")

MOST_THREADS = sum(share.working + share.waiting for share in (STORE, STORAGE, DOWNLOADS, SIGN_ON, PROBES))


@contextmanager
def limited() -> Iterator[list[Share]]:
    """Shares apply inside. The places left in the list are given back at the end."""
    held: list[Share] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
        for share in held:
            share.give_back()
