"""Planning and applying a policy set. It applies whole or not at all, by one request if need be."""

from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import decisions
from approvals.models import Request, State
from approvals.services import cancel, open_request
from approvals.text import clean_note
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.accounts.service_accounts import has_enough_approvers, require_operator_or_service
from retention.audit.actions import PUT_POLICY_SET, Subject
from retention.audit.recording import change, refusals
from retention.core.actors import Actor
from retention.notifications.outbox import in_installation_language
from retention.policies.models import Policy
from retention.policies.services import apply_terms, look_at_the_dlq
from retention.policy_sets.checking import Key, clean_set, key_of, settle_names
from retention.policy_sets.files import PolicyFile
from retention.policy_sets.plans import Plan, make_plan
from retention.store.tables import Table

KIND = "policy_set"


def plan_set(actor: Actor, file: PolicyFile) -> Plan:
    """Changes nothing, and tells no more than the policies do."""
    require(actor, Role.VIEWER)
    settle_names(file)
    return _plan(file)


def put_set(actor: Actor, file: PolicyFile, *, reason: str = "") -> Plan | Request:
    """The plan that was carried out, or the request that waits for approval."""
    with refusals(actor, PUT_POLICY_SET, Subject("policy")):
        require_operator_or_service(actor)
        settle_names(file)
    if any(entry.values.get("table") == Table.DLQ for entry in file.entries):
        look_at_the_dlq()
    with change(actor, PUT_POLICY_SET, Subject("policy")):
        require_operator_or_service(actor)
        reason, plan = clean_note(reason, "reason", required=False), _plan(file)
        pending = list(Request.objects.filter(kind=KIND, state=State.PENDING, expires_at__gt=timezone.now()))
        same = _asked_already(actor, plan, pending)
        if actor.is_service:
            # Its repository has moved on, even if only back to the policies in force.
            for outdated in (each for each in pending if each.requester == actor.user and each != same):
                _withdraw(actor, outdated)
        if plan.needs_approval:
            return same or open_request(actor, kind=KIND, terms=plan.as_json(), reason=reason)
        carry_out(actor, plan, reason=reason)
        return plan


def carry_out(actor: Actor, plan: Plan, *, reason: str, request: Request | None = None) -> None:
    """Only under the console's lock, for a plan that needs no approval or that `request` agrees to."""
    existing = _existing()
    for each in plan.changes:
        policy = existing[key_of(each.before)] if each.before else Policy()
        apply_terms(actor, policy, each.after, reason=reason, request=request)


def _existing() -> dict[Key, Policy]:
    return {key_of(policy): policy for policy in Policy.objects.all()}


def _plan(file: PolicyFile) -> Plan:
    existing = _existing()
    return make_plan(existing, clean_set(file, existing))


def _asked_already(actor: Actor, plan: Plan, pending: list[Request]) -> Request | None:
    """A person is refused for repeating another's request, but that would only break a pipeline."""
    terms = plan.as_json()
    same = (each for each in pending if each.terms == terms)
    request = next((each for each in same if actor.is_service or each.requester == actor.user), None)
    # Asking again is how an approver who came later gets a say.
    if request and decisions.lacks_approvers(request) and actor.user and has_enough_approvers(actor.user):
        return None
    return request


def _withdraw(actor: Actor, request: Request) -> None:
    with in_installation_language():
        comment = _("The pipeline has put a newer set.")
    cancel(actor, request.pk, comment=comment)
