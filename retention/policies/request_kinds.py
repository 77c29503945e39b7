"""A change to one policy, as a kind of request."""

from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from approvals.kinds import out_of_date, register
from approvals.models import Request
from retention.core.errors import describe
from retention.core.periods import keep_in_words
from retention.policies import services
from retention.policies.agreements import Agreement, AuthorisingKind
from retention.policies.conditions import scope_in_words
from retention.policies.loosening import Loosening, goes_further, loosenings_in_words
from retention.policies.models import Policy
from retention.policies.rules import Rules
from retention.policies.terms import PolicyRequestTerms, Terms, check_export_keep, check_minimum
from retention.store import additions
from retention.store.pin import check_is_for_pinned_store


@register
class PolicyKind(AuthorisingKind):
    name = "policy"
    label = gettext_lazy("Policy")
    template = "policies/request.html"

    def title(self, request: Request) -> str:
        terms = PolicyRequestTerms.read(request.terms)
        whole = terms.whole
        names = {"scope": scope_in_words(whole.table, whole.conditions), "keep": keep_in_words(whole.keep)}
        if terms.after is None:
            return _("Remove the policy for %(scope)s") % names
        if terms.before is None:
            return _("New policy for %(scope)s: keep %(keep)s") % names
        if terms.before == terms.after:
            return _("Renew the policy for %(scope)s: keep %(keep)s") % names
        return _("Change the policy for %(scope)s: keep %(keep)s") % names

    def agreed_terms(self, request: Request, policy: Policy) -> Agreement | None:
        terms = PolicyRequestTerms.read(request.terms)
        return Agreement(terms.after, terms.minimum_days, terms.losses) if terms.after else None

    def check_still_holds(self, request: Request) -> None:
        check_is_for_pinned_store(request)
        terms = PolicyRequestTerms.read(request.terms)
        table, conditions = terms.whole.table, terms.whole.conditions
        policy = Policy.objects.with_conditions(table, conditions).first()
        if (terms.policy, terms.before) != ((policy.pk, Terms.of(policy)) if policy else (None, None)):
            raise out_of_date(_("the policy has changed since it was made."))
        now = Rules.of(table)
        if terms.minimum_days is not None and now.safeguards.minimum_for(table).days > terms.minimum_days:
            raise out_of_date(_("the minimum that it waives has been raised since."))
        if terms.after:
            try:
                check_minimum(terms.before, terms.after)
                check_export_keep(terms.before, terms.after)
            except ValidationError as error:
                raise out_of_date(describe(error)) from None
        then = Rules(table, terms.policies, now.safeguards)
        shown, real = (
            (each, services.once_approved(each, terms.before, terms.after)) for each in (then, now)
        )
        if goes_further(shown, real, conditions):
            raise out_of_date(_("other policies have changed, and it would now do more than was asked."))

    def check_ready(self, request: Request) -> None:
        terms = PolicyRequestTerms.read(request.terms)
        if terms.before is None:
            services.check_room(terms.whole.table)

    def duplicates(self, request: Request, other: Request) -> bool:
        ours, theirs = PolicyRequestTerms.read(request.terms), PolicyRequestTerms.read(other.terms)
        return (ours.policy, ours.after, ours.losses) == (theirs.policy, theirs.after, theirs.losses)

    def carry_out(self, request: Request, actor: Any) -> None:
        terms = PolicyRequestTerms.read(request.terms)
        policy = Policy.objects.get(pk=terms.policy) if terms.policy else Policy()
        services.apply_terms(actor, policy, terms.after, reason=request.reason, request=request)

    def warnings(self, request: Request) -> list[str]:
        terms = PolicyRequestTerms.read(request.terms)
        found = []
        if (days := terms.minimum_days) is not None:
            text = ngettext("Waives the minimum of %(days)d day", "Waives the minimum of %(days)d days", days)
            found.append(text % {"days": days})
        found += loosenings_in_words(
            [Loosening.read(each) for each in terms.loosenings], terms.loosening_count
        )
        return found + additions.in_words(terms.losses)

    def destroys(self, request: Request) -> bool:
        return True

    def exposes(self, request: Request) -> list[str]:
        return [PolicyRequestTerms.read(request.terms).whole.table]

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
