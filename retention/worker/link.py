"""The pipes between a cluster's processes and its supervisor.

They involve no database, file or shared lock, so they work when those are what has failed.
"""

import os
import select
import threading
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum


class Report(StrEnum):
    BUSY = "busy"  # this thread began a task or a chore
    IDLE = "idle"
    BEAT = "beat"
    UNWATCHED = "unwatched"
    HEARTBEAT = "heartbeat"  # a task went all the way through the cluster
    TICK = "tick"  # the chores' clock is turning
    TERMINATED = "terminated"  # this process was sent SIGTERM


@dataclass
class _Pipes:
    reports: int | None = None
    stop: int | None = None


_pipes = _Pipes()


def connect(*, reports: int, stop: int) -> None:
    _pipes.reports, _pipes.stop = reports, stop


def send(report: Report) -> None:
    if _pipes.reports is not None:
        # One short write to a pipe is never interleaved with another. A full pipe must not hold up work.
        with suppress(BlockingIOError, BrokenPipeError):
            os.write(_pipes.reports, f"{os.getpid()} {threading.get_ident()} {report}\n".encode())


def stop_requested(*, wait: float = 0) -> bool:
    """The supervisor asks by closing its end, which every process sees at once."""
    return _pipes.stop is not None and bool(select.select([_pipes.stop], [], [], wait)[0])
