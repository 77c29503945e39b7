"""Browsing the DLQ or the archive. A page reads one screenful; what counts is a region that loads later."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_safe

from retention.causes.labels import known_causes
from retention.causes.reads import causes_of, lag
from retention.causes.views.listing import top_causes
from retention.filters.forms import DlqFilterForm, can_be_named, filter_query
from retention.holds.coverage import Coverage
from retention.jobs.downloads import download_ids, download_rows
from retention.jobs.services import (
    COUNT_SECONDS,
    PAGE_SECONDS,
    looking,
    position_of,
    quick_to_count,
    row_page,
)
from retention.safeguards.models import Safeguards
from retention.store.errors import StoreTimeout
from retention.store.filters import Filter, Selection
from retention.store.interface import Dimension, JobStore
from retention.store.rows import Group, Row, from_stamp, to_stamp
from retention.store.tables import Table
from retention.web.access import actor_of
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
def browse(request: HttpRequest, table: Table) -> HttpResponse:
    form, template = _form(request, table), f"jobs/{table}/browser.html"
    context = {**_about(table), "form": form}
    if not form.is_valid():
        return render(request, template, context, status=400)
    context |= {
        "query": filter_query(form.chosen),
        "counts_query": _counts_query(request, form.chosen),
        "by": _grouping_name(request),
        "is_first_page": not (request.GET.get("older") or request.GET.get("newer")),
        "is_by_type": bool(form.chosen.types),
    }
    try:
        context |= _rows(request, Selection(table, form.chosen), _FIRST_PAINT_SECONDS)
    except StoreTimeout:
        context["rows_are_slow"] = True
    if table == Table.DLQ and context["is_first_page"] and "by" not in request.GET:
        context["causes"] = top_causes(form.chosen)
    return render(request, template, context)


@require_safe
def rows(request: HttpRequest, table: Table) -> HttpResponse:
    return _region(request, table, "rows", _rows(request, _selection(request, table), PAGE_SECONDS))


@require_safe
def summary(request: HttpRequest, table: Table) -> HttpResponse:
    asked, minimum = _selection(request, table), Safeguards.current().minimum_for(table)
    cutoff = timezone.now() - minimum
    context: dict[str, Any] = {"minimum_days": minimum.days}
    with looking(COUNT_SECONDS) as store:
        counted = _counted(request, store, asked)
        if counted != asked:
            context |= {"counted_from": counted.filter.after, "query": filter_query(asked.filter)}
        for total in store.summarize(counted, []):
            context |= {
                "total": total,
                "old_enough": store.count(replace(counted, cutoff=to_stamp(cutoff))),
                "over_time": over_time(store, counted, total, cutoff),
            }
    return _region(request, table, "summary", context)


@require_safe
def groups(request: HttpRequest, table: Table) -> HttpResponse:
    asked, by = _selection(request, table), _grouping_name(request)
    groupings = _groupings(table)
    dimensions = groupings.get(by, groupings["all"]).dimensions
    with looking(COUNT_SECONDS) as store:
        counted = _counted(request, store, asked)
        found = store.summarize(counted, dimensions, limit=MOST_GROUPS + 1)
    context = {
        "by": by,
        "dimensions": dimensions,
        "groupings": [
            (name, each.label, _counts_query(request, asked.filter, by=name))
            for name, each in groupings.items()
        ],
        "groups": [(group, _query_of_group(counted.filter, group)) for group in found[:MOST_GROUPS]],
        "has_more": len(found) > MOST_GROUPS,
        "counted_from": counted != asked and counted.filter.after,
    }
    return _region(request, table, "groups", context)


@require_safe
def csv_file(request: HttpRequest, table: Table) -> StreamingHttpResponse:
    return download_rows(actor_of(request), _selection(request, table))


@require_safe
def ids(request: HttpRequest, table: Table) -> StreamingHttpResponse:
    return download_ids(actor_of(request), _selection(request, table))


def _about(table: Table) -> dict[str, Any]:
    urls = {part: reverse(f"jobs:{table}_{part}") for part in ("rows", "summary", "groups", "csv", "ids")}
    return {"table": table.value, "urls": urls | {"browser": reverse(f"jobs:{table}")}}


def _region(request: HttpRequest, table: Table, name: str, context: dict[str, Any]) -> HttpResponse:
    return render_region(request, f"jobs/browser/{name}.html", _about(table) | context, title=table.label)


def _rows(request: HttpRequest, selection: Selection, seconds: float) -> dict[str, Any]:
    try:
        older, newer = position_of(request.GET.get("older")), position_of(request.GET.get("newer"))
    except ValidationError:
        raise BadRequest("not a cursor") from None
    with looking(seconds) as store:
        page, queues = row_page(store, selection, size=PAGE_SIZE, older=older, newer=newer), store.queues()
        unindexed = lag(store).unindexed if selection.filter.causes else 0
    return {
        "unindexed": unindexed,
        **_job_table(selection.table, page.rows),
        "query": filter_query(selection.filter),
        "known_queues": queues,
        "is_narrowed": selection.filter != Filter() or bool(older),
        "next_url": page.older and page_url(request, older=page.older),
        "previous_url": page.newer and page_url(request, newer=page.newer),
        "first_url": page.newer and page_url(request),
    }


def _job_table(table: Table, rows: Sequence[Row]) -> dict[str, Any]:
    """The context of `jobs/job_table.html`."""
    cause_ids = causes_of(rows) if table == Table.DLQ else {}
    causes = known_causes(set(cause_ids.values()))
    return {
        "table": table.value,
        "rows": rows,
        "rows_and_causes": [(row, causes.get(cause_ids.get(row.key, ""))) for row in rows],
        "held": Coverage.of(table).held_keys(rows),
        "unnameable": {row.key for row in rows if not can_be_named(row.key)},
    }


def _form(request: HttpRequest, table: Table) -> DlqFilterForm:
    form = DlqFilterForm(request.GET, table=table)
    # A part that the archive lacks stays if it was given, so that it is refused and not passed over.
    for part in ("failure_reasons", "causes") if table != Table.DLQ else ():
        if not any(request.GET.getlist(part)):
            form.fields.pop(part, None)
    return form


def _selection(request: HttpRequest, table: Table) -> Selection:
    form = _form(request, table)
    if not form.is_valid():
        raise BadRequest("not a filter")
    return Selection(table, form.chosen)


def _counted(request: HttpRequest, store: JobStore, asked: Selection) -> Selection:
    return asked if request.GET.get("count") == "all" else quick_to_count(store, asked)


def _counts_query(request: HttpRequest, chosen: Filter, **more: str) -> str:
    return filter_query(chosen, **more, **({"count": "all"} if request.GET.get("count") == "all" else {}))


def _groupings(table: Table) -> dict[str, Grouping]:
    if table == Table.DLQ:
        return _GROUPINGS
    both = Grouping(_("Queue and type"), ("queue", "type"))
    return {"all": both, "queue": _GROUPINGS["queue"], "type": _GROUPINGS["type"]}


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


def over_time(store: JobStore, selection: Selection, total: Group, purgeable_before: datetime) -> Chart:
    chosen, browser = selection.filter, reverse(f"jobs:{selection.table}")
    edges = _edges(from_stamp(total.oldest), from_stamp(total.newest))
    counts = store.histogram(selection, [to_stamp(edge) for edge in edges])

    def link(start: datetime | None, end: datetime | None) -> str:
        after = max(filter(None, (start, chosen.after)), default=None)
        before = min(filter(None, (end, chosen.before)), default=None)
        return f"{browser}?{filter_query(replace(chosen, after=after, before=before))}"

    line = purgeable_before if total.oldest < to_stamp(purgeable_before) <= total.newest else None
    if selection.table == Table.DLQ:
        title, unit = _("Failures over time"), _("Failed jobs")
    else:
        title, unit = _("Finished jobs over time"), _("Archived jobs")
    chart = histogram(title, edges, counts, cutoff=line, link=link, unit=unit)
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
