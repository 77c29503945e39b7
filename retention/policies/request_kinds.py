"""A DLQ policy, as a kind of request."""

from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.kinds import Kind, out_of_date, register
from approvals.models import Request
from retention.core.errors import describe
from retention.policies import services
from retention.policies.models import Policy, scope_in_words
from retention.policies.periods import keep_in_words
from retention.policies.terms import check_minimum
from retention.store import additions
from retention.store.pin import check_is_for_pinned_store


@register
class PolicyKind(Kind):
    name = "policy"
    label = gettext_lazy("DLQ policy")
    template = "policies/request.html"

    def title(self, request: Request) -> str:
        before, after = request.terms["before"], request.terms["after"]
        names = {"scope": scope_in_words((before or after)["table"], (before or after)["queue"])}
        if after is None:
            return _("Remove the policy for %(scope)s") % names
        names["keep"] = keep_in_words(after["keep"])
        if before is None:
            return _("New policy for %(scope)s: keep %(keep)s") % names
        if before == after:
            return _("Renew the policy for %(scope)s: keep %(keep)s") % names
        return _("Change the policy for %(scope)s: keep %(keep)s") % names

    def check_still_holds(self, request: Request) -> None:
        check_is_for_pinned_store(request)
        terms = request.terms
        policy = Policy.objects.filter(pk=terms["policy"]).first()
        if terms["dlq_policies"] != services.dlq_policies() or terms["before"] != (policy and policy.terms()):
            raise out_of_date(_("the DLQ's policies have changed since it was made."))
        if terms["after"] and terms["after"]["keep"] != (terms["before"] or {}).get("keep"):
            try:
                check_minimum(terms["after"])
            except ValidationError as error:
                raise out_of_date(describe(error)) from None

    def carry_out(self, request: Request, actor: Any) -> None:
        policy = Policy.objects.get(pk=request.terms["policy"]) if request.terms["policy"] else Policy()
        services.apply_terms(actor, policy, request.terms["after"], reason=request.reason, request=request)

    def warnings(self, request: Request) -> list[str]:
        return additions.in_words(request.terms.get("losses", []))

    def destroys(self, request: Request) -> bool:
        return True

    def approve_label(self, request: Request) -> str:
        return _("Approve this policy") if request.terms["after"] else _("Approve the removal")

    def copy_url(self, request: Request) -> str:
        policy_id, before, after = (request.terms[part] for part in ("policy", "before", "after"))
        if before and not Policy.objects.filter(pk=policy_id).exists():
            return ""
        if after is None:
            return reverse("policies:delete", args=[policy_id])
        if before == after:
            return reverse("policies:renew", args=[policy_id])
        changed = {name: value for name, value in after.items() if not before or value != before[name]}
        path = reverse("policies:edit", args=[policy_id]) if before else reverse("policies:new")
        return (
            f"{path}?{urlencode({name: '' if value is None else value for name, value in changed.items()})}"
        )
