"""The release of a hold, as a kind of request."""

from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.kinds import Kind, out_of_date, register
from approvals.models import Request
from retention.holds import services as holds
from retention.holds.models import Hold
from retention.holds.services import ReleaseTerms


@register
class HoldReleaseKind(Kind):
    name = "hold_release"
    label = gettext_lazy("Release of a hold")
    template = "holds/request.html"

    def title(self, request: Request) -> str:
        return _("Release hold %(id)s") % {"id": ReleaseTerms.read(request.terms).hold}

    def check_still_holds(self, request: Request) -> None:
        terms = ReleaseTerms.read(request.terms)
        hold = Hold.objects.get(pk=terms.hold)
        holds.check_in_force(hold)
        if hold.id_count != terms.id_count:
            raise out_of_date(_("a restore has put more rows under this hold since it was made."))

    def duplicates(self, request: Request, other: Request) -> bool:
        return ReleaseTerms.read(request.terms).hold == ReleaseTerms.read(other.terms).hold

    def carry_out(self, request: Request, actor: Any) -> None:
        holds.release(actor, Hold.objects.get(pk=ReleaseTerms.read(request.terms).hold), request)

    def exposes(self, request: Request) -> list[str]:
        return [ReleaseTerms.read(request.terms).table]

    def approve_label(self, request: Request) -> str:
        return _("Approve the release")

    def copy_url(self, request: Request) -> str:
        hold = Hold.objects.in_force().filter(pk=ReleaseTerms.read(request.terms).hold).first()
        return reverse("holds:release", args=[hold.pk]) if hold else ""

    def page_context(self, request: Request) -> dict[str, Any]:
        return {
            "hold": Hold.objects.select_related("placed_by").get(pk=ReleaseTerms.read(request.terms).hold)
        }
