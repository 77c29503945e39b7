"""The requests that weaken a protection: a DLQ policy, looser safeguards, the release of a hold."""

from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.kinds import Kind, register
from approvals.models import Request
from retention.core.errors import Conflict, describe
from retention.policies import additions, editing, holds, safeguards
from retention.policies.keep import keep_in_words
from retention.policies.models import Hold, Policy, Safeguards, scope_in_words
from retention.policies.pin import check_is_for_pinned_store
from retention.policies.policy_input import check_minimum


def _stale(why: str) -> Conflict:
    return Conflict(_("This request is out of date: %(why)s Make a new one.") % {"why": why}, "stale_request")


@register
class PolicyKind(Kind):
    name = "policy"
    label = gettext_lazy("DLQ policy")
    template = "policies/requests/policy.html"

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
        if terms["dlq_policies"] != editing.dlq_policies() or terms["before"] != (policy and policy.terms()):
            raise _stale(_("the DLQ's policies have changed since it was made."))
        if terms["after"] and terms["after"]["keep"] != (terms["before"] or {}).get("keep"):
            try:
                check_minimum(terms["after"])
            except ValidationError as error:
                raise _stale(describe(error)) from None

    def carry_out(self, request: Request, actor: Any) -> None:
        policy = Policy.objects.get(pk=request.terms["policy"]) if request.terms["policy"] else Policy()
        editing.apply_terms(actor, policy, request.terms["after"], reason=request.reason, request=request)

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


@register
class SafeguardsKind(Kind):
    name = "safeguards"
    label = gettext_lazy("Safeguards")
    template = "policies/requests/safeguards.html"

    def title(self, request: Request) -> str:
        names = safeguards.loosened(request.terms["before"], request.terms["after"])
        labels = "; ".join(str(safeguards.SAFEGUARDS[name].label) for name in names)
        return _("Loosen the safeguards: %(names)s") % {"names": labels}

    def check_still_holds(self, request: Request) -> None:
        current = safeguards.values_of(Safeguards.current())
        if any(current[name] != value for name, value in request.terms["before"].items()):
            raise _stale(_("these safeguards have changed since it was made."))
        try:
            safeguards.check_quorum(current, request.terms["after"])
        except ValidationError as error:
            raise _stale(" ".join(error.messages)) from None

    def carry_out(self, request: Request, actor: Any) -> None:
        safeguards.apply_values(actor, request.terms["after"], reason=request.reason, request=request)

    def approve_label(self, request: Request) -> str:
        return _("Approve looser safeguards")

    def copy_url(self, request: Request) -> str:
        return f"{reverse('policies:edit_safeguards')}?{urlencode(request.terms['after'])}"


@register
class HoldReleaseKind(Kind):
    name = "hold_release"
    label = gettext_lazy("Release of a hold")
    template = "policies/requests/hold_release.html"

    def title(self, request: Request) -> str:
        return _("Release hold %(id)s") % {"id": request.terms["hold"]}

    def check_still_holds(self, request: Request) -> None:
        hold = Hold.objects.get(pk=request.terms["hold"])
        holds.check_in_force(hold)
        if hold.id_count != request.terms["id_count"]:
            raise _stale(_("a restore has put more rows under this hold since it was made."))

    def carry_out(self, request: Request, actor: Any) -> None:
        holds.release(actor, Hold.objects.get(pk=request.terms["hold"]), request)

    def approve_label(self, request: Request) -> str:
        return _("Approve the release")

    def copy_url(self, request: Request) -> str:
        in_force = Hold.objects.in_force().filter(pk=request.terms["hold"]).exists()
        return reverse("policies:release", args=[request.terms["hold"]]) if in_force else ""

    def page_context(self, request: Request) -> dict[str, Any]:
        return {"hold": Hold.objects.select_related("placed_by").get(pk=request.terms["hold"])}
