"""The period report as a page. It shows the document that is signed, and reads nothing else."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import dateformat, timezone
from django.utils.translation import gettext as _
from django.utils.translation import pgettext
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.audit.findings import Finding
from retention.audit.models import Verification
from retention.receipts.forms import PeriodForm
from retention.receipts.period.document import period_report
from retention.receipts.period.files import download
from retention.receipts.period.periods import Period, usual_periods
from retention.safeguards.services import SAFEGUARDS
from retention.store.tables import Table
from retention.web.access import actor_of, requires
from retention.web.charts import Bar, Chart, bars
from retention.web.forms import errors_on, status_of

# Of each list. The files have them all.
MOST_SHOWN = 1000
_TABLES = (Table.DLQ, Table.ARCHIVE, Table.METRICS)


@require_safe
@requires(Role.AUDITOR)
def page(request: HttpRequest) -> HttpResponse:
    form = PeriodForm(request.GET or None)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with errors_on(form):
            context |= _laid_out(period_report(actor_of(request), form.period), form.period)
    chosen = form.period if "report" in context else None
    context["choices"] = [(name, _url("report", each), each == chosen) for name, each in usual_periods()]
    return render(request, "receipts/report/page.html", context, status=status_of(form))


@require_POST
@requires(Role.AUDITOR)
def file(request: HttpRequest, extension: str) -> HttpResponse:
    form = PeriodForm(request.GET)
    if not form.is_valid():
        raise BadRequest
    return download(actor_of(request), form.period, extension)


def _url(name: str, period: Period) -> str:
    query = urlencode({part: moment.isoformat() for part, moment in vars(period).items()})
    return f"{reverse(f'receipts:{name}')}?{query}"


def _laid_out(report: dict[str, Any], period: Period) -> dict[str, Any]:
    verification, deletions = report["verification"], report["deletions"]
    by_table = {table: [each for each in deletions if each["table"] == table] for table in _TABLES}
    full = verification["latest_full"]
    return {
        "report": report,
        "most": MOST_SHOWN,
        "json_url": _url("report_json", period),
        "csv_url": _url("report_csv", period),
        "findings": [
            Finding(**{name: value for name, value in finding.items() if name != "text"})
            for finding in verification["findings"]
        ],
        "full_state": Verification.State(full["state"]).label if full else "",
        "has_exceptions": any(report["exceptions"].values()),
        "no_copy": _by_policy(report["exceptions"]["no_copy"]),
        "tables": [(table.label, rows) for table, rows in by_table.items() if rows],
        "charts": [
            _chart(table, rows, period) for table, rows in by_table.items() if report["totals"][table]
        ],
        "safeguards": [
            (SAFEGUARDS[name].label if name in SAFEGUARDS else name, value)
            for name, value in report["at_start"]["safeguards"].items()
        ],
    }


def _by_policy(deletions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A policy that never exports would otherwise bury the purges under its nightly runs."""
    groups: dict[tuple[Any, ...], dict[str, Any]] = {}
    for deletion in deletions:
        key = (deletion["policy"], deletion["copy"]) if deletion["policy"] else (deletion["run"],)
        group = groups.setdefault(key, {**deletion, "deleted": 0, "runs": 0})
        group["deleted"] += deletion["deleted"]
        group["runs"] += 1
    return sorted(groups.values(), key=lambda group: group["table"] != Table.DLQ)


def _chart(table: Table, deletions: list[dict[str, Any]], period: Period) -> Chart:
    """One for each table, since the archive's numbers would flatten the DLQ's."""
    starts = list(_bar_starts(period))
    counts = [0] * len(starts)
    for deletion in deletions:
        for step in deletion["counted"]:
            day = timezone.localdate(datetime.fromisoformat(step["at"]))
            counts[bisect_right(starts, day) - 1] += step["rows"]
    in_one_year = starts[0].year == starts[-1].year
    pattern = pgettext("date format", "j M") if in_one_year else pgettext("date format", "j M Y")
    labels = (dateformat.format(datetime.combine(day, time()), pattern) for day in starts)
    title = _("Rows deleted: %(table)s") % {"table": table.label}
    items = [Bar(label, count) for label, count in zip(labels, counts, strict=True)]
    return bars(title, items, axis=_("From"), unit=title)


def _bar_starts(period: Period) -> Iterator[date]:
    """Days, weeks or months, in the viewer's zone."""
    first, last = timezone.localdate(period.after), timezone.localdate(period.before - timedelta.resolution)
    length = (last - first).days + 1
    for day in (first + timedelta(days=number) for number in range(length)):
        if day == first or length <= 35 or (day.weekday() == 0 if length <= 190 else day.day == 1):
            yield day
