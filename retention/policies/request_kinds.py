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
from retention.core.periods import keep_in_words
from retention.policies import services
from retention.policies.conditions import scope_in_words
from retention.policies.models import Policy
from retention.policies.terms import PolicyRequestTerms, Terms, check_minimum
from retention.store import additions
from retention.store.pin import check_is_for_pinned_store
from retention.store.tables import Table


@register
class PolicyKind(Kind):
    name = "policy"
    label = gettext_lazy("DLQ policy")
    template = "policies/request.html"

    def title(self, request: Request) -> str:
        terms = PolicyRequestTerms.read(request.terms)
        whole = terms.after or terms.before
        assert whole
        names = {"scope": scope_in_words(whole.table, whole.conditions), "keep": keep_in_words(whole.keep)}
        if terms.after is None:
            return _("Remove the policy for %(scope)s") % names
        if terms.before is None:
            return _("New policy for %(scope)s: keep %(keep)s") % names
        if terms.before == terms.after:
            return _("Renew the policy for %(scope)s: keep %(keep)s") % names
        return _("Change the policy for %(scope)s: keep %(keep)s") % names

    def check_still_holds(self, request: Request) -> None:
        check_is_for_pinned_store(request)
        terms = PolicyRequestTerms.read(request.terms)
        policy = Policy.objects.filter(pk=terms.policy).first() if terms.policy else None
        if terms.dlq_policies != services.dlq_policies() or terms.before != (policy and Terms.of(policy)):
            raise out_of_date(_("the DLQ's policies have changed since it was made."))
        if terms.after:
            try:
                check_minimum(terms.before, terms.after)
            except ValidationError as error:
                raise out_of_date(describe(error)) from None

    def duplicates(self, request: Request, other: Request) -> bool:
        ours, theirs = PolicyRequestTerms.read(request.terms), PolicyRequestTerms.read(other.terms)
        return (ours.policy, ours.after, ours.losses) == (theirs.policy, theirs.after, theirs.losses)

    def carry_out(self, request: Request, actor: Any) -> None:
        terms = PolicyRequestTerms.read(request.terms)
        policy = Policy.objects.get(pk=terms.policy) if terms.policy else Policy()
        services.apply_terms(actor, policy, terms.after, reason=request.reason, request=request)

    def warnings(self, request: Request) -> list[str]:
        return additions.in_words(PolicyRequestTerms.read(request.terms).losses)

    def destroys(self, request: Request) -> bool:
        return True

    def exposes(self, request: Request) -> list[str]:
        return [Table.DLQ]

    def approve_label(self, request: Request) -> str:
        is_removal = PolicyRequestTerms.read(request.terms).after is None
        return _("Approve the removal") if is_removal else _("Approve this policy")

    def copy_url(self, request: Request) -> str:
        terms = PolicyRequestTerms.read(request.terms)
        if terms.policy and not Policy.objects.filter(pk=terms.policy).exists():
            return ""
        if terms.after is None:
            return reverse("policies:delete", args=[terms.policy])
        if terms.before == terms.after:
            return reverse("policies:renew", args=[terms.policy])
        changed = {
            name: "" if value is None else value
            for name, value in terms.after.as_json().items()
            if not terms.before or value != getattr(terms.before, name)
        }
        path = reverse("policies:edit", args=[terms.policy]) if terms.before else reverse("policies:new")
        return f"{path}?{urlencode(changed)}"

    def page_context(self, request: Request) -> dict[str, Any]:
        return {"terms": PolicyRequestTerms.read(request.terms)}
