"""The purge, as a kind of request."""

from typing import Any

from django.contrib.humanize.templatetags.humanize import intcomma
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from approvals.kinds import Kind, register
from approvals.models import Request, State
from retention.clocks.services import earliest_now
from retention.core.actors import WORKER
from retention.policies import additions
from retention.policies.approval_host import waivers_of
from retention.policies.models import Safeguards
from retention.policies.pin import check_is_for_pinned_store
from retention.purges.purge_review import review_of
from retention.runs.authority import ALLOWANCE_PERIOD
from retention.runs.starting import start_purge

_WARNINGS = {
    "waive_minimum": gettext_lazy("Waives the minimum retention"),
    "skip_export": gettext_lazy("No export: it cannot be undone"),
}


def allowance_left() -> int:
    """Rows that may still be purged without approval. A purge uses up its whole count when it is granted."""
    allowance = Safeguards.current().unapproved_rows_per_day
    recent = Request.objects.filter(
        kind="purge", state=State.APPROVED, final_quorum=0, closed_at__gt=earliest_now() - ALLOWANCE_PERIOD
    )
    return max(0, allowance - sum(found["row_count"] for found in recent.values_list("findings", flat=True)))


@register
class PurgeKind(Kind):
    name = "purge"
    label = gettext_lazy("DLQ purge")
    template = "purges/requests/purge.html"

    def title(self, request: Request) -> str:
        if not (count := request.findings.get("row_count")):
            return _("Purge of the DLQ")
        title = ngettext("Purge of %(count)s failed job", "Purge of %(count)s failed jobs", count)
        return title % {"count": intcomma(count)}

    def check_still_holds(self, request: Request) -> None:
        check_is_for_pinned_store(request)

    def needs_no_approval(self, request: Request) -> bool:
        return not self.warnings(request) and request.findings["row_count"] <= allowance_left()

    def carry_out(self, request: Request, actor: Any) -> None:
        start_purge(actor or WORKER, request)

    def warnings(self, request: Request) -> list[str]:
        waivers = [str(_WARNINGS[waiver]) for waiver in waivers_of(request.terms)]
        return waivers + additions.in_words(request.findings.get("losses", []))

    def destroys(self, request: Request) -> bool:
        return True

    def approve_label(self, request: Request) -> str:
        count = request.findings.get("row_count", 0)
        label = ngettext("Approve purge of %(count)s job", "Approve purge of %(count)s jobs", count)
        return label % {"count": intcomma(count)}

    def copy_url(self, request: Request) -> str:
        return f"{reverse('purges:new')}?copy={request.pk}"

    def page_context(self, request: Request) -> dict[str, Any]:
        return review_of(request)
