"""Opening a hold's or a purge's form on the ids of some jobs: a search's results, or those of a cause.

The ids are written into the form, so its button acts on exactly the jobs that its page counted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from retention.causes.reads import Lag, lag, with_causes
from retention.core.errors import Conflict
from retention.filters.forms import DlqFilterForm, filter_query
from retention.filters.validation import MAX_IDS
from retention.searches.models import Search
from retention.searches.services import found_ids, searches_for
from retention.store.filters import Filter, Selection
from retention.store.tables import Table
from retention.web.access import actor_of
from retention.web.addresses import required_id
from retention.web.components.figures import number
from retention.web.counting import store_for_page

View = Callable[[HttpRequest], HttpResponse]


@dataclass(frozen=True)
class Taken:
    table: Table
    ids: list[str]
    search: Search | None = None
    chosen: Filter | None = None  # with causes
    lag: Lag | None = None


class CannotTake(Exception):
    def __init__(self, why: str, back_url: str, status: int = 409) -> None:
        super().__init__(why)
        self.back_url, self.status = back_url, status


def takes_ids(view: View) -> View:
    """Where the ids cannot be had there is no form, since the rest of it would choose other jobs."""

    @wraps(view)
    def explained(request: HttpRequest) -> HttpResponse:
        try:
            return view(request)
        except CannotTake as refusal:
            return render(request, "filters/not_taken.html", {"refusal": refusal}, status=refusal.status)

    return explained


def taken_from_search(request: HttpRequest, *, dlq_only: bool = False) -> Taken | None:
    if "search" not in request.GET:
        return None
    pk = required_id(request, "search")
    search = searches_for(actor_of(request)).get(pk=pk)
    back_url = reverse("searches:detail", args=[search.pk])
    if any(request.GET.getlist("causes") + request.GET.getlist("ids")):
        raise CannotTake(_("Give a search, or causes or ids, but not both."), back_url, 400)
    if dlq_only and search.table != Table.DLQ:
        raise CannotTake(_("This search is of the archive, and a purge deletes only from the DLQ."), back_url)
    try:
        table, ids = found_ids(actor_of(request), search.pk)
    except Conflict as conflict:
        raise CannotTake(str(conflict), back_url) from None
    return Taken(table, ids, search=search)


def taken_by_cause(query: QueryDict) -> Taken | None:
    """For a hold: the jobs that match now, as far as the index knows."""
    if not any(query.getlist("causes")):
        return None
    form = DlqFilterForm(query)
    if query.get("table") not in (None, "", Table.DLQ):
        raise CannotTake(_("Only DLQ rows have a cause. Leave this part out."), reverse("jobs:dlq"), 400)
    if not form.is_valid():
        why = " ".join(str(error) for errors in form.errors.values() for error in errors)
        raise CannotTake(why, reverse("jobs:dlq"), 400)
    with store_for_page() as store:
        behind = lag(store)
        rows = with_causes(store).scan(Selection(Table.DLQ, form.chosen), limit=MAX_IDS + 1, committed=True)
    back_url = f"{reverse('jobs:dlq')}?{filter_query(form.chosen)}"
    if len(rows) > MAX_IDS:
        why = _(
            "More than %(limit)s jobs match, and a hold takes no more ids than that. Hold one period at a "
            "time, or remove the cause from the filter and hold its queues and types."
        )
        raise CannotTake(why % {"limit": number(MAX_IDS)}, back_url)
    if not rows and behind.unindexed:
        why = _("No job that is indexed so far matches. Jobs still to be indexed: %(count)s. Try again soon.")
        raise CannotTake(why % {"count": number(behind.unindexed)}, back_url)
    if not rows:
        raise CannotTake(_("No job in the DLQ matches now, so there are no ids to hold."), back_url)
    return Taken(Table.DLQ, [row.key for row in rows], chosen=form.chosen, lag=behind)
