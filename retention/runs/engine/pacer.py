"""Keeping a run gentle: the size of its batches, its rests, and when it must wait."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from time import monotonic, sleep

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from retention.runs.errors import Cause, Wait, over_limit
from retention.runs.models import ACTIVE_STATES, Pacing, Run, RunKind, RunState, is_leased
from retention.runs.pacing import next_opening
from retention.runs.terms import not_before_in
from retention.store.interface import JobStore
from retention.worker import pulse
from retention.worker.pulse import HasTime

# The queue's workers may be waiting on a batch's locks, so one that takes longer than this is halved.
SLOW_BATCH_SECONDS = 0.5
_SECONDS_BETWEEN_PRESSURE_CHECKS = 2
_PRESSURE_WAIT_SECONDS = 10
# Short enough that a waiting run's heartbeat stays fresh.
_LONGEST_WAIT_SECONDS = 300


class Pacer:
    def __init__(self, store: JobStore, size: int | None) -> None:
        self._store = store
        self.size = size or settings.RETENTION_BATCH_SIZE
        self._pressure_due = 0.0
        self._longest_write = SLOW_BATCH_SECONDS  # that the next batch is likely to take

    def limit(self, pacing: Pacing) -> int:
        self.size = min(
            filter(
                None, (self.size, settings.RETENTION_BATCH_SIZE, pacing.batch_size, pacing.rows_per_second)
            )
        )
        return self.size

    def shrink(self) -> None:
        self.size = max(1, self.size // 2)

    def after_batch(self, pacing: Pacing, *, rows: int, writing: float, in_all: float) -> float:
        """Adapt the size to how long the write took, and return the seconds to rest."""
        self._longest_write = 2 * writing
        if writing > SLOW_BATCH_SECONDS:
            self.shrink()
        elif writing < SLOW_BATCH_SECONDS / 2:
            self.size += max(1, self.size // 4)
        self.limit(pacing)
        for_the_cap = rows / pacing.rows_per_second - in_all if pacing.rows_per_second else 0
        return max(_rest_after(writing, pacing), for_the_cap)

    def may_rest_over(self, seconds: float, pacing: Pacing) -> bool:
        return bool(pacing.rows_per_second) or _rest_after(self._longest_write, pacing) > seconds

    def check_pressure(self, pacing: Pacing) -> None:
        """A signal that cannot be read holds nothing up; the pacing page shows it as unavailable."""
        most_lag, most_log = pacing.max_queue_lag_seconds, pacing.max_log_used_percent
        if not (most_lag or most_log) or monotonic() < self._pressure_due:
            return
        lag, log_used = self._store.pressure(lag=bool(most_lag), log=bool(most_log))
        self._pressure_due = monotonic() + _SECONDS_BETWEEN_PRESSURE_CHECKS
        if most_lag and lag is not None and lag > most_lag:
            raise Wait(Cause.QUEUE_LATE, _PRESSURE_WAIT_SECONDS, over_limit(lag, most_lag))
        if most_log and log_used is not None and log_used > most_log:
            raise Wait(Cause.LOG_FULL, _PRESSURE_WAIT_SECONDS, over_limit(log_used, most_log))


def _rest_after(seconds: float, pacing: Pacing) -> float:
    return seconds * (1 / min(settings.RETENTION_DUTY_CYCLE, pacing.duty_cycle or 1) - 1)


def paced_reads(store: JobStore, has_time: HasTime) -> Iterator[None]:
    """Yields once for each step of a long read, and rests between them as a run would.

    Raises Wait while the queue is under pressure. Windows and the cap on rows are for writes alone.
    """
    pacing, pacer = Pacing.current(), Pacer(store, None)
    while has_time():
        pacer.check_pressure(pacing)
        started = monotonic()
        yield
        rested_at = monotonic() + _rest_after(monotonic() - started, pacing)
        while (left := rested_at - monotonic()) > 0 and not pulse.stopping():
            pulse.beat()
            sleep(min(left, 1))


def check_start_time(run: Run, now: datetime) -> None:
    """By the request, whose digest binds the time, and not by the run's copy of its terms."""
    if run.request and (start := not_before_in(run.request.terms)) and now < start:
        raise Wait(Cause.NOT_BEFORE, min((start - now).total_seconds(), _LONGEST_WAIT_SECONDS))


def check_window(run: Run, pacing: Pacing) -> None:
    if run.ignore_window or not pacing.windows:
        return
    now = timezone.now()
    if opening := next_opening(pacing.windows, pacing.time_zone, now):
        raise Wait(Cause.WINDOW, min((opening - now).total_seconds(), _LONGEST_WAIT_SECONDS))


def check_turn(run: Run) -> None:
    """A cleanup gives way to a purge or a restore that could use the table now."""
    if run.kind != RunKind.CLEANUP:
        return
    others = Run.objects.filter(table=run.table, state__in=ACTIVE_STATES).exclude(kind=RunKind.CLEANUP)
    now = timezone.now()
    # One that no worker has come for in a whole lease would hold up the `cleanup` command for ever.
    heeded = is_leased() | Q(wake_at__gt=now - timedelta(seconds=settings.RETENTION_LEASE_SECONDS))
    for state, cause, wake_at in others.filter(heeded).values_list("state", "cause", "wake_at"):
        if cause == Cause.TABLE_BUSY or (state != RunState.WAITING and wake_at <= now):
            raise Wait(Cause.PURGE_FIRST, 5)
