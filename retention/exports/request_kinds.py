"""Deleting an export before its time, as a kind of request."""

from typing import Any

from django.contrib.humanize.templatetags.humanize import intcomma
from django.core.cache import cache
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from approvals.canonical import digest_of
from approvals.errors import Conflict
from approvals.kinds import Kind, register
from approvals.models import Request
from retention.exports import lifetime
from retention.exports.lifetime import RemovalTerms
from retention.exports.writing import kept_export
from retention.holds.models import Hold
from retention.installation import problems

_SEARCH_STANDS = 24 * 3600  # seconds


@register
class ExportDeletionKind(Kind):
    name = lifetime.KIND
    label = gettext_lazy("Deletion of an export")
    template = "exports/request.html"

    def title(self, request: Request) -> str:
        return _("Delete the export of run %(run)s") % {"run": RemovalTerms.read(request.terms).run}

    def check_still_holds(self, request: Request) -> None:
        export = kept_export(RemovalTerms.read(request.terms).run)
        if lifetime.removal_terms(export) != RemovalTerms.read(request.terms):
            message = _("The export has changed since this request was made. Make a new one.")
            raise Conflict(message, "stale_request")
        # Searching the rows is slow, so it is done once for each new hold. Approving searches in any case.
        holds = Hold.objects.in_force().filter(table=export.table, placed_at__gte=request.created_at)
        newer, key = list(holds.order_by("pk").values_list("pk", "id_count")), f"holds_searched:{request.pk}"
        if newer and cache.get(key) != digest_of(newer):
            if obstacle := lifetime.hold_over_export(export):
                raise obstacle
            cache.set(key, digest_of(newer), _SEARCH_STANDS)

    def check_ready(self, request: Request) -> None:
        lifetime.check_removable(kept_export(RemovalTerms.read(request.terms).run))
        for kind in (problems.RENAMED, problems.RESTORED):
            if alert := kind.standing():
                raise Conflict(kind.words(**alert.facts).text, "deletion_stopped")

    def carry_out(self, request: Request, actor: Any) -> None:
        lifetime.remove(actor, kept_export(RemovalTerms.read(request.terms).run), request)

    def warnings(self, request: Request) -> list[str]:
        return [_("Deletes the only copy: it cannot be undone")]

    def destroys(self, request: Request) -> bool:
        return True

    def approve_label(self, request: Request) -> str:
        count = RemovalTerms.read(request.terms).row_count
        label = ngettext("Approve deletion of %(count)s row", "Approve deletion of %(count)s rows", count)
        return label % {"count": intcomma(count)}
