"""The DLQ browser. The page reads one screenful of rows; whatever counts is a region that loads later."""

from dataclasses import replace
from typing import Any, NamedTuple

from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_safe

from retention.policies.coverage import Coverage
from retention.policies.models import Safeguards
from retention.purges.browsing import COUNT_SECONDS, PAGE_SECONDS, dlq_page, position_of
from retention.purges.pages.dlq_chart import failures_over_time
from retention.purges.pages.filter_forms import DlqFilterForm, can_be_named, filter_query
from retention.store.connection import open_store
from retention.store.errors import StoreTimeout
from retention.store.filters import Filter, Selection
from retention.store.interface import Dimension
from retention.store.rows import Group
from retention.store.stamps import to_stamp
from retention.store.tables import Table
from retention.web.paging import page_url
from retention.web.regions import render_region

PAGE_SIZE = 50
MOST_GROUPS = 250
# Rows that take longer than this to find are loaded after the page, like the counts.
_FIRST_PAINT_SECONDS = 0.2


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
        return render(request, "purges/dlq/browser.html", {"form": form}, status=400)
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
    return render(request, "purges/dlq/browser.html", context)


@require_safe
def rows(request: HttpRequest) -> HttpResponse:
    context = _rows(request, _chosen(request), PAGE_SECONDS)
    return render_region(request, "purges/dlq/rows.html", context, title=_("DLQ"))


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
    return render_region(request, "purges/dlq/summary.html", context, title=_("DLQ"))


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
    return render_region(request, "purges/dlq/groups.html", context, title=_("DLQ"))


def _rows(request: HttpRequest, chosen: Filter, seconds: float) -> dict[str, Any]:
    try:
        older, newer = position_of(request.GET.get("older")), position_of(request.GET.get("newer"))
    except ValidationError:
        raise BadRequest("not a cursor") from None
    with open_store(time_limit=seconds) as store:
        page, queues = dlq_page(store, chosen, size=PAGE_SIZE, older=older, newer=newer), store.queues()
    return {
        "rows": page.rows,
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
