"""Looser safeguards, as a kind of request."""

from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.kinds import Kind, out_of_date, register
from approvals.models import Request
from retention.safeguards import services as safeguards
from retention.safeguards.models import Safeguards
from retention.safeguards.services import SafeguardsTerms
from retention.store.tables import Table


@register
class SafeguardsKind(Kind):
    name = "safeguards"
    label = gettext_lazy("Safeguards")
    template = "safeguards/request.html"

    def title(self, request: Request) -> str:
        terms = SafeguardsTerms.read(request.terms)
        names = safeguards.loosened(terms.before, terms.after)
        labels = "; ".join(str(safeguards.SAFEGUARDS[name].label) for name in names)
        return _("Loosen the safeguards: %(names)s") % {"names": labels}

    def check_still_holds(self, request: Request) -> None:
        terms, current = SafeguardsTerms.read(request.terms), safeguards.values_of(Safeguards.current())
        if any(current[name] != value for name, value in terms.before.items()):
            raise out_of_date(_("these safeguards have changed since it was made."))
        try:
            safeguards.check_quorum(current, terms.after)
        except ValidationError as error:
            raise out_of_date(" ".join(error.messages)) from None

    def duplicates(self, request: Request, other: Request) -> bool:
        return request.terms == other.terms

    def carry_out(self, request: Request, actor: Any) -> None:
        after = SafeguardsTerms.read(request.terms).after
        safeguards.apply_values(actor, after, reason=request.reason, request=request)

    def exposes(self, request: Request) -> list[str]:
        terms = SafeguardsTerms.read(request.terms)
        minimums = {"minimum_dlq_days": Table.DLQ, "minimum_archive_days": Table.ARCHIVE}
        return [minimums[name] for name in safeguards.loosened(terms.before, terms.after) if name in minimums]

    def approve_label(self, request: Request) -> str:
        return _("Approve looser safeguards")

    def copy_url(self, request: Request) -> str:
        return f"{reverse('safeguards:edit')}?{urlencode(SafeguardsTerms.read(request.terms).after)}"
