from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.filters.forms import initial_from
from retention.holds.coverage import Coverage
from retention.jobs.downloads import ids_file
from retention.searches import services
from retention.searches.forms import SearchForm
from retention.searches.models import RESULTS_LIFE, SEARCHABLE, Search
from retention.store.tables import Table
from retention.web.access import actor_of, requires
from retention.web.forms import errors_on, status_of
from retention.web.navigation import roles_for_links
from retention.web.paging import keyset_page
from retention.web.regions import render_region
from retention.worker.health import is_alive

_COLUMN_LABELS = {
    "Payload": gettext_lazy("Payload"),
    "Tags": gettext_lazy("Tags"),
    "ErrorDetails": gettext_lazy("Error"),
    "CreatedBy": gettext_lazy("Created by"),
}


@require_safe
@never_cache
def search_list(request: HttpRequest) -> HttpResponse:
    """Open to every viewer, so that one without the role learns why."""
    if Role.PAYLOAD_READER not in roles_for_links(request):
        return render(request, "searches/list.html")
    return _form_page(request, SearchForm(initial=initial_from(request.GET), table=_table_in(request.GET)))


@requires(Role.PAYLOAD_READER)
@require_POST
@never_cache
@sensitive_post_parameters("text")
def start(request: HttpRequest) -> HttpResponse:
    form = SearchForm(request.POST, table=_table_in(request.POST))
    if form.is_valid():
        with errors_on(form):
            text, chosen = form.cleaned_data["text"], form.chosen.as_json()
            return redirect(
                services.start_search(actor_of(request), table=form.table, text=text, filter=chosen)
            )
    return _form_page(request, form)


def _table_in(data: QueryDict) -> Table:
    if (name := data.get("table", Table.DLQ)) not in SEARCHABLE:
        raise BadRequest("not a table of jobs")
    return Table(name)


def _form_page(request: HttpRequest, form: SearchForm) -> HttpResponse:
    context = {
        "form": form,
        "tables": [(table, _link_to(table, request.GET)) for table in SEARCHABLE],
        "page": keyset_page(request, services.searches_for(actor_of(request)), size=20),
        "days_kept": RESULTS_LIFE.days,
    }
    return render(request, "searches/list.html", context, status=status_of(form))


def _link_to(table: Table, query: QueryDict) -> str:
    """With the parts of the filter that both tables have."""
    shared = QueryDict(f"table={table}", mutable=True)
    for part in ("queues", "types", "ids", "after", "before"):
        shared.setlist(part, query.getlist(part))
    return shared.urlencode()


@requires(Role.PAYLOAD_READER)
@require_safe
@never_cache
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "searches/detail.html", _standing(request, pk))


@requires(Role.PAYLOAD_READER)
@require_safe
def progress(request: HttpRequest, pk: int) -> HttpResponse:
    context = _standing(request, pk)
    search: Search = context["search"]
    return render_region(
        request, "searches/progress.html", context, title=str(search), stop=not search.is_active
    )


def _standing(request: HttpRequest, pk: int) -> dict[str, Any]:
    search = services.searches_for(actor_of(request)).get(pk=pk)
    context: dict[str, Any] = {"search": search, "poll_every": None}
    if search.is_active:
        context |= {"poll_every": 2, "lacks_worker": not is_alive()}
    if search.rows_expected is not None:
        context["rows_expected"] = max(search.rows_expected, search.rows_read)
    if not services.is_for_this_store(search):
        return context | {"is_for_another_store": True}
    page = keyset_page(request, services.matches_of(search))
    return context | {
        "page": page,
        "matches": [(match, [_COLUMN_LABELS[name] for name in match.columns]) for match in page],
        "held": Coverage.of(Table(search.table)).held_keys([match.row for match in page]),
    }


@requires(Role.PAYLOAD_READER)
@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    search = services.cancel_search(actor_of(request), pk)
    messages.success(request, _("The search is cancelled, and its text is dropped."))
    return redirect(search)


@requires(Role.PAYLOAD_READER)
@require_safe
def ids(request: HttpRequest, pk: int) -> HttpResponseBase:
    return ids_file([services.found_ids(actor_of(request), pk)[1]], f"search-{pk}")
