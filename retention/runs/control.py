"""What people can do to a run: pause, resume, cancel, and let it ignore the maintenance window."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.utils import timezone
from django.utils.translation import gettext as _

from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import Action, Subject
from retention.audit.recording import change, record
from retention.clocks.services import stamp_now
from retention.core.actors import Actor
from retention.core.errors import Conflict
from retention.runs import authority, frozen, lifecycle, restoring
from retention.runs.audit_actions import CANCEL_RUN, IGNORE_WINDOW, PAUSE_RUN, RESUME_RUN
from retention.runs.causes import Cause, Halt
from retention.runs.models import RESUMABLE_STATES, UNDONE, UNFINISHED_STATES, Run, RunKind, RunState
from retention.runs.starting import check_no_other_run


def can_pause(run: Run) -> bool:
    return run.is_active and not run.stopping_as


def can_resume(run: Run) -> bool:
    if run.stopping_as:
        return run.stopping_as == RunState.PAUSED
    # No further pass can clear up a doubt.
    return run.state in RESUMABLE_STATES and run.cause != Cause.IN_DOUBT


def can_cancel(run: Run) -> bool:
    """A failed or incomplete run too, so that an approver can rule out its being resumed."""
    return run.state not in (RunState.SUCCEEDED, RunState.CANCELLED) and run.stopping_as != RunState.CANCELLED


def pause(actor: Actor, run_id: int) -> Run:
    with _controlling(actor, PAUSE_RUN, run_id, Role.OPERATOR) as run:
        _check(run, can_pause(run))
        return _stop(actor, PAUSE_RUN, run, RunState.PAUSED)


def cancel(actor: Actor, run_id: int) -> Run:
    with _controlling(actor, CANCEL_RUN, run_id, Role.OPERATOR, Role.APPROVER) as run:
        _check(run, can_cancel(run))
        return _stop(actor, CANCEL_RUN, run, RunState.CANCELLED)


def resume(actor: Actor, run_id: int) -> Run:
    with _controlling(actor, RESUME_RUN, run_id, Role.OPERATOR) as run:
        _check(run, can_resume(run))
        check_authority_remains(run)
        _record_change(actor, RESUME_RUN, run, run.state if run.is_active else RunState.QUEUED)
        if run.state == RunState.INCOMPLETE:
            if run.kind == RunKind.RESTORE:
                restoring.return_to_damaged_files(run)
            else:
                frozen.take_up_again(run, UNDONE)
        if not run.is_active:
            run.state, run.cause, run.cause_detail = RunState.QUEUED, "", ""
            run.finished_at, run.retries, run.revisits, run.deaths = None, 0, 0, 0
        run.stopping_as, run.attended_at = "", stamp_now()
        run.save()
        lifecycle.nudge(run)
        return run


def check_authority_remains(run: Run) -> None:
    try:
        authority.check_not_stood_too_long(run, timezone.now())
        authority.mandate_for(run)
    except Halt as halt:
        raise Conflict(_("This run cannot go on. %(why)s") % {"why": halt}, halt.cause.value) from None
    if run.rowset and run.rowset.pruned_at:
        raise Conflict(_("This run ended too long ago to go on. Start a new one."), "too_old")
    if run.policy:
        check_no_other_run(run.policy, besides=run.pk)


def set_ignore_window(actor: Actor, run_id: int, *, ignore: bool) -> Run:
    with _controlling(actor, IGNORE_WINDOW, run_id, Role.OPERATOR) as run:
        _check(run, run.state in UNFINISHED_STATES)
        if ignore != run.ignore_window:
            before, after = {"ignore_window": run.ignore_window}, {"ignore_window": ignore}
            run.ignore_window = ignore
            run.save()
            record(actor, IGNORE_WINDOW, run.subject, before=before, after=after)
            lifecycle.nudge(run)
        return run


@contextmanager
def _controlling(actor: Actor, action: Action, run_id: int, *roles: Role) -> Iterator[Run]:
    with change(actor, action, Subject("run", run_id, f"#{run_id}")):
        require(actor, *roles)
        yield Run.objects.get(pk=run_id)


def _check(run: Run, allowed: bool) -> None:
    if not allowed:
        state = RunState(run.stopping_as or run.state).label.lower()
        raise Conflict(
            _("That cannot be done to a run in this state: %(state)s.") % {"state": state}, "wrong_state"
        )


def _stop(actor: Actor, action: Action, run: Run, state: RunState) -> Run:
    _record_change(actor, action, run, state)
    run.stopping_as = state
    run.save()
    lifecycle.acknowledge_stop(run)
    return run


def _record_change(actor: Actor, action: Action, run: Run, state: str) -> None:
    """A stop that waits for its batch counts as made, so that each entry starts where the last one ended."""
    record(actor, action, run.subject, before={"state": run.stopping_as or run.state}, after={"state": state})
