"""Restoring what a run deleted, or a part of it."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_http_methods, require_POST

from approvals.models import Request
from retention.accounts.models import Role
from retention.core.errors import refusal_of
from retention.exports.lifetime import undo_of
from retention.filters.forms import FilterForm, initial_from
from retention.jobs.services import COUNT_SECONDS
from retention.requests.views import to_request
from retention.restores.services import (
    check_restorable,
    meant_in,
    preview_restore,
    start_restore,
    unmatched_in,
)
from retention.runs.engine.commit import HOLD_PERIOD
from retention.runs.models import Run
from retention.store.connection import open_store
from retention.store.pin import is_pinned
from retention.store.tables import Table
from retention.web.access import actor_of, requires
from retention.web.forms import NoteField, errors_on, status_of
from retention.web.regions import render_region
from retention.web.shown import shows


class RestoreForm(FilterForm):
    reason = NoteField(
        label=gettext_lazy("Why are these jobs needed?"),
        help_text=gettext_lazy("The audit history keeps this."),
        rows=3,
    )


def to_restore(request: HttpRequest, started: Run | Request) -> HttpResponse:
    if isinstance(started, Request):
        return to_request(request, started)
    messages.success(request, _("The restore is queued."))
    return redirect(started)


def _facts(_request: HttpRequest, run_id: int) -> dict[str, Any]:
    source = Run.objects.get(pk=run_id)
    return {
        _("Deleted"): source.deleted,
        _("In doubt"): source.in_doubt,
        _("Needs approval"): not is_pinned(source.store),
    }


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_facts)
def restore(request: HttpRequest, run_id: int) -> HttpResponse:
    source = Run.objects.get(pk=run_id)
    sent = request.POST if request.method == "POST" else None
    form = RestoreForm(sent, initial=initial_from(request.GET), table=Table(source.table))
    unmatched = None
    if form.is_valid():
        with errors_on(form):
            unmatched = unmatched_in(source, meant_in(source, form.chosen))
            form.check_was_shown(unmatched)
            chosen, reason = form.chosen.as_json(), form.cleaned_data["reason"]
            return to_restore(request, start_restore(actor_of(request), run_id, filter=chosen, reason=reason))
    context = {
        "form": form,
        "source": source,
        "unmatched": unmatched,
        "obstacle": refusal_of(check_restorable, source),
        "undo": undo_of(source) if source.perhaps_deleted else None,
        "needs_approval": not is_pinned(source.store),
        "earlier": source.restores.order_by("pk"),
        "hold_days": HOLD_PERIOD.days,
    }
    return render(request, "restores/new.html", context, status=status_of(form))


@requires(Role.OPERATOR)
@require_POST
def preview(request: HttpRequest, run_id: int) -> HttpResponse:
    """Changes nothing. It is a POST because the form may hold 100,000 ids."""
    source = Run.objects.get(pk=run_id)
    check_restorable(source)
    form = FilterForm(request.POST, table=Table(source.table))
    context: dict[str, Any] = {"form": form, "source": source}
    if form.is_valid():
        with open_store(time_limit=COUNT_SECONDS) as store:
            found = preview_restore(store, source, form.chosen)
        context |= {"found": found, "returning": found.row_count - found.already_present}
    return render_region(request, "restores/preview.html", context, title=_("What would come back"))
