"""Keeps one django-q2 cluster running: replaces it when it dies or falls silent."""

import logging
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from django import db
from django.conf import settings

from retention.worker.health import HEARTBEAT_SECONDS, cluster_name
from retention.worker.link import Report
from retention.worker.models import Heartbeat

Thread = tuple[int, int]  # process id, thread id

# Importing everything on a loaded machine can take this long.
_START_SECONDS = 120

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2
# For a batch in flight. The deployment files give the whole process 40 seconds.
_GRACE_SECONDS = 20
# A chore that is cut short runs again at its next turn.
_CHORE_SECONDS = 3
# Once nothing is at work, a cluster that still has not stopped is wedged.
_LINGER_SECONDS = 2
_LONGEST_RESTART_PAUSE = 30


@dataclass
class Vitals:
    head: int  # the cluster's first process, which runs the chores
    workers: int
    lease: float
    task_limit: float
    started: float
    terminated: bool = False
    heard: dict[Report, float] = field(default_factory=dict)
    busy: dict[Thread, float] = field(default_factory=dict)
    watched: dict[Thread, float] = field(default_factory=dict)

    def hear(self, thread: Thread, report: Report, now: float) -> None:
        match report:
            case Report.BUSY:
                self.busy[thread] = now
            case Report.BEAT:
                self.watched[thread] = self.busy[thread] = now
            case Report.UNWATCHED:
                self.watched.pop(thread, None)
            case Report.IDLE:
                self.busy.pop(thread, None)
                self.watched.pop(thread, None)
            case Report.TERMINATED:
                self.terminated = True
            case _:
                self.heard[report] = now
        # With every worker at work, a heartbeat has to wait its turn.
        if sum(process != self.head for process, _ in self.busy) >= self.workers:
            self.heard[Report.HEARTBEAT] = now

    def forget(self, process: int) -> None:
        for threads in (self.busy, self.watched):
            for thread in [thread for thread in threads if thread[0] == process]:
                del threads[thread]

    def excuse(self, now: float) -> None:
        """The supervisor itself stood still, so silence in that time proves nothing."""
        self.started = now
        self.heard = dict.fromkeys(self.heard, now)
        self.busy = dict.fromkeys(self.busy, now)
        self.watched = dict.fromkeys(self.watched, now)

    def busy_processes(self) -> set[int]:
        return {process for process, _ in self.busy}

    def has_batch_in_flight(self) -> bool:
        return bool(self.watched or self.busy_processes() - {self.head})

    def frozen_processes(self, now: float) -> set[int]:
        silent = {process for (process, _), at in self.watched.items() if now - at > self.lease}
        return silent | {process for (process, _), at in self.busy.items() if now - at > self.task_limit}

    def is_silent(self, now: float) -> bool:
        limit = min(max(self.lease, 3 * HEARTBEAT_SECONDS), 30)
        if Report.TICK not in self.heard:
            return now - self.started > _START_SECONDS
        # A first heartbeat is awaited from the first tick.
        heartbeat = self.heard.setdefault(Report.HEARTBEAT, now)
        return now - min(heartbeat, self.heard[Report.TICK]) > limit


class SupervisedCluster:
    """A cluster in a process group of its own, so that one signal reaches all of it and nothing else."""

    def __init__(self) -> None:
        self._reports, reports = os.pipe()
        stop, self._stop = os.pipe()
        lifeline, self._lifeline = os.pipe()
        theirs = (reports, stop, lifeline)
        os.set_blocking(reports, False)
        self._head = subprocess.Popen(
            [sys.executable, "-P", "-m", "retention.worker.cluster", *map(str, theirs)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            pass_fds=theirs,
            start_new_session=True,
        )
        for descriptor in theirs:
            os.close(descriptor)
        self._unread = b""
        self._looked_at = time.monotonic()
        self._vitals = Vitals(
            head=self._head.pid,
            workers=settings.Q_CLUSTER["workers"],
            lease=settings.RETENTION_LEASE_SECONDS,
            task_limit=settings.Q_CLUSTER["timeout"] + 60,
            started=self._looked_at,
        )

    def look(self) -> None:
        """Take in reports for a moment, then kill whatever is frozen."""
        time.sleep(_LOOK_SECONDS)
        now = time.monotonic()
        if now - self._looked_at > max(self._vitals.lease / 2, 2):
            self._vitals.excuse(now)
        self._looked_at = now
        if select.select([self._reports], [], [], 0)[0]:
            *lines, self._unread = (self._unread + os.read(self._reports, 1 << 16)).split(b"\n")
            for process, thread, report in map(bytes.split, lines):
                self._vitals.hear((int(process), int(thread)), Report(report.decode()), now)
        for pid in self._vitals.busy_processes():
            if not self._is_member(pid):
                self._vitals.forget(pid)
        for pid in self._vitals.frozen_processes(now):
            logger.error("Killing worker process %d, which has been silent for too long.", pid)
            self._vitals.forget(pid)
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def trouble(self) -> str:
        if self._head.poll() is not None:
            return f"exited with status {self._head.returncode}"
        if self._vitals.terminated:
            return "was sent SIGTERM"
        return "has stopped running tasks" if self._vitals.is_silent(time.monotonic()) else ""

    def stop(self) -> None:
        os.close(self._stop)
        asked = last_busy = time.monotonic()
        while (now := time.monotonic()) - asked < _GRACE_SECONDS:
            self.look()
            if self._vitals.has_batch_in_flight() or (self._vitals.busy and now - asked < _CHORE_SECONDS):
                last_busy = now
            elif self._head.poll() is not None or now - last_busy > _LINGER_SECONDS:
                break
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._head.pid, signal.SIGKILL)
        self._head.wait()
        os.close(self._lifeline)
        os.close(self._reports)
        with suppress(db.Error):
            Heartbeat.objects.filter(cluster=cluster_name(self._head.pid)).update(stopped=True)
        db.connections.close_all()

    def _is_member(self, pid: int) -> bool:
        try:
            return os.getpgid(pid) == self._head.pid
        except ProcessLookupError:
            return False


def supervise(*, until: Callable[[], bool]) -> None:
    pause = 0.5
    while not until():
        cluster, started = SupervisedCluster(), time.monotonic()
        logger.info("The worker is starting.")
        try:
            while not until():
                cluster.look()
                if (trouble := cluster.trouble()) and not until():
                    logger.error("The worker %s. Replacing it.", trouble)
                    break
        finally:
            cluster.stop()
        # One that dies as it starts is not restarted in a tight loop.
        short_lived = time.monotonic() - started < 15
        pause = min(pause * 2, _LONGEST_RESTART_PAUSE) if short_lived else 0.5
        resume = time.monotonic() + pause
        while time.monotonic() < resume and not until():
            time.sleep(_LOOK_SECONDS)
    logger.info("The worker has stopped.")
