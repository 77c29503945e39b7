"""A run's changes of state. Nothing else writes one.

Callers hold the console's lock, and pass a run that they read under it.
"""

from datetime import timedelta
from math import ceil
from typing import Any

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils import timezone
from django.utils.translation import gettext as _

from retention.accounts.models import Role
from retention.accounts.roles import holders
from retention.audit.actions import END_ACTIONS, Action
from retention.audit.models import Outcome
from retention.audit.recording import record
from retention.clocks.services import stamp_now
from retention.core.actors import WORKER
from retention.exports.models import Export
from retention.exports.removal import kept_until
from retention.notifications.outbox import notify
from retention.requests.host import waivers_of
from retention.runs import frozen
from retention.runs.errors import Cause, detail_in_words
from retention.runs.models import (
    ACTIVE_STATES,
    RESUMABLE_STATES,
    UNFINISHED_STATES,
    BatchState,
    Run,
    RunKind,
    RunState,
)
from retention.worker.queue import Task, enqueue

# Each state, and the states from which a run can reach it. A new run is queued.
REACHED_FROM: dict[RunState, tuple[RunState, ...]] = {
    RunState.RUNNING: ACTIVE_STATES,  # a worker has its table, or it only rests between two batches
    RunState.WAITING: ACTIVE_STATES,  # something that will pass holds it up
    RunState.PAUSED: ACTIVE_STATES,  # a person asked, and no batch is in flight
    RunState.QUEUED: RESUMABLE_STATES,  # a person resumed it
    RunState.SUCCEEDED: ACTIVE_STATES,  # nothing is left
    RunState.INCOMPLETE: ACTIVE_STATES,  # it reached its end, with rows left undone or in doubt
    RunState.FAILED: UNFINISHED_STATES,  # it cannot go on; even a paused purge's approval runs out
    # Also once it has ended badly, so that an approver can rule out its being resumed.
    RunState.CANCELLED: (*ACTIVE_STATES, *RESUMABLE_STATES),
}


def can_become(run: Run, state: RunState) -> bool:
    return run.state in REACHED_FROM[state]


def nudge(run: Run, *, queue_task: bool = True) -> None:
    """Make the run due now. If nobody takes it up soon, a chore queues a task for it."""
    run.wake_at = run.nudged_at = timezone.now()
    run.save(update_fields=["wake_at", "nudged_at"])
    if queue_task:
        enqueue(Task.WORK_ON_RUN, run.pk)


def keep_running(run_id: int, lease: str) -> bool:
    """Renew a worker's lease. False if the run is no longer that worker's."""
    ours = Run.objects.filter(pk=run_id, lease=lease, state__in=REACHED_FROM[RunState.RUNNING])
    until = timezone.now() + timedelta(seconds=settings.RETENTION_LEASE_SECONDS)
    working = {"state": RunState.RUNNING, "cause": "", "cause_detail": "", "waiting_since": None}
    return bool(ours.update(lease_until=until, attended_at=stamp_now(), **working))


def resume(run: Run) -> None:
    """Or call off a pause that has not taken effect yet."""
    if not run.is_active:
        _move(run, RunState.QUEUED)
        run.finished_at, run.retries, run.revisits, run.deaths = None, 0, 0, 0
    now = stamp_now()
    if run.kind == RunKind.PURGE:
        run.stood_seconds += max(0, ceil((now - run.stands_since).total_seconds()))
    run.stopping_as, run.attended_at = "", now
    run.save()
    nudge(run)


def has_batch_in_flight(run: Run) -> bool:
    return run.batches.filter(state=BatchState.OPEN).exists()


def rest(run: Run, cause: Cause | None, seconds: float, detail: str = "") -> None:
    """Give up the lease until later."""
    now = timezone.now()
    if cause is None or cause != run.cause:
        run.waiting_since = now if cause else None
    _move(run, RunState.WAITING if cause else RunState.RUNNING, cause, detail)
    run.wake_at, run.nudged_at, run.attended_at = now + timedelta(seconds=seconds), None, stamp_now()
    run.save()
    acknowledge_stop(run)


def end(run: Run, state: RunState, cause: Cause | None = None, detail: str = "") -> None:
    if state == RunState.SUCCEEDED or run.stopping_as != RunState.CANCELLED:
        run.stopping_as = ""
    _move(run, state, cause, detail)
    run.finished_at, run.waiting_since = stamp_now(), None
    failed = state in (RunState.FAILED, RunState.INCOMPLETE)
    record_totals(run, END_ACTIONS[state], Outcome.FAILED if failed else Outcome.OK)
    if failed:
        title = _("%(run)s failed") if state == RunState.FAILED else _("%(run)s is incomplete")
        tell_operators(run, f"run.{state}", title % {"run": run}, why(run))
    acknowledge_stop(run)


def acknowledge_stop(run: Run) -> None:
    """A pause or a cancel takes effect only once no delete can follow."""
    if not run.stopping_as or has_batch_in_flight(run):
        return
    state, run.stopping_as = RunState(run.stopping_as), ""
    if state == RunState.CANCELLED:
        end(run, state)
    else:
        _move(run, state)
        run.save()


def record_totals(run: Run, action: Action, outcome: Outcome = Outcome.OK) -> None:
    totals: dict[str, Any] = {"state": str(run.state), "deleted": run.deleted, "skipped": run.skipped}
    if run.kind == RunKind.RESTORE:
        totals |= {"restored": run.restored, "already_present": run.already_present}
    else:
        totals["exported"] = frozen.count_exported(run)
        if totals["exported"] and (export := Export.objects.filter(run_id=run.pk, removed_at=None).first()):
            totals["kept_until"] = kept_until(export).isoformat()
    if waivers := waivers_of(run.terms):
        totals["warnings"] = waivers
    run.entry_id = record(WORKER, action, run.subject, details=totals, reason=why(run), outcome=outcome).id
    run.needs_wrapping_up = not run.is_active and run.state != RunState.PAUSED
    run.save()


def why(run: Run) -> str:
    detail = detail_in_words(run.cause, run.cause_detail)
    return f"{Cause(run.cause).label} {detail}".strip() if run.cause else ""


def doubt_in_words(run: Run, rows: int) -> str:
    if run.kind == RunKind.RESTORE:
        text = _(
            "Rows in doubt: %(rows)s. A batch was cut off, and their ids are now in the job store in another "
            "form, so nothing shows whether this run brought them back."
        )
    elif run.kind == RunKind.ERASURE:
        text = _(
            "Rows in doubt: %(rows)s. A batch was cut off, and nothing shows whether this run deleted them. "
            "The erasure's second scan looks for them."
        )
    else:
        text = _(
            "Rows in doubt: %(rows)s. A batch was cut off, and the job store has changed since, so nothing "
            "shows whether this run deleted them. Any copy of them is kept, and can be restored."
        )
    return text % {"rows": intcomma(rows)}


def tell_of_doubt(run: Run, rows: int) -> None:
    tell_operators(
        run, "run.in_doubt", _("%(run)s has rows in doubt") % {"run": run}, doubt_in_words(run, rows)
    )


def tell_operators(run: Run, event: str, title: str, body: str, *, once: str = "") -> None:
    notify(
        event=event,
        title=title,
        body=body,
        path=run.get_absolute_url(),
        people=holders(Role.OPERATOR),
        once=once,
    )


def _move(run: Run, state: RunState, cause: Cause | None = None, detail: str = "") -> None:
    """Any move but `keep_running` ends the lease. The caller saves."""
    if not can_become(run, state):
        raise ValueError(f"Run {run.pk} is {run.state}, and cannot become {state}.")
    run.state, run.cause, run.cause_detail = state, cause or "", detail
    run.lease, run.lease_until = "", None
