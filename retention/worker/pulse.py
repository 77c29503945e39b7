"""How long work shows that it is alive, and learns that it should stop. Outside a worker it does nothing."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from retention.worker import link
from retention.worker.link import Report

# Well under the shortest lease, and rare enough that beating costs nothing.
_SECONDS_BETWEEN_REPORTS = 0.2

HasTime: TypeAlias = Callable[[], bool]

_TURN_SECONDS = 15


class _Watch(threading.local):
    depth = 0
    reported_at = 0.0


_watch = _Watch()


def beat() -> None:
    """Called between batches. Cheap."""
    now = time.monotonic()
    if _watch.depth and now - _watch.reported_at >= _SECONDS_BETWEEN_REPORTS:
        _watch.reported_at = now
        link.send(Report.BEAT)


def stopping() -> bool:
    """True once this worker has been asked to shut down."""
    return link.stop_requested()


@contextmanager
def watched() -> Iterator[None]:
    """Have this process killed, and so lose its job-store session, if it goes a lease without a `beat`."""
    _watch.depth += 1
    link.send(Report.BEAT)
    try:
        yield
    finally:
        _watch.depth -= 1
        if not _watch.depth:
            link.send(Report.UNWATCHED)


def one_turn() -> HasTime:
    ends_at = time.monotonic() + _TURN_SECONDS

    def has_time() -> bool:
        beat()
        return time.monotonic() < ends_at and not stopping()

    return has_time


def unhurried() -> bool:
    return True
