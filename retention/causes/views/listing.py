"""The table of causes: its top on the DLQ's page, and all of it on a page of its own."""

from dataclasses import replace
from typing import Any

from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from retention.causes.listing import Listed, lag_now, list_causes
from retention.causes.models import Index, RootCause
from retention.causes.news import FAR_BEHIND
from retention.causes.reads import problem
from retention.causes.summaries import Trend
from retention.filters.forms import DlqFilterForm, filter_query
from retention.jobs.services import COUNT_SECONDS
from retention.store.errors import StoreError
from retention.store.filters import Filter
from retention.web.regions import is_htmx, render_region
from retention.worker.health import is_alive

# On the DLQ's page. New and growing causes come first, but never crowd out the largest.
TOP, TOP_PRESSING = 15, 8
PAGE_SIZE = 100  # so many ids also fit in an address
# A count that takes longer than this is left to the first refresh.
_FIRST_PAINT_SECONDS = 0.2
# A filter's causes are added up for each look. In a larger DLQ, that is done after the page has opened.
_ADDED_UP_AT_ONCE = 200_000
_REFRESH_SECONDS = 4


@require_safe
def every_cause(request: HttpRequest) -> HttpResponse:
    chosen = _chosen(request)
    gone = RootCause.objects.exclude(mark="").select_related("marked_by").order_by("-marked_at")
    table = _table(chosen, page=request.GET.get("page") or "1")
    context = {
        "causes": table,
        "filter": chosen.as_json() if chosen != Filter() else None,
        "gone": [each for each in gone if each.pk not in table["ids"]][:PAGE_SIZE]
        if chosen == Filter()
        else [],
    }
    return render(request, "causes/list.html", context)


@require_safe
def table(request: HttpRequest) -> HttpResponse:
    if not is_htmx(request):
        return every_cause(request)
    causes = _table(_chosen(request), page=request.GET.get("page"), seconds=COUNT_SECONDS)
    return render_region(request, "causes/table.html", {"causes": causes}, stop=not causes["every"])


def top_causes(chosen: Filter) -> dict[str, Any]:
    """What `causes/region.html` shows on the DLQ's page."""
    if chosen.without_causes() != Filter() and Index.current().row_count > _ADDED_UP_AT_ONCE:
        return {"url": _url(chosen), "every": _REFRESH_SECONDS, "is_deferred": True}
    return _table(chosen)


def _table(
    chosen: Filter, *, page: str | None = None, seconds: float = _FIRST_PAINT_SECONDS
) -> dict[str, Any]:
    """What `causes/table.html` shows. With no page, only the top."""
    progress = _progress(seconds)
    behind = progress and progress["lag"]
    causes = [] if behind and behind.is_outdated else list_causes(chosen)
    news = sorted((each for each in causes if each.is_news), key=_urgency)
    rest = [each for each in causes if not each.is_news]
    pressing = news + [each for each in rest if each.trend == Trend.GROWING]
    calm = [each for each in rest if each.trend != Trend.GROWING]

    context: dict[str, Any] = {}
    if page is None:
        first = pressing[: max(TOP_PRESSING, TOP - len(calm))]
        shown = first + calm[: TOP - len(first)]
    else:
        part = Paginator(pressing + calm, PAGE_SIZE).get_page(page)
        shown, page = list(part), str(part.number)
        context = {
            "next_url": part.has_next() and f"?{filter_query(chosen, page=part.number + 1)}",
            "previous_url": part.has_previous() and f"?{filter_query(chosen, page=part.number - 1)}",
        }
    return context | {
        "rows": [(each, _query_of(chosen, [each])) for each in shown],
        "ids": {each.record.pk for each in causes},
        "count": len(causes),
        "news_count": len(news),
        "total": sum(each.row_count for each in causes),
        "has_more": page is None and len(shown) < len(causes),
        "query": filter_query(chosen),
        "other_parts": list(QueryDict(filter_query(chosen.without_causes())).lists()),
        "all_but_news": _query_of(chosen, rest) if news and 0 < len(rest) <= PAGE_SIZE else "",
        "url": _url(chosen, page=page) if page else _url(chosen),
        "every": _REFRESH_SECONDS if progress else None,
        "progress": progress,
    }


def _progress(seconds: float) -> dict[str, Any] | None:
    """None once the index has caught up."""
    try:
        lag, trouble = lag_now(seconds), problem()
    except StoreError as error:
        lag, trouble = None, "" if seconds == _FIRST_PAINT_SECONDS else str(error)
    if lag and lag.is_complete:
        return None
    return {
        "lag": lag,
        "indexed": Index.current().row_count,
        "is_far_behind": lag and lag.unindexed > FAR_BEHIND,
        "problem": trouble,
        "lacks_worker": not is_alive(),
    }


def _url(chosen: Filter, **more: str) -> str:
    return f"{reverse('causes:table')}?{filter_query(chosen, **more)}"


def _urgency(cause: Listed) -> tuple[bool, bool]:
    return not cause.record.returned_at, bool(cause.record.mark)


def _query_of(chosen: Filter, causes: list[Listed]) -> str:
    return filter_query(replace(chosen, causes=tuple(each.record.pk for each in causes)))


def _chosen(request: HttpRequest) -> Filter:
    form = DlqFilterForm(request.GET)
    if not form.is_valid():
        raise BadRequest("not a filter")
    return form.chosen
