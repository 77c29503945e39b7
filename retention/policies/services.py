"""Creating, changing and deleting policies. A change that could expose DLQ rows becomes a request."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.decisions import is_properly_approved
from approvals.errors import Conflict
from approvals.models import Request
from approvals.services import open_request
from approvals.text import clean_note
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import CHANGE_POLICY, CREATE_POLICY, DELETE_POLICY, RENEW_POLICY, Subject
from retention.audit.recording import change, record, refusals
from retention.core.actors import Actor
from retention.core.errors import ExpectedFailure
from retention.core.periods import span_of
from retention.policies.models import Policy
from retention.policies.schedules import times_after
from retention.policies.terms import PolicyRequestTerms, Terms, clean_terms, with_names_as_meant, with_terms
from retention.safeguards.models import Safeguards
from retention.store import additions
from retention.store.additions import Losses, beyond, in_words, known_losses
from retention.store.connection import open_store
from retention.store.pin import is_for_pinned_store, pinned
from retention.store.tables import Table

_LOOK_SECONDS = 3


def create_policy(actor: Actor, *, terms: Mapping[str, Any], reason: str = "") -> Policy | Request:
    if terms.get("table") == Table.DLQ:
        _look_at_the_dlq()
    with refusals(actor, CREATE_POLICY, Subject("policy")):
        require(actor, Role.OPERATOR)
        terms = with_names_as_meant(terms)
    with change(actor, CREATE_POLICY, Subject("policy")):
        require(actor, Role.OPERATOR)
        after = clean_terms(terms)
        if Policy.objects.with_conditions(after.table, after.conditions).exists():
            raise Conflict(
                _("A policy with these conditions exists already. Edit that one."), "policy_exists"
            )
        return _apply_or_ask(actor, Policy(), None, after, reason)


def change_policy(
    actor: Actor, policy_id: int, *, terms: Mapping[str, Any], reason: str = ""
) -> Policy | Request:
    with change(actor, CHANGE_POLICY, Subject("policy", policy_id)):
        require(actor, Role.OPERATOR)
        policy = Policy.objects.get(pk=policy_id)
        before = Terms.of(policy)
        after = clean_terms(terms, before)
        return policy if after == before else _apply_or_ask(actor, policy, before, after, reason)


def renew_policy(actor: Actor, policy_id: int, *, reason: str = "") -> Policy | Request:
    """Agree to a policy again, for the job store as it is now."""
    with change(actor, RENEW_POLICY, Subject("policy", policy_id)):
        require(actor, Role.OPERATOR)
        policy = Policy.objects.get(pk=policy_id)
        if not reasons_to_renew(policy):
            raise Conflict(_("This policy needs no renewal."), "nothing_to_renew")
        if policy.table == Table.DLQ:
            return _ask(actor, policy, Terms.of(policy), Terms.of(policy), reason)
        policy.accepted_losses = additions.known_losses(policy.table)
        policy.save(update_fields=["accepted_losses"])
        reason = clean_note(reason, "reason", required=False)
        record(actor, RENEW_POLICY, policy.subject, details={"losses": policy.accepted_losses}, reason=reason)
        return policy


def delete_policy(actor: Actor, policy_id: int, *, reason: str = "") -> Request | None:
    with change(actor, DELETE_POLICY, Subject("policy", policy_id)):
        require(actor, Role.OPERATOR)
        policy = Policy.objects.get(pk=policy_id)
        result = _apply_or_ask(actor, policy, Terms.of(policy), None, reason)
        return result if isinstance(result, Request) else None


def needs_approval(before: Terms | None, after: Terms | None) -> bool:
    """`before` is None for a new policy, and `after` for a deleted one."""
    if before is None:
        return after is not None and after.table == Table.DLQ
    if before.table != Table.DLQ:
        return False
    if after is None:
        # Even a disabled policy shields its rows from the default.
        return not before.conditions.are_none
    return after.enabled > before.enabled or span_of(after.keep) < span_of(before.keep)


def dlq_policies() -> list[dict[str, Any]]:
    """What a request was reviewed against: any of these decides which rows another one reaches."""
    policies = Policy.objects.filter(table=Table.DLQ).order_by("pk")
    return [{"id": p.pk, "queue": p.queue or None, "keep": p.keep, "enabled": p.enabled} for p in policies]


def apply_terms(
    actor: Actor, policy: Policy, after: Terms | None, *, reason: str, request: Request | None = None
) -> Policy:
    """Only for this module and an approved request, inside their transaction."""
    before = Terms.of(policy) if policy.pk else None
    if after is not None:
        was_running_on = (policy.deletes, policy.schedule, policy.time_zone)
        with_terms(policy, after)
        policy.approval = request or policy.approval
        # An edit that leaves the schedule alone must not lose a run that is already due.
        if was_running_on != (policy.deletes, policy.schedule, policy.time_zone):
            reschedule(policy)
        policy.save()
    action = DELETE_POLICY if after is None else CHANGE_POLICY if before else CREATE_POLICY
    action = RENEW_POLICY if before == after else action
    subject = replace(policy.subject, thread=f"request:{request.pk}" if request else "")
    old, new = (terms.as_json() if terms else None for terms in (before, after))
    record(actor, action, subject, before=old, after=new, reason=reason)
    if after is None:
        policy.delete()
    return policy


def reschedule(policy: Policy) -> None:
    policy.next_run_at = None
    if policy.deletes and policy.schedule:
        policy.next_run_at = next(times_after(policy.schedule, policy.time_zone, timezone.now()), None)


def _apply_or_ask(
    actor: Actor, policy: Policy, before: Terms | None, after: Terms | None, reason: str
) -> Policy | Request:
    if needs_approval(before, after):
        return _ask(actor, policy, before, after, reason)
    return apply_terms(actor, policy, after, reason=clean_note(reason, "reason", required=False))


def _ask(actor: Actor, policy: Policy, before: Terms | None, after: Terms | None, reason: str) -> Request:
    store = asdict(identity) if (identity := pinned()) else None
    losses = known_losses(Table.DLQ) if after else []
    terms = PolicyRequestTerms(policy.pk, before, after, dlq_policies(), store, losses)
    return open_request(actor, kind="policy", terms=terms.as_json(), reason=reason)


def _look_at_the_dlq() -> None:
    """So that the approver is told of its latest columns. If this fails, the run still checks."""
    with suppress(ExpectedFailure), open_store(time_limit=_LOOK_SECONDS) as store:
        additions.observe(store, Table.DLQ)


def is_exported(policy: Policy) -> bool:
    return Safeguards.current().export_required if policy.table == Table.DLQ else policy.export


def _approved_terms(policy: Policy) -> PolicyRequestTerms | None:
    request = policy.approval
    return PolicyRequestTerms.read(request.terms) if request and request.kind == "policy" else None


def is_approved(policy: Policy) -> bool:
    request, terms = policy.approval, _approved_terms(policy)
    if not (request and terms and (agreed := terms.after)):
        return False
    return (
        bool(request.final_quorum)
        and is_properly_approved(request)
        and (agreed.table, agreed.enabled) == (Table.DLQ, True)
        and agreed.conditions.folded() == policy.conditions.folded()
        and span_of(agreed.keep) <= policy.span
    )


def is_for_another_store(policy: Policy) -> bool:
    return policy.approval is not None and not is_for_pinned_store(policy.approval)


def accepted_losses(policy: Policy) -> Losses:
    return terms.losses if (terms := _approved_terms(policy)) else policy.accepted_losses


def reasons_to_renew(policy: Policy) -> list[str]:
    if not policy.deletes:
        return []
    losses = beyond(known_losses(policy.table), accepted_losses(policy)) if is_exported(policy) else []
    another_store = [_("It was approved for another job store")] if is_for_another_store(policy) else []
    return [*another_store, *in_words(losses)]
