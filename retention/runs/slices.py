"""The django-q2 task. It carries only a run's id, works for a short slice, and queues the next.

It may be delivered twice, late, or after the run has ended: the run's row holds the truth.
"""

import logging
import uuid
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError
from django.utils import timezone

from retention.audit.recording import serialized
from retention.core.errors import Conflict
from retention.core.log_context import bound
from retention.exports.errors import ExportError, StorageUnavailable
from retention.installation.services import DeletionStopped
from retention.policies.additions import known_references
from retention.runs import lifecycle
from retention.runs.batch_loop import run_batches
from retention.runs.causes import Cause, Exhausted, Halt, Superseded, Wait
from retention.runs.models import UNDONE, Run, RunKind, RunState, Skip
from retention.runs.restoring import damaged_files
from retention.runs.wrapping_up import wrap_up
from retention.store.errors import Mismatch, StoreError, StoreUnavailable, TableBusy
from retention.worker import pulse

logger = logging.getLogger(__name__)

SLICE_SECONDS = 10.0
# With the back-off below, about two hours.
MOST_RETRIES = 30
_LONGEST_BACK_OFF_SECONDS = 300
# More than a restart or two would cost, and each takes a lease to notice.
MOST_DEATHS = 5
_STOPPED_SECONDS = 10


def work(run_id: int, seconds: float = SLICE_SECONDS, *, requeue: bool = True) -> None:
    """Without `requeue`, the caller comes back for the next slice itself."""
    with bound(run=run_id):
        if (run := _claim(run_id)) is None:
            return
        before = (run.state, run.cause, run.handled)
        conclude = _attempt(run, seconds)
        with serialized():
            if ours := Run.objects.filter(pk=run_id, lease=run.lease).first():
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
                lifecycle.end(run, RunState.FAILED, Cause.KEEPS_DYING)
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
            run_batches(run, seconds)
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
        # The console database is away, or ended our idle session. The sweeper will bring the run back.
        raise
    except Exception as error:
        logger.exception("Run %s met an unexpected error", run.pk)
        return _failing(Halt(Cause.BUG, type(error).__name__))
    return _resting(Wait(None, 0))


def _finish(run: Run) -> None:
    if run.kind == RunKind.RESTORE and (damage := damaged_files(run)):
        lifecycle.end(run, RunState.INCOMPLETE, Cause.DAMAGED_EXPORT, " ".join(list(damage.values())[:5]))
    elif run.skipped[Skip.REFERENCED]:
        lifecycle.end(run, RunState.INCOMPLETE, Cause.REFERENCED, ", ".join(known_references(run.table)))
    elif any(run.skipped[reason] for reason in UNDONE):
        lifecycle.end(run, RunState.INCOMPLETE, Cause.LEFT_UNDONE)
    elif run.in_doubt:
        lifecycle.end(run, RunState.INCOMPLETE, Cause.IN_DOUBT, lifecycle.doubt_in_words(run, run.in_doubt))
    else:
        lifecycle.end(run, RunState.SUCCEEDED)


def _resting(wait: Wait) -> Callable[[Run], None]:
    return lambda run: lifecycle.rest(run, wait.cause, wait.seconds, wait.detail)


def _failing(halt: Halt) -> Callable[[Run], None]:
    return lambda run: lifecycle.end(run, RunState.FAILED, halt.cause, halt.detail)


def _retrying(detail: str) -> Callable[[Run], None]:
    def retry(run: Run) -> None:
        logger.warning("Run %s met a transient error: %s", run.pk, detail)
        if run.retries >= MOST_RETRIES:
            lifecycle.end(run, RunState.FAILED, Cause.STORE, detail)
            return
        run.retries += 1
        lifecycle.rest(run, Cause.RETRY, min(2 ** (run.retries - 1), _LONGEST_BACK_OFF_SECONDS), detail)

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
        lifecycle.nudge(min(rivals, key=lambda rival: (rival.kind == RunKind.CLEANUP, rival.waiting_since)))
        if goes_on:
            lifecycle.rest(run, Cause.TABLE_BUSY, 2)
    elif goes_on:
        lifecycle.nudge(run, queue_task=requeue)
