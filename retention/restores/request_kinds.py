"""Restoring one job store's rows into another, as a kind of request."""

from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.kinds import Kind, register
from approvals.models import Request
from retention.exports.writing import kept_export
from retention.filters.validation import abridged
from retention.restores.services import check_restorable, queue_restore
from retention.runs.models import Run
from retention.runs.terms import RestoreRequestTerms
from retention.store.pin import check_is_for_pinned_store
from retention.store.rows import StoreIdentity


@register
class RestoreKind(Kind):
    name = "restore"
    label = gettext_lazy("Restore into another job store")
    template = "restores/request.html"

    def title(self, request: Request) -> str:
        return _("Restore the jobs of run %(run)s into another job store") % {"run": _terms(request).run}

    def check_still_holds(self, request: Request) -> None:
        check_is_for_pinned_store(request)
        kept_export(_terms(request).run)

    def check_ready(self, request: Request) -> None:
        check_restorable(_source(request))

    def duplicates(self, request: Request, other: Request) -> bool:
        return request.terms == other.terms

    def carry_out(self, request: Request, actor: Any) -> None:
        queue_restore(actor, _source(request), _terms(request).chosen, request.reason, request)

    def warnings(self, request: Request) -> list[str]:
        return [_("These jobs were deleted from another job store")]

    def approve_label(self, request: Request) -> str:
        return _("Approve the restore")

    def page_context(self, request: Request) -> dict[str, Any]:
        return {
            "source": _source(request),
            "chosen": abridged(_terms(request).chosen),
            "deleted_from": StoreIdentity(**_terms(request).deleted_from),
            "restored_into": StoreIdentity(**_terms(request).store),
        }


def _terms(request: Request) -> RestoreRequestTerms:
    return RestoreRequestTerms.read(request.terms)


def _source(request: Request) -> Run:
    return Run.objects.get(pk=_terms(request).run)
