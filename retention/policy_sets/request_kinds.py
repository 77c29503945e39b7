"""A policy set, as a kind of request."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from approvals.kinds import out_of_date, register
from approvals.models import Request
from retention.core.errors import describe
from retention.policies.agreements import Agreement, AuthorisingKind
from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.policies.terms import Terms, check_export_keep
from retention.policy_sets import services
from retention.policy_sets.plans import Plan, digest_of_policies
from retention.safeguards.models import Safeguards
from retention.store.pin import check_is_for_pinned_store


@register
class PolicySetKind(AuthorisingKind):
    name = services.KIND
    label = gettext_lazy("Policy set")
    template = "policy_sets/request.html"

    def title(self, request: Request) -> str:
        plan = Plan.read(request.terms)
        counts = {"new": len(plan.created), "changed": len(plan.edited), "removed": len(plan.removed)}
        return _("Policy set: %(new)d new, %(changed)d changed, %(removed)d removed") % counts

    def agreed_terms(self, request: Request, policy: Policy) -> Agreement | None:
        # Asked once for each policy, so the others are passed over unread. A policy is never respelt.
        for after in filter(None, (change["after"] for change in request.terms["changes"])):
            if (
                after["table"] == policy.table
                and tuple(map(after.get, Conditions._fields)) == policy.conditions
            ):
                terms = Terms.read(after)
                minimum = request.terms["minimum_days"][terms.table] if terms.waive_minimum else None
                return Agreement(terms, minimum, request.terms["losses"].get(terms.table, []))
        return None

    def check_still_holds(self, request: Request) -> None:
        check_is_for_pinned_store(request)
        plan, safeguards = Plan.read(request.terms), Safeguards.current()
        if plan.policies_digest != digest_of_policies(Policy.objects.all()):
            raise out_of_date(_("the policies have changed since it was made."))
        if any(safeguards.minimum_for(table).days != days for table, days in plan.minimum_days.items()):
            raise out_of_date(_("a minimum age has changed since it was made."))
        try:
            for change in plan.changes:
                if change.after:
                    check_export_keep(change.before, change.after)
        except ValidationError as error:
            raise out_of_date(describe(error)) from None

    def duplicates(self, request: Request, other: Request) -> bool:
        return request.terms == other.terms

    def carry_out(self, request: Request, actor: Any) -> None:
        services.carry_out(actor, Plan.read(request.terms), reason=request.reason, request=request)

    def warnings(self, request: Request) -> list[str]:
        return Plan.read(request.terms).warnings()

    def destroys(self, request: Request) -> bool:
        return True

    def exposes(self, request: Request) -> list[str]:
        return sorted(request.terms["minimum_days"])

    def approve_label(self, request: Request) -> str:
        count = len(request.terms["changes"])
        return ngettext("Approve %(count)d change", "Approve %(count)d changes", count) % {"count": count}

    def page_context(self, request: Request) -> dict[str, Any]:
        return {"plan": Plan.read(request.terms)}
