"""Working on a run, by a django-q2 task or in the foreground, and wrapping it up at its end.

The task carries only a run's id, works for a short slice, and queues the next. It may be delivered twice,
late, or after the run has ended: the run's row holds the truth.
"""

import logging
import uuid
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from time import sleep

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError
from django.dispatch import Signal
from django.utils import timezone

from approvals.errors import Conflict
from retention.audit.checkpoints import write_checkpoint
from retention.audit.recording import serialized
from retention.clocks.services import safe_now
from retention.core.errors import ExpectedFailure
from retention.core.log_context import bound
from retention.exports.writing import write_manifest
from retention.installation.services import DeletionStopped, check_may_delete
from retention.runs import transitions
from retention.runs.engine.authority import check_not_stood_too_long, mandate_for
from retention.runs.engine.loop import run_slice
from retention.runs.engine.pacer import check_start_time, check_turn, check_window
from retention.runs.engine.recover import table_taken
from retention.runs.engine.restore import cursor_of
from retention.runs.errors import Cause, Exhausted, Halt, Superseded, Wait
from retention.runs.models import UNDONE, Pacing, Run, RunKind, RunState, Skip
from retention.runs.transitions import has_batch_in_flight
from retention.storage.errors import ExportError, StorageUnavailable
from retention.store.additions import known_references
from retention.store.connection import open_store
from retention.store.errors import Mismatch, StoreError, StoreUnavailable, TableBusy
from retention.store.interface import JobStore
from retention.store.tables import Table
from retention.worker import pulse

# Sent by a worker, with `run`, once a run has ended and its totals are final. It is sent again if a receiver
# raises or the worker dies, and after each later end of a run that was resumed.
run_stopped = Signal()

logger = logging.getLogger(__name__)

SLICE_SECONDS = 10.0
# With the back-off below, about two hours.
MOST_RETRIES = 30
_LONGEST_BACK_OFF_SECONDS = 300
# More than a restart or two would cost, and each takes a lease to notice.
MOST_DEATHS = 5
_STOPPED_SECONDS = 10
_FOREGROUND_SLICE_SECONDS = 1.0


def work(run_id: int, seconds: float = SLICE_SECONDS, *, requeue: bool = True) -> None:
    """Without `requeue`, the caller comes back for the next slice itself."""
    with bound(run=run_id):
        if (run := _claim(run_id)) is None:
            return
        before = (run.state, run.cause, run.handled)
        conclude = _attempt(run, seconds)
        with serialized():
            if ours := Run.objects.filter(pk=run_id, lease=run.lease).first():
                if ours.handled != run.handled:
                    ours.deaths = 0
                conclude(ours)
                _hand_over(ours, requeue=requeue)
        if ours and (ours.state, ours.cause, ours.handled) != before:
            totals = {"cause": ours.cause, "deleted": ours.deleted, "restored": ours.restored}
            logger.info("Run %s: %s", run_id, ours.state, extra={**totals, "skipped": ours.skips})
        wrap_up(run_id)


def _claim(run_id: int) -> Run | None:
    with serialized():
        if (run := Run.objects.due().filter(pk=run_id).first()) is None:
            return None
        if run.lease:  # its last worker never gave it back
            run.deaths += 1
            if run.deaths >= MOST_DEATHS:
                transitions.end(run, RunState.FAILED, Cause.KEEPS_DYING)
                return None
            if run.deaths > 1:  # in case it is the batch that kills them
                run.batch_size = max(1, (run.batch_size or settings.RETENTION_BATCH_SIZE) // 4)
        run.lease = uuid.uuid4().hex
        run.lease_until = timezone.now() + timedelta(seconds=settings.RETENTION_LEASE_SECONDS)
        run.save(update_fields=["lease", "lease_until", "deaths", "batch_size"])
    return run


def _attempt(run: Run, seconds: float) -> Callable[[Run], None]:
    """Work, and return what is then to be done to the run."""
    try:
        with pulse.watched():
            _take_turn(run, seconds)
    except Exhausted:
        return _finish
    except Superseded:
        return _resting(Wait(None, 0))
    except Wait as wait:
        return _resting(wait)
    except TableBusy as busy:
        return _resting(Wait(Cause.TABLE_BUSY, 2, busy.holder))
    except (DeletionStopped, StorageUnavailable) as stop:
        return _resting(Wait(Cause.STOPPED, _STOPPED_SECONDS, str(stop)))
    except (StoreUnavailable, Mismatch) as error:
        return _retrying(str(error))
    except Halt as halt:
        return _failing(halt)
    except Conflict as refusal:
        return _failing(Halt(Cause.DIFFERENT_STORE, str(refusal)))
    except (ExportError, StoreError) as error:
        return _failing(Halt(Cause.EXPORT if isinstance(error, ExportError) else Cause.STORE, str(error)))
    except (OperationalError, InterfaceError, InternalError):
        # The console database is away, or ended our idle session. A chore will bring the run back.
        raise
    except Exception as error:
        logger.exception("Run %s met an unexpected error", run.pk)
        return _failing(Halt(Cause.BUG, type(error).__name__))
    return _resting(Wait(None, 0))


def statement_time_limit() -> float:
    """A statement must give up before its worker is taken for dead."""
    return settings.RETENTION_LEASE_SECONDS * 0.75


def _take_turn(run: Run, seconds: float) -> None:
    """Opens the job store only for a run that could use it now."""
    if run.stopping_as:
        # Its last batch is still open. Settling that lets the stop take effect, and backs off in an outage.
        with open_store(time_limit=statement_time_limit()) as store, table_taken(store, Table(run.table)):
            raise Superseded
    _check_approval_lasts(run)
    mandate = mandate_for(run)
    check_start_time(run, timezone.now())
    check_window(run, Pacing.current())
    check_turn(run)
    check_may_delete(exporting=mandate.exporting or run.kind in (RunKind.RESTORE, RunKind.ERASURE))
    pulse.beat()
    connect = partial(open_store, time_limit=statement_time_limit())
    with connect() as store:
        run_slice(store, run, seconds, _ask_quickly, connect)


def _check_approval_lasts(run: Run) -> None:
    try:
        check_not_stood_too_long(run, timezone.now())
    except Halt as halt:
        # Unless it is only our clock that says so.
        try:
            with open_store(time_limit=statement_time_limit()) as store:
                check_not_stood_too_long(run, safe_now(store))
        except StoreError:
            raise halt from None


def _ask_quickly(count: Callable[[JobStore], int]) -> int | None:
    """On a connection of its own, since a count that runs out of time may cost its session."""
    try:
        with open_store(time_limit=min(5, statement_time_limit() / 4)) as store:
            return count(store)
    except StoreUnavailable:
        return None


def _finish(run: Run) -> None:
    if run.kind == RunKind.RESTORE and (damage := cursor_of(run).damaged):
        transitions.end(run, RunState.INCOMPLETE, Cause.DAMAGED_EXPORT, " ".join(list(damage.values())[:5]))
    elif problems := list(run.rewrites.exclude(problem="").values_list("problem", flat=True)[:5]):
        transitions.end(run, RunState.INCOMPLETE, Cause.FILES_LEFT, " ".join(problems))
    elif run.skipped[Skip.REFERENCED]:
        transitions.end(run, RunState.INCOMPLETE, Cause.REFERENCED, ", ".join(known_references(run.table)))
    elif any(run.skipped[reason] for reason in UNDONE):
        transitions.end(run, RunState.INCOMPLETE, Cause.LEFT_UNDONE)
    elif run.in_doubt:
        transitions.end(
            run, RunState.INCOMPLETE, Cause.IN_DOUBT, transitions.doubt_in_words(run, run.in_doubt)
        )
    else:
        transitions.end(run, RunState.SUCCEEDED)


def _resting(wait: Wait) -> Callable[[Run], None]:
    return lambda run: transitions.rest(run, wait.cause, wait.seconds, wait.detail)


def _failing(halt: Halt) -> Callable[[Run], None]:
    return lambda run: transitions.end(run, RunState.FAILED, halt.cause, halt.detail)


def _retrying(detail: str) -> Callable[[Run], None]:
    def retry(run: Run) -> None:
        logger.warning("Run %s met a transient error: %s", run.pk, detail)
        if run.retries >= MOST_RETRIES:
            transitions.end(run, RunState.FAILED, Cause.STORE, detail)
            return
        run.retries += 1
        transitions.rest(run, Cause.RETRY, min(2 ** (run.retries - 1), _LONGEST_BACK_OFF_SECONDS), detail)

    return retry


def _hand_over(run: Run, *, requeue: bool) -> None:
    """Wake whichever run should have the table next: purges before cleanups, and equals in turn."""
    goes_on = run.state == RunState.RUNNING and run.wake_at <= timezone.now()
    waiting = Run.objects.filter(
        table=run.table, state=RunState.WAITING, cause__in=(Cause.TABLE_BUSY, Cause.PURGE_FIRST), lease=""
    )
    if goes_on and run.kind != RunKind.CLEANUP:
        waiting = waiting.exclude(kind=RunKind.CLEANUP)
    rivals = [] if run.cause == Cause.TABLE_BUSY else list(waiting.exclude(pk=run.pk))
    if run.cause == Cause.PURGE_FIRST:
        rivals = [rival for rival in rivals if rival.kind != RunKind.CLEANUP]
    if rivals:
        transitions.nudge(min(rivals, key=lambda rival: (rival.kind == RunKind.CLEANUP, rival.waiting_since)))
        if goes_on:
            transitions.rest(run, Cause.TABLE_BUSY, 2)
    elif goes_on:
        transitions.nudge(run, queue_task=requeue)


def wrap_up(run_id: int) -> None:
    run = Run.objects.filter(pk=run_id, needs_wrapping_up=True).first()
    if run is None or run.is_active or has_batch_in_flight(run):
        return
    try:
        write_manifest(run.pk)
        run_stopped.send(sender=Run, run=run)
        if run.is_frozen_ahead or (run.table == Table.DLQ and run.perhaps_deleted):
            write_checkpoint()
    except ExpectedFailure as failure:
        logger.warning("Run %s will be wrapped up later: %s", run.pk, failure)
        return
    with serialized():
        Run.objects.filter(pk=run.pk, entry_id=run.entry_id).update(needs_wrapping_up=False)


def drive(run_id: int) -> Iterator[Run]:
    """Yields the run after each short slice until it is no longer active. A worker may take a share."""
    while True:
        work(run_id, _FOREGROUND_SLICE_SECONDS, requeue=False)
        run = Run.objects.get(pk=run_id)
        yield run
        if not run.is_active:
            return
        if run.lease or run.wake_at > timezone.now():
            sleep(0.2)
