"""Finding work from the runs' own rows, whatever became of the tasks and the workers."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from retention.audit.recording import serialized
from retention.clocks.chores import correction
from retention.clocks.services import earliest_now
from retention.core.times import bring_back, not_within
from retention.runs import pruning, scheduling, transitions
from retention.runs.engine.authority import check_not_stood_too_long
from retention.runs.engine.recover import table_taken
from retention.runs.errors import Cause, Halt
from retention.runs.models import (
    RESUMABLE_STATES,
    UNFINISHED_STATES,
    Batch,
    BatchState,
    Run,
    RunKind,
    RunState,
    is_leased,
)
from retention.runs.tasks import statement_time_limit, wrap_up
from retention.store import additions
from retention.store.connection import open_store
from retention.store.errors import StoreError, TableBusy
from retention.store.tables import Table
from retention.worker.chores import chore

logger = logging.getLogger(__name__)

# A wake-up call that has led to nothing for this long is taken for lost.
_LOST_AFTER = timedelta(seconds=10)
OVERDUE_AFTER = timedelta(hours=1)
_PLANNED = (Cause.WINDOW, Cause.NOT_BEFORE)  # waits that somebody chose


def wake_due_runs() -> None:
    due = Run.objects.due().filter(Q(nudged_at=None) | not_within("nudged_at", _LOST_AFTER) | ~Q(lease=""))
    if due.exists():
        with serialized():
            for run in sorted(due, key=lambda run: (run.kind == RunKind.CLEANUP, run.pk)):
                transitions.nudge(run)


def settle_open_intents() -> None:
    """Of runs that no worker is on, whatever their state."""
    orphans = Batch.objects.filter(state=BatchState.OPEN).exclude(is_leased("run__"))
    for table, batch in {batch.run.table: batch for batch in orphans.select_related("run")}.items():
        try:
            with open_store(time_limit=statement_time_limit()) as store, table_taken(store, Table(table)):
                pass
        except TableBusy as busy:
            if timezone.now() - batch.opened_at > _stuck_after():
                _report_foreign_lock(batch.run, busy.holder, f"batch:{batch.pk}")
        except (StoreError, Conflict) as error:
            logger.warning("Batch %s cannot be settled yet: %s", batch.pk, error)


def fail_purges_paused_too_long() -> None:
    paused = Run.objects.filter(kind=RunKind.PURGE, state=RunState.PAUSED)
    if not paused.exists():
        return
    with serialized():
        for run in paused:
            try:
                check_not_stood_too_long(run, earliest_now())
            except Halt as halt:
                transitions.end(run, RunState.FAILED, halt.cause)


def report_stuck_runs() -> None:
    now = timezone.now()
    for run in Run.objects.filter(state=RunState.WAITING, waiting_since__lte=now - _stuck_after()):
        occasion = f"{run.pk}:{run.waiting_since:%Y%m%d%H%M%S}"
        others = Run.objects.filter(
            table=run.table, state=RunState.RUNNING, attended_at__gt=now - _stuck_after()
        )
        if run.cause == Cause.TABLE_BUSY and not others.exists():
            _report_foreign_lock(run, run.cause_detail, occasion)
        elif run.cause not in _PLANNED and run.waiting_since and now - run.waiting_since > OVERDUE_AFTER:
            title = _("%(run)s is overdue") % {"run": run}
            transitions.tell_operators(
                run, "run.overdue", title, transitions.why(run), once=f"run.waits:{occasion}"
            )


def _stuck_after() -> timedelta:
    """Our own silent workers are killed after one lease, so a lock that outlasts three is not theirs."""
    return timedelta(seconds=3 * settings.RETENTION_LEASE_SECONDS)


def _report_foreign_lock(run: Run, holder: str, occasion: str) -> None:
    title = _("Another session holds the lock on the table %(table)s") % {"table": Table(run.table).label}
    body = _("No run can use this table until that session ends: %(session)s") % {"session": holder or "?"}
    transitions.tell_operators(run, "run.lock_held", title, body, once=f"run.lock_held:{occasion}")


chore(every=timedelta(seconds=2))(wake_due_runs)
chore(every=timedelta(seconds=5))(settle_open_intents)
chore(every=timedelta(seconds=10))(scheduling.start_due_cleanups)
chore(every=timedelta(minutes=1))(fail_purges_paused_too_long)
chore(every=timedelta(minutes=1))(report_stuck_runs)
chore(every=timedelta(minutes=2))(additions.observe_all)
chore(every=timedelta(hours=1))(pruning.prune)


@chore(every=timedelta(seconds=10))
def wrap_up_ended_runs() -> None:
    for run_id in Run.objects.filter(needs_wrapping_up=True).values_list("pk", flat=True):
        wrap_up(run_id)


@correction
def correct_unfinished_runs(now: datetime) -> None:
    """Or an approval would last as long as the clock was ahead."""
    unfinished = Run.objects.filter(state__in=(*UNFINISHED_STATES, *RESUMABLE_STATES))
    bring_back(unfinished, "attended_at", "waiting_since", "created_at", "started_at", to=now)
