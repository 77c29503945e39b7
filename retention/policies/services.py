"""Creating, changing and deleting policies. A change that loosens a protection becomes a request."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.decisions import is_properly_approved
from approvals.errors import Conflict
from approvals.models import Request
from approvals.services import open_request
from approvals.text import clean_note
from retention.accounts.models import Role
from retention.accounts.roles import holders, require
from retention.audit.actions import (
    CHANGE_POLICY,
    CREATE_POLICY,
    DELETE_POLICY,
    LAPSE_WAIVER,
    RENEW_POLICY,
    Subject,
)
from retention.audit.recording import change, record, refusals
from retention.core.actors import Actor
from retention.core.errors import ExpectedFailure
from retention.core.periods import span_of
from retention.notifications.outbox import in_installation_language, notify
from retention.policies.agreements import agreement_on
from retention.policies.loosening import MOST_NAMED, Loosening, Sort, loosenings, told_once
from retention.policies.models import MOST_POLICIES, Policy
from retention.policies.rules import Rule, Rules
from retention.policies.schedules import times_after
from retention.policies.terms import (
    PolicyRequestTerms,
    Terms,
    as_if_approved,
    as_reviewed,
    clean_terms,
    with_names_as_meant,
    with_terms,
)
from retention.safeguards.models import Safeguards
from retention.store import additions
from retention.store.additions import Losses, beyond, in_words, known_losses
from retention.store.connection import open_store
from retention.store.pin import is_for_pinned_store, pinned
from retention.store.tables import Table

_LOOK_SECONDS = 3


def create_policy(actor: Actor, *, terms: Mapping[str, Any], reason: str = "") -> Policy | Request:
    if terms.get("table") == Table.DLQ:
        look_at_the_dlq()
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
        check_room(after.table)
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
    """Agree to a policy again, for the job store and the minimum as they are now."""
    with change(actor, RENEW_POLICY, Subject("policy", policy_id)):
        require(actor, Role.OPERATOR)
        policy = Policy.objects.get(pk=policy_id)
        if not (reasons_to_renew(policy) or policy.waiver_lapsed):
            raise Conflict(_("This policy needs no renewal."), "nothing_to_renew")
        if renewal_needs_approval(policy):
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


def lapse_waivers(*, actor: Actor, table: str, **_signal: Any) -> None:
    """In the transaction that raises the table's minimum. Lowering it again brings none of them back."""
    days = Safeguards.current().minimum_for(table).days
    waived = list(Policy.objects.filter(table=table, waived_days__isnull=False).order_by("pk"))
    for policy in waived:
        details = {"minimum_days": days, "waived_days": policy.waived_days}
        record(actor, LAPSE_WAIVER, policy.subject, details=details)
        _end_waiver(policy)
        policy.save()
    if waived:
        _tell_of_lapse(waived)


@in_installation_language()
def _tell_of_lapse(policies: list[Policy]) -> None:
    lead = _("The minimum was raised. These policies follow it until they are renewed:")
    notify(
        event="policy.waiver_lapsed",
        title=_("Waivers of the minimum have lapsed"),
        body="\n".join([lead, *map(str, policies)]),
        path=reverse("policies:list"),
        people=holders(Role.OPERATOR),
    )


def check_room(table: str) -> None:
    """For one more policy."""
    if Policy.objects.filter(table=table).count() >= MOST_POLICIES:
        message = _("A table can have at most %(most)d policies. Delete one that is no longer needed first.")
        raise Conflict(message % {"most": MOST_POLICIES}, "too_many_policies")


def needs_approval(before: Terms | None, after: Terms | None) -> bool:
    """`before` is None for a new policy, and `after` for a deleted one."""
    if not (whole := after or before):
        return False
    rules = Rules.of(whole.table)
    if always_needs_approval(before, after, rules.safeguards):
        return True
    if after is None:
        return bool(loosenings(rules, rules.without(whole.conditions)))
    # One person's edit leaves a waiver as it stands, lapsed or not.
    own = Policy.objects.with_conditions(whole.table, whole.conditions).first()
    edited = with_terms(Policy(waived_days=own.waived_days if own else None), after)
    return bool(loosenings(rules, rules.including(edited)))


def always_needs_approval(before: Terms | None, after: Terms | None, safeguards: Safeguards) -> bool:
    """Whatever the other policies say, since a later change to those would bring it into play."""
    if after is None:
        # Even a disabled policy shields its rows from a wider one, today's or a later one.
        return before is not None and before.table == Table.DLQ and not before.conditions.are_none
    if before is None:
        return after.table == Table.DLQ or after.waive_minimum
    if after.waive_minimum > before.waive_minimum:
        return True
    span = span_of(after.keep)
    is_guarded = after.table == Table.DLQ or (
        after.waive_minimum and span < safeguards.minimum_for(after.table)
    )
    return is_guarded and (after.enabled > before.enabled or span < span_of(before.keep))


def renewal_needs_approval(policy: Policy) -> bool:
    return policy.table == Table.DLQ or policy.waiver_lapsed or is_for_another_store(policy)


def once_approved(rules: Rules, before: Terms | None, after: Terms | None) -> Rules:
    """These rules, with one policy changed."""
    if after:
        return rules.including(as_if_approved(after, rules.safeguards))
    assert before
    return rules.without(before.conditions)


def apply_terms(
    actor: Actor, policy: Policy, after: Terms | None, *, reason: str, request: Request | None = None
) -> Policy:
    """Only under the console's lock, for a change that needs no approval or that `request` agrees to."""
    before = Terms.of(policy) if policy.pk else None
    if after is not None:
        was_running_on = (policy.deletes, policy.schedule, policy.time_zone)
        with_terms(policy, after)
        if request:
            _authorise(policy, request)
        if not policy.waive_minimum:
            _end_waiver(policy)
        # An edit that leaves the schedule alone must not lose a run that is already due.
        if was_running_on != (policy.deletes, policy.schedule, policy.time_zone):
            reschedule(policy)
        policy.save()
    action = DELETE_POLICY if after is None else CHANGE_POLICY if before else CREATE_POLICY
    action = RENEW_POLICY if before == after else action
    subject = replace(policy.subject, thread=f"request:{request.pk}" if request else "")
    old, new = (terms.as_json() if terms else None for terms in (before, after))
    details = {"warnings": ["waive_minimum"]} if request and after and after.waive_minimum else None
    record(actor, action, subject, before=old, after=new, details=details, reason=reason)
    if after is None:
        policy.delete()
    return policy


def _authorise(policy: Policy, request: Request) -> None:
    agreement = agreement_on(policy, request)
    assert agreement, "The request says nothing of this policy."
    policy.approval, policy.waived_days = request, agreement.minimum_days
    if policy.table != Table.DLQ and agreement.losses:
        policy.accepted_losses = agreement.losses


def _end_waiver(policy: Policy) -> None:
    policy.waived_days = None
    if policy.table != Table.DLQ:
        policy.approval = None  # only its waiver rested on one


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
    terms = PolicyRequestTerms(policy.pk, before, after)
    rules = Rules.of(terms.whole.table)
    is_dlq = rules.table == Table.DLQ
    reviewed = [as_reviewed(rule.policy) for rule in sorted(rules, key=lambda rule: rule.policy.pk)]
    unobvious = _unobvious(rules, terms)
    terms = replace(
        terms,
        dlq_policies=reviewed if is_dlq else [],
        archive_policies=[] if is_dlq else reviewed,
        store=asdict(identity) if (identity := pinned()) else None,
        losses=known_losses(rules.table) if after and (is_dlq or after.export) else [],
        minimum_days=rules.safeguards.minimum_for(rules.table).days
        if after and after.waive_minimum
        else None,
        loosenings=[each.as_json() for each in unobvious[:MOST_NAMED]],
        loosening_count=len(unobvious),
    )
    return open_request(actor, kind="policy", terms=terms.as_json(), reason=reason)


def _unobvious(rules: Rules, terms: PolicyRequestTerms) -> list[Loosening]:
    """What the request's title does not say: shorter copies, and periods in which other policies figure."""
    changed, own = once_approved(rules, terms.before, terms.after), terms.whole.conditions.folded()

    def involves_another(loosening: Loosening) -> bool:
        deciding = (rule for side in (rules, changed) for rule in side.fate(loosening.kind).deciding)
        return any(rule.conditions != own for rule in deciding)

    found = loosenings(rules, changed)
    return told_once(each for each in found if each.sort == Sort.SHORTER_COPY or involves_another(each))


def look_at_the_dlq() -> None:
    """So that the approver is told of its latest columns. If this fails, the run still checks."""
    with suppress(ExpectedFailure), open_store(time_limit=_LOOK_SECONDS) as store:
        additions.observe(store, Table.DLQ)


def is_exported(policy: Policy) -> bool:
    """The overview asks this of every policy, so the safeguards are read only where they decide."""
    return Rule(policy, Safeguards.current()).exports if policy.table == Table.DLQ else policy.export


def is_approved(policy: Policy) -> bool:
    """Whether its request shows that all of it which needs a second person had one."""
    is_waived = policy.waive_minimum and policy.waived_days is not None
    goes_under = is_waived and policy.span < Safeguards.current().minimum_for(policy.table)
    if policy.table != Table.DLQ and not goes_under:
        return True
    request = policy.approval
    if not (request and request.final_quorum and is_properly_approved(request)):
        return False
    if not (agreement := agreement_on(policy, request)):
        return False
    agreed, seen = agreement.terms, agreement.minimum_days
    if goes_under and not (agreed.waive_minimum and seen is not None and seen == policy.waived_days):
        return False
    if agreed.export_keep and span_of(policy.export_keep or "0h") < span_of(agreed.export_keep):
        return False
    return agreed.enabled and span_of(agreed.keep) <= policy.span


def is_for_another_store(policy: Policy) -> bool:
    return policy.approval is not None and not is_for_pinned_store(policy.approval)


def accepted_losses(policy: Policy) -> Losses:
    """For the archive one operator's word is enough, with a waiver or without."""
    agreement = agreement_on(policy, policy.approval) if policy.table == Table.DLQ else None
    return agreement.losses if agreement else policy.accepted_losses


def reasons_to_renew(policy: Policy) -> list[str]:
    if not policy.deletes:
        return []
    losses = beyond(known_losses(policy.table), accepted_losses(policy)) if is_exported(policy) else []
    another_store = [_("It was approved for another job store")] if is_for_another_store(policy) else []
    return [*another_store, *in_words(losses)]
