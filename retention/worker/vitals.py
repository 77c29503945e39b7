"""What a cluster's reports say about its health. Times are seconds on the supervisor's monotonic clock."""

from dataclasses import dataclass, field

from retention.worker.health import HEARTBEAT_SECONDS
from retention.worker.link import Report

Thread = tuple[int, int]  # process id, thread id

# Importing everything on a loaded machine can take this long.
_START_SECONDS = 120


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
