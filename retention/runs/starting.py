"""Queueing runs."""

from dataclasses import asdict
from typing import Any

from django.utils.translation import gettext as _

from approvals.models import Request
from approvals.services import open_request
from approvals.text import clean_note
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import Subject
from retention.audit.recording import change, record
from retention.clocks.services import stamp_now
from retention.core.actors import Actor
from retention.core.errors import Conflict, invalid
from retention.exports.models import Export
from retention.policies.approval_host import waivers_of
from retention.policies.filter_input import abridged, clean_filter
from retention.policies.models import Policy, Safeguards
from retention.policies.pin import is_pinned, pinned
from retention.policies.reach import overriding
from retention.policies.safeguards import values_of
from retention.runs import frozen
from retention.runs.audit_actions import QUEUE_RUN
from retention.runs.lifecycle import has_batch_in_flight, nudge
from retention.runs.models import UNFINISHED_STATES, Run, RunKind, Skip
from retention.store.filters import Filter
from retention.store.tables import Table

MOST_ROWS = 10**15


def start_cleanup(
    actor: Actor, policy_id: int, *, max_rows: int | None = None, in_foreground: bool = False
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
        shielded = [other.queue for other in overriding(policy)]
        run = Run(
            kind=RunKind.CLEANUP,
            table=policy.table,
            started_by=actor.user,
            policy=policy,
            policy_approval=policy.approval,
            terms={**policy.terms(), "policy": policy.pk, "shielded": shielded},
            max_rows=max_rows,
            ignore_window=in_foreground,
        )
        return _queue(actor, run, {**run.terms, "max_rows": max_rows}, queue_task=not in_foreground)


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
        store=request.terms["store"],
        expected=request.findings["row_count"],
    )
    return _queue(actor, run, {"request": request.pk, "row_count": run.expected})


def start_restore(actor: Actor, run_id: int, *, filter: object = None, reason: str) -> Run | Request:
    """Rows of another job store go into this one only by approval."""
    with change(actor, QUEUE_RUN, Subject("run", run_id)):
        require(actor, Role.OPERATOR)
        source = Run.objects.get(pk=run_id)
        chosen = Filter() if filter is None else clean_filter(filter, Table(source.table))
        reason = clean_note(reason, "reason")
        check_restorable(source)
        if is_pinned(source.store) or (store := pinned()) is None:
            return queue_restore(actor, source, chosen, reason)
        terms = {"run": source.pk, "filter": chosen.as_json(), "from": source.store, "store": asdict(store)}
        return open_request(actor, kind="restore", terms=terms, reason=reason)


def queue_restore(
    actor: Actor, source: Run, chosen: Filter, reason: str, request: Request | None = None
) -> Run:
    run = Run(
        kind=RunKind.RESTORE,
        table=source.table,
        started_by=request.requester if request else actor.user,
        request=request,
        source=source,
        terms={"filter": chosen.as_json()},
        reason=reason,
        expected=source.perhaps_deleted if chosen == Filter() else None,
    )
    if chosen == Filter():
        frozen.count_skipped(run, Skip.MISSING, source.perhaps_deleted - frozen.count_exported(source))
    return _queue(actor, run, {"source": source.pk, "filter": abridged(chosen)})


def check_restorable(source: Run) -> None:
    if source.is_active or has_batch_in_flight(source):
        raise Conflict(_("This run is still going. Pause it, cancel it or let it finish."), "still_running")
    export = Export.objects.filter(run_id=source.pk).first()
    if export is None or not source.perhaps_deleted:
        raise Conflict(_("This run exported no rows, so there is nothing to restore."), "no_export")
    if export.removed_at:
        raise Conflict(_("This run's export has been removed."), "export_removed")


def _queue(actor: Actor, run: Run, terms: dict[str, Any], *, queue_task: bool = True) -> Run:
    run.attended_at = stamp_now()
    run.safeguards = values_of(Safeguards.current())
    run.save()
    details = {"warnings": waivers} if (waivers := waivers_of(run.terms)) else None
    record(actor, QUEUE_RUN, run.subject, after=terms, details=details, reason=run.reason)
    nudge(run, queue_task=queue_task)
    return run
