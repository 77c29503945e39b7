"""What people can do to runs: start, pause, resume and cancel them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.models import Request
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import (
    CANCEL_RUN,
    IGNORE_WINDOW,
    PAUSE_RUN,
    QUEUE_RUN,
    RESUME_RUN,
    Action,
    Subject,
)
from retention.audit.recording import change, record
from retention.clocks.services import stamp_now
from retention.core.actors import Actor
from retention.core.errors import invalid
from retention.holds.models import Hold
from retention.policies.models import Policy
from retention.policies.rules import Rules
from retention.requests.host import waivers_of
from retention.runs import frozen, transitions
from retention.runs.engine import authority, restore
from retention.runs.engine.copies import demands_of_rivals
from retention.runs.engine.pacer import check_start_time
from retention.runs.errors import Cause, Halt, Wait
from retention.runs.models import (
    UNDONE,
    UNFINISHED_STATES,
    Batch,
    BatchState,
    Run,
    RunKind,
    RunState,
)
from retention.runs.terms import ApprovedRows, PurgeTerms, left_to_others
from retention.safeguards.models import Safeguards
from retention.safeguards.services import values_of
from retention.store.rows import to_stamp
from retention.store.tables import Table

MOST_ROWS = 10**15


def start_cleanup(
    actor: Actor,
    policy_id: int,
    *,
    max_rows: int | None = None,
    in_foreground: bool = False,
    counted_to: datetime | None = None,
) -> Run:
    with change(actor, QUEUE_RUN, Subject("policy", policy_id)):
        require(actor, Role.OPERATOR)
        policy = Policy.objects.get(pk=policy_id)
        if max_rows is not None and not 1 <= max_rows <= MOST_ROWS:
            raise invalid("max_rows", _("Write a number of rows from 1 up, or leave it out for no limit."))
        if not policy.enabled:
            raise Conflict(_("This policy is disabled. Enable it first."), "policy_disabled")
        if not policy.deletes:
            raise Conflict(
                _("This policy keeps its rows for ever, so it has nothing to run."), "keeps_forever"
            )
        check_no_other_run(policy)
        rules = Rules.of(policy.table)
        rule = rules[policy]
        among_others = {
            **left_to_others(rules.reach(rule).excluding),
            "copied_for_others": [demand.as_json() for demand in demands_of_rivals(rules, rule)],
            "waive_minimum": rule.goes_under_minimum,
        }
        bound = {"counted_to": to_stamp(counted_to)} if counted_to else {}
        run = Run(
            kind=RunKind.CLEANUP,
            table=policy.table,
            started_by=actor.user,
            policy=policy,
            policy_approval=policy.approval,
            terms={**policy.terms(), "policy": policy.pk, **among_others, **bound},
            max_rows=max_rows,
            ignore_window=in_foreground,
        )
        return queue_run(actor, run, {**run.terms, "max_rows": max_rows}, queue_task=not in_foreground)


def check_no_other_run(policy: Policy, *, besides: int | None = None) -> None:
    if other := policy.runs.filter(state__in=UNFINISHED_STATES).exclude(pk=besides or 0).first():
        message = _("Run %(id)s of this policy has not ended. Let it finish, or cancel it.")
        raise Conflict(message % {"id": other.pk}, "already_running")


def start_purge(actor: Actor, request: Request) -> Run:
    """Only for an approved request, inside its transaction. The runner checks the approval for itself."""
    run = Run(
        kind=RunKind.PURGE,
        table=Table.DLQ,
        started_by=request.requester,
        request=request,
        rowset=request.rowset,
        terms=request.terms,
        reason=request.reason,
        store=PurgeTerms.read(request.terms).store,
        expected=ApprovedRows.read(request.findings).row_count,
    )
    timed = {"not_before": run.terms["not_before"]} if run.not_before else {}
    queue_run(actor, run, {"row_count": run.expected, **timed})
    _wait_for_start_time(run)
    return run


def _wait_for_start_time(run: Run) -> None:
    """At once, since cleanups give way to a purge that is queued."""
    try:
        check_start_time(run, timezone.now())
    except Wait as wait:
        if run.state == RunState.QUEUED:
            transitions.rest(run, wait.cause, wait.seconds)


def queue_run(actor: Actor, run: Run, terms: dict[str, Any], *, queue_task: bool = True) -> Run:
    run.attended_at = stamp_now()
    run.safeguards = values_of(Safeguards.current())
    run.byte_count = None if run.kind == RunKind.RESTORE else 0
    run.save()
    details = {"warnings": waivers} if (waivers := waivers_of(run.terms)) else None
    terms = {**terms, "request": run.request_id or run.erasure_id or run.policy_approval_id}
    if run.kind != RunKind.RESTORE:
        terms["export"] = authority.exports(run, Safeguards.current())
    record(actor, QUEUE_RUN, run.subject, after=terms, details=details, reason=run.reason)
    transitions.nudge(run, queue_task=queue_task)
    return run


def can_pause(run: Run) -> bool:
    return transitions.can_become(run, RunState.PAUSED) and not run.stopping_as


def can_resume(run: Run) -> bool:
    if run.stopping_as:
        return run.stopping_as == RunState.PAUSED
    if run.kind == RunKind.ERASURE:  # its erasure resumes it, from a fresh scan
        return run.state == RunState.PAUSED
    # No further pass can clear up a doubt.
    return transitions.can_become(run, RunState.QUEUED) and run.cause != Cause.IN_DOUBT


def can_cancel(run: Run) -> bool:
    if run.kind == RunKind.ERASURE and run.state not in UNFINISHED_STATES:  # it is never resumed anyway
        return False
    return transitions.can_become(run, RunState.CANCELLED) and run.stopping_as != RunState.CANCELLED


def pause(actor: Actor, run_id: int) -> Run:
    with _controlling(actor, PAUSE_RUN, run_id, Role.OPERATOR) as run:
        _check(run, can_pause(run))
        return _stop(actor, PAUSE_RUN, run, RunState.PAUSED)


def cancel(actor: Actor, run_id: int) -> Run:
    with _controlling(actor, CANCEL_RUN, run_id, Role.OPERATOR, Role.APPROVER) as run:
        _check(run, can_cancel(run))
        return _stop(actor, CANCEL_RUN, run, RunState.CANCELLED)


def cancel_unfinished(actor: Actor, runs: Iterable[Run]) -> None:
    """For a caller that holds the console's lock, and has checked who is asking."""
    for run in runs:
        if run.state in UNFINISHED_STATES and can_cancel(run):
            _stop(actor, CANCEL_RUN, run, RunState.CANCELLED)


def resume(actor: Actor, run_id: int) -> Run:
    with _controlling(actor, RESUME_RUN, run_id, Role.OPERATOR) as run:
        _check(run, can_resume(run))
        check_authority_remains(run)
        _record_change(actor, RESUME_RUN, run, run.state if run.is_active else RunState.QUEUED)
        if run.state == RunState.INCOMPLETE:
            if run.kind == RunKind.RESTORE:
                restore.return_to_damaged_files(run)
            else:
                frozen.take_up_again(run, UNDONE)
        transitions.resume(run)
        _wait_for_start_time(run)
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
            transitions.nudge(run)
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
    transitions.acknowledge_stop(run)
    return run


def _record_change(actor: Actor, action: Action, run: Run, state: str) -> None:
    """A stop that waits for its batch counts as made, so that each entry starts where the last one ended."""
    record(actor, action, run.subject, before={"state": run.stopping_as or run.state}, after={"state": state})


def taking_effect(holds: Iterable[Hold]) -> set[int]:
    """The ids of those holds whose rows a batch in flight may still delete."""
    deleting = Batch.objects.filter(state=BatchState.OPEN).exclude(run__kind=RunKind.RESTORE)
    in_flight = list(deleting.values_list("run__table", "entry_id"))
    return {
        hold.pk
        for hold in holds
        if not hold.ended_at and any(table == hold.table and at < hold.entry_id for table, at in in_flight)
    }
