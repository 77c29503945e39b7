"""The DLQ browser. The page reads one screenful of rows; whatever counts is a region that loads later."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_safe

from retention.filters.forms import DlqFilterForm, can_be_named, filter_query
from retention.holds.coverage import Coverage
from retention.jobs.services import COUNT_SECONDS, PAGE_SECONDS, dlq_page, position_of
from retention.safeguards.models import Safeguards
from retention.store.connection import open_store
from retention.store.errors import StoreTimeout
from retention.store.filters import Filter, Selection
from retention.store.interface import Dimension, JobStore
from retention.store.rows import Group, from_stamp, to_stamp
from retention.store.tables import Table
from retention.web.charts import Chart, histogram
from retention.web.paging import page_url
from retention.web.regions import render_region

PAGE_SIZE = 50
MOST_GROUPS = 250
# Rows that take longer than this to find are loaded after the page, like the counts.
_FIRST_PAINT_SECONDS = 0.2

_DAY = timedelta(days=1)
_STEPS = [timedelta(minutes=m) for m in (1, 5, 15, 30, 60, 180, 360)] + [_DAY * d for d in (1, 7, 28, 91)]
_MOST_BARS = 60
# One row dated in the year 1 or 9999 must not flatten the rest. The outer bars take in such rows.
_FURTHEST_BACK, _FURTHEST_AHEAD = _DAY * 3650, _DAY


class Grouping(NamedTuple):
    label: Any
    dimensions: tuple[Dimension, ...]


_GROUPINGS = {
    "all": Grouping(gettext_lazy("All three"), ("queue", "type", "reason")),
    "queue": Grouping(gettext_lazy("Queue"), ("queue",)),
    "type": Grouping(gettext_lazy("Type"), ("type",)),
    "reason": Grouping(gettext_lazy("Reason"), ("reason",)),
}


@require_safe
def dlq(request: HttpRequest) -> HttpResponse:
    form = DlqFilterForm(request.GET)
    if not form.is_valid():
        return render(request, "jobs/dlq/browser.html", {"form": form}, status=400)
    context = {
        "form": form,
        "query": filter_query(form.chosen),
        "by": _grouping_name(request),
        "is_first_page": not (request.GET.get("older") or request.GET.get("newer")),
    }
    try:
        context |= _rows(request, form.chosen, _FIRST_PAINT_SECONDS)
    except StoreTimeout:
        context["rows_are_slow"] = True
    return render(request, "jobs/dlq/browser.html", context)


@require_safe
def rows(request: HttpRequest) -> HttpResponse:
    context = _rows(request, _chosen(request), PAGE_SECONDS)
    return render_region(request, "jobs/dlq/rows.html", context, title=_("DLQ"))


@require_safe
def summary(request: HttpRequest) -> HttpResponse:
    chosen, safeguards = _chosen(request), Safeguards.current()
    selection, cutoff = Selection(Table.DLQ, chosen), timezone.now() - safeguards.minimum_for(Table.DLQ)
    context: dict[str, Any] = {"minimum_days": safeguards.minimum_dlq_days}
    with open_store(time_limit=COUNT_SECONDS) as store:
        for total in store.summarize(selection, []):
            context |= {
                "total": total,
                "old_enough": store.count(replace(selection, cutoff=to_stamp(cutoff))),
                "over_time": failures_over_time(store, chosen, total, cutoff),
            }
    return render_region(request, "jobs/dlq/summary.html", context, title=_("DLQ"))


@require_safe
def groups(request: HttpRequest) -> HttpResponse:
    chosen, by = _chosen(request), _grouping_name(request)
    dimensions = _GROUPINGS[by].dimensions
    with open_store(time_limit=COUNT_SECONDS) as store:
        found = store.summarize(Selection(Table.DLQ, chosen), dimensions, limit=MOST_GROUPS + 1)
    context = {
        "by": by,
        "dimensions": dimensions,
        "groupings": [(name, each.label, filter_query(chosen, by=name)) for name, each in _GROUPINGS.items()],
        "groups": [(group, _query_of_group(chosen, group)) for group in found[:MOST_GROUPS]],
        "has_more": len(found) > MOST_GROUPS,
    }
    return render_region(request, "jobs/dlq/groups.html", context, title=_("DLQ"))


def _rows(request: HttpRequest, chosen: Filter, seconds: float) -> dict[str, Any]:
    try:
        older, newer = position_of(request.GET.get("older")), position_of(request.GET.get("newer"))
    except ValidationError:
        raise BadRequest("not a cursor") from None
    with open_store(time_limit=seconds) as store:
        page, queues = dlq_page(store, chosen, size=PAGE_SIZE, older=older, newer=newer), store.queues()
    return {
        "rows": page.rows,
        "query": filter_query(chosen),
        "held": Coverage.of(Table.DLQ).held_keys(page.rows),
        "unnameable": {row.key for row in page.rows if not can_be_named(row.key)},
        "known_queues": queues,
        "is_narrowed": chosen != Filter() or bool(older),
        "next_url": page.older and page_url(request, older=page.older),
        "previous_url": page.newer and page_url(request, newer=page.newer),
        "first_url": page.newer and page_url(request),
    }


def _chosen(request: HttpRequest) -> Filter:
    form = DlqFilterForm(request.GET)
    if not form.is_valid():
        raise BadRequest("not a filter")
    return form.chosen


def _grouping_name(request: HttpRequest) -> str:
    return name if (name := request.GET.get("by", "")) in _GROUPINGS else "all"


def _query_of_group(chosen: Filter, group: Group) -> str:
    """The filter in use, narrowed to the group. Empty if no filter can say exactly that."""
    if not (can_be_named(group.queue) and can_be_named(group.type)):
        return ""
    narrowed = replace(
        chosen,
        queues=chosen.queues if group.queue is None else (group.queue,),
        types=chosen.types if group.type is None else (group.type,),
        failure_reasons=chosen.failure_reasons if group.reason is None else (group.reason,),
    )
    return filter_query(narrowed)


def failures_over_time(store: JobStore, chosen: Filter, total: Group, purgeable_before: datetime) -> Chart:
    edges = _edges(from_stamp(total.oldest), from_stamp(total.newest))
    counts = store.histogram(Selection(Table.DLQ, chosen), [to_stamp(edge) for edge in edges])

    def link(start: datetime | None, end: datetime | None) -> str:
        after = max(filter(None, (start, chosen.after)), default=None)
        before = min(filter(None, (end, chosen.before)), default=None)
        return f"{reverse('jobs:dlq')}?{filter_query(replace(chosen, after=after, before=before))}"

    line = purgeable_before if total.oldest < to_stamp(purgeable_before) <= total.newest else None
    chart = histogram(_("Failures over time"), edges, counts, cutoff=line, link=link, unit=_("Failed jobs"))
    if chart.cutoff:
        return replace(chart, cutoff=chart.cutoff._replace(label=_("Minimum retention")))
    return chart


def _edges(oldest: datetime, newest: datetime) -> list[datetime]:
    """On the viewer's round minutes, hours or midnights. The first bar starts with the oldest row."""
    now = timezone.now()
    oldest, newest = (min(max(end, now - _FURTHEST_BACK), now + _FURTHEST_AHEAD) for end in (oldest, newest))
    step = next(step for step in _STEPS if (newest - oldest) / step < _MOST_BARS)
    edge = timezone.localtime(oldest).replace(hour=0, minute=0, second=0, microsecond=0)
    if step < _DAY:
        # Days are counted on the wall clock, and shorter steps in real time, so a clock change loses none.
        edge = edge.astimezone(UTC)
        edge += (oldest - edge) // step * step
    edges: list[datetime] = []
    while (edge := edge + step) <= newest or len(edges) < 2:
        edges.append(edge.astimezone(UTC))
    return edges
