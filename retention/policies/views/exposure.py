"""The part of a request's page that counts, in the job store, what approving it would expose."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from approvals.models import Request, State
from retention.holds.models import Hold
from retention.holds.services import ReleaseTerms
from retention.policies.changes import PolicyChange
from retention.policies.models import Policy
from retention.policies.previews import policy_exposure, rows_between
from retention.policies.releases import release_exposure
from retention.policies.terms import PolicyRequestTerms
from retention.policies.views.policies import age_chart
from retention.safeguards.services import SafeguardsTerms, loosened
from retention.store.interface import JobStore
from retention.store.tables import Table
from retention.web.counting import store_for_page
from retention.web.regions import is_htmx, reload_page, render_region

_MINIMUMS = {"minimum_dlq_days": Table.DLQ, "minimum_archive_days": Table.ARCHIVE}


def _of_policy(store: JobStore, stored: dict[str, Any]) -> dict[str, Any]:
    terms = PolicyRequestTerms.read(stored)
    change = PolicyChange.of(terms.before, terms.after, requested=True)
    exposure = policy_exposure(store, change)
    return {
        "change": change,
        "exposure": exposure,
        "chart": exposure.preview and age_chart(store, exposure.preview, lasting_only=True),
    }


def _of_safeguards(store: JobStore, stored: dict[str, Any]) -> dict[str, Any]:
    terms = SafeguardsTerms.read(stored)
    before, after = terms.before, terms.after
    return {
        "minimums": [
            {
                "table": table,
                "rows": rows_between(store, table, youngest_days=after[name], oldest_days=before[name]),
                "overtaken": [
                    policy
                    for policy in Policy.objects.filter(table=table)
                    if policy.deletes and policy.span.days < before[name] and policy.waived_days is None
                ],
            }
            for name, table in _MINIMUMS.items()
            if name in loosened(before, after)
        ]
    }


def _of_release(store: JobStore, stored: dict[str, Any]) -> dict[str, Any]:
    hold = Hold.objects.get(pk=ReleaseTerms.read(stored).hold)
    return {
        "exposure": release_exposure(store, hold),
        "temporary_holds": Hold.objects.temporary(hold.table).exclude(pk=hold.pk),
    }


_COUNTERS = {
    "policy": (_of_policy, "policies/request_exposure.html"),
    "safeguards": (_of_safeguards, "safeguards/request_exposure.html"),
    "hold_release": (_of_release, "holds/request_exposure.html"),
}


@require_safe
def request_exposure(request: HttpRequest, request_id: int) -> HttpResponse:
    asked = Request.objects.get(pk=request_id, kind__in=list(_COUNTERS))
    if asked.state != State.PENDING:
        return reload_page() if is_htmx(request) else redirect(asked)
    count, template = _COUNTERS[asked.kind]
    with store_for_page() as store:
        context = count(store, asked.terms)
    return render_region(request, template, context, title=_("What it would expose"))
