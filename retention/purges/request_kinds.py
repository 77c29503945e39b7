"""The purge, as a kind of request."""

from collections.abc import Sequence
from typing import Any

from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Q
from django.urls import reverse
from django.utils import dateformat, timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext, pgettext

from approvals.kinds import Kind, register
from approvals.models import OPEN_STATES, Request, State
from retention.clocks.services import earliest_now
from retention.core.actors import WORKER
from retention.exports.lifetime import undo_if_approved
from retention.purges import early, overlaps
from retention.purges.causes import breakdowns_of
from retention.purges.models import Preparation
from retention.requests.host import waivers_of
from retention.runs.engine.authority import ALLOWANCE_PERIOD
from retention.runs.services import start_purge
from retention.runs.terms import PurgeTerms, not_before_in
from retention.safeguards.models import Safeguards
from retention.store import additions
from retention.store.pin import check_is_for_pinned_store

_WARNINGS = {
    "waive_minimum": gettext_lazy("Waives the minimum retention"),
    "skip_export": gettext_lazy("No export: it cannot be undone"),
}

_LARGE_SHARE, _NEARLY_ALL = 0.5, 0.99  # of the DLQ
_GROUPS_AT_A_GLANCE = 5


def allowance_left() -> int:
    """Rows that may still be purged without approval.

    A purge uses up its whole count for a day from when it is granted, and for a day from when it starts.
    """
    allowance, since = Safeguards.current().unapproved_rows_per_day, earliest_now() - ALLOWANCE_PERIOD
    lately = Q(closed_at__gt=since) | Q(run__started_at__gt=since)
    recent = Request.objects.filter(lately, kind="purge", state=State.APPROVED, final_quorum=0)
    return max(0, allowance - sum(found["row_count"] for found in recent.values_list("findings", flat=True)))


@register
class PurgeKind(Kind):
    name = "purge"
    label = gettext_lazy("DLQ purge")
    template = "purges/request.html"

    def title(self, request: Request) -> str:
        if not (count := request.findings.get("row_count")):
            return _("Purge of the DLQ")
        title = ngettext("Purge of %(count)s failed job", "Purge of %(count)s failed jobs", count)
        return title % {"count": intcomma(count)}

    def check_still_holds(self, request: Request) -> None:
        check_is_for_pinned_store(request)

    def needs_no_approval(self, request: Request) -> bool:
        count = request.findings["row_count"]
        more_than_shown = Preparation.objects.filter(rowset__request=request, most_unapproved__lt=count)
        return not self.warnings(request) and count <= allowance_left() and not more_than_shown.exists()

    def carry_out(self, request: Request, actor: Any) -> None:
        start_purge(actor or WORKER, request)

    def warnings(self, request: Request) -> list[str]:
        waivers = [str(_WARNINGS[waiver]) for waiver in waivers_of(request.terms)]
        return waivers + additions.in_words(request.findings.get("losses", []))

    def remarks(self, request: Request) -> list[str]:
        if not (start := not_before_in(request.terms)) or request.state not in (
            State.PENDING,
            State.APPROVED,
        ):
            return []
        # In UTC, since one message goes to people in any zone.
        when = dateformat.format(start, f"l, {pgettext('date format', 'j M Y')}, H:i") + " UTC"
        return [_("It starts no earlier than %(when)s.") % {"when": when}]

    def cautions(self, requests: Sequence[Request]) -> dict[int, list[str]]:
        # Not among the `warnings`, which would take the daily allowance from nearly every purge.
        found = overlaps.cautions(requests)
        for pk, text in early.warnings(requests).items():
            found[pk].insert(0, text)
        for pk, breakdown in breakdowns_of(requests).items():
            found[pk][:0] = breakdown.warnings
        return found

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


def review_of(request: Request) -> dict[str, Any]:
    found, safeguards = request.findings, Safeguards.current()
    context: dict[str, Any] = {"found": found, "minimum_days": safeguards.minimum_dlq_days}
    if start := not_before_in(request.terms):
        context |= {"not_before": start, "start_has_passed": start <= timezone.now()}
    if request.state in OPEN_STATES:
        context["undo"] = undo_if_approved(
            skip_export=PurgeTerms.read(request.terms).skip_export,
            safeguards=safeguards,
            export_keep=found.get("export_keep"),
            request=request,
        )
    if not found.get("row_count"):
        return context
    groups = found["groups"]
    # The table's size comes from the engine's statistics, which lag behind an incident.
    table_rows = max(found["table_rows"], found["row_count"] + sum(found["left_out"].values()))
    return context | {
        "causes": breakdowns_of([request]).get(request.pk),
        "is_pending": request.state == State.PENDING,
        "table_rows": table_rows,
        "is_large_share": found["row_count"] >= table_rows * _LARGE_SHARE,
        "is_nearly_all": found["row_count"] > table_rows * _NEARLY_ALL,
        "largest_groups": groups[:_GROUPS_AT_A_GLANCE],
        "further_groups": groups[_GROUPS_AT_A_GLANCE:],
        "further_count": found["group_count"] - _GROUPS_AT_A_GLANCE,
        "unlisted_groups": found["group_count"] - len(groups),
        "unlisted_rows": found["row_count"] - sum(group["rows"] for group in groups),
    }
