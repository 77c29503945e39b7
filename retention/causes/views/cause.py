"""One cause's page, and what is done to a cause."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import pgettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from approvals.text import is_storable
from retention.accounts.models import Role
from retention.causes.forms import MarkForm, NoteForm
from retention.causes.listing import one_cause
from retention.causes.models import Mark, RootCause
from retention.causes.reads import lag
from retention.causes.samples import MOST_CHARACTERS
from retention.causes.services import add_note, mark_causes, read_samples, remove_note, reveal_samples
from retention.causes.views.listing import PAGE_SIZE
from retention.filters.forms import can_be_named, filter_query
from retention.filters.id_lists import as_text
from retention.holds.coverage import Coverage
from retention.jobs.services import COUNT_SECONDS, looking
from retention.safeguards.models import Safeguards
from retention.store.filters import Filter, Selection
from retention.store.tables import Table
from retention.web.access import actor_of, requires
from retention.web.forms import errors_on, status_of
from retention.web.regions import render_region
from retention.web.reloads import once
from retention.web.shown import shows

_JOBS_SHOWN = 8
_IDS_TO_COPY = 200
_NAMES_SHOWN = 8
_NOTES_SHOWN = 100


def _named(request: HttpRequest) -> list[RootCause]:
    ids = set((request.POST if request.method == "POST" else request.GET).getlist("causes"))
    if len(ids) > PAGE_SIZE or not all(map(is_storable, ids)):
        raise BadRequest("not a choice of causes")
    return list(RootCause.objects.filter(pk__in=ids).select_related("marked_by").order_by("exception", "pk"))


def _marks(request: HttpRequest, pk: str | None = None, **_page_options: Any) -> dict[str, str]:
    """So that nobody dismisses a return, or overrules a colleague, unseen."""
    causes = RootCause.objects.filter(pk=pk) if pk else _named(request)
    return {_("Cause %(id)s") % {"id": each.pk}: _mark_in_words(each) for each in causes}


def _mark_in_words(cause: RootCause) -> str:
    if cause.returned_at:
        return pgettext("a cause's mark", "Returned")
    return str(Mark(cause.mark).label) if cause.mark else _("No mark")


@require_safe
def detail(request: HttpRequest, pk: str) -> HttpResponse:
    return _page(request, pk)


@requires(Role.PAYLOAD_READER)
@require_POST
@never_cache
@once
def reveal(request: HttpRequest, pk: str) -> HttpResponse:
    """Answers with the page itself. After a redirect, the text could be fetched again with no audit entry."""
    return _page(request, pk, samples=reveal_samples(actor_of(request), pk), was_revealed=True)


@requires(Role.OPERATOR)
@require_POST
def note(request: HttpRequest, pk: str) -> HttpResponse:
    form = NoteForm(request.POST)
    if form.is_valid():
        with errors_on(form):
            added = add_note(actor_of(request), pk, text=form.cleaned_data["text"])
            return redirect(f"{added.cause.get_absolute_url()}#notes")
    return _page(request, pk, status=status_of(form), form=form)


@requires(Role.OPERATOR)
@require_POST
def unnote(request: HttpRequest, pk: str, note_id: int) -> HttpResponse:
    remove_note(actor_of(request), pk, note_id)
    messages.success(request, _("The note is removed."))
    return redirect("causes:detail", pk)


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_marks)
def mark(request: HttpRequest) -> HttpResponse:
    if not (causes := _named(request)):
        messages.info(request, _("Tick the causes to mark first."))
        return redirect("jobs:dlq")
    form = MarkForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with errors_on(form):
            mark_causes(actor_of(request), [each.pk for each in causes], **form.cleaned_data)
            messages.success(request, _("The mark is saved."))
            return redirect("jobs:dlq" if causes[1:] else causes[0])
    return render(request, "causes/mark.html", {"form": form, "causes": causes}, status=status_of(form))


@require_safe
@never_cache
def samples(request: HttpRequest, pk: str) -> HttpResponse:
    context = {
        "cause": RootCause.objects.get(pk=pk),
        "samples": (found := read_samples(actor_of(request), pk)),
        "is_hidden": found is None,
        "most_characters": MOST_CHARACTERS,
    }
    return render_region(request, "causes/samples.html", context, title=_("Sample messages"))


@require_safe
def jobs(request: HttpRequest, pk: str) -> HttpResponse:
    chosen = Filter(causes=(RootCause.objects.get(pk=pk).pk,))
    with looking(COUNT_SECONDS) as store:
        behind = lag(store)
        rows = store.scan(Selection(Table.DLQ, chosen), limit=_IDS_TO_COPY + 1, newest_first=True)
    context = {
        "lag": behind,
        "rows": rows[:_JOBS_SHOWN],
        "held": Coverage.of(Table.DLQ).held_keys(rows[:_JOBS_SHOWN]),
        "ids": as_text([row.key for row in rows]) if len(rows) <= _IDS_TO_COPY else "",
        "query": filter_query(chosen),
    }
    return render_region(request, "causes/jobs.html", context, title=_("Newest jobs"))


@shows(_marks)
def _page(request: HttpRequest, pk: str, *, status: int = 200, **more: Any) -> HttpResponse:
    listed = one_cause(pk)
    cause, summary, chosen = listed.record, listed.summary, Filter(causes=(pk,))
    notes = list(cause.notes.select_related("author").order_by("-pk")[: _NOTES_SHOWN + 1])
    context = {
        "listed": listed,
        "cause": cause,
        "summary": summary,
        "name": cause.exception.rpartition(".")[2],
        "query": filter_query(chosen),
        "notes": notes[:_NOTES_SHOWN],
        "has_older_notes": len(notes) > _NOTES_SHOWN,
        "form": NoteForm(),
        "is_hidden": Safeguards.current().sensitive_payloads and "samples" not in more,
        "most_characters": MOST_CHARACTERS,
    }
    if summary:
        context["places"] = [
            _places(_("Queues"), "queues", summary.queues, chosen),
            _places(_("Types"), "types", summary.types, chosen),
        ]
    return render(request, "causes/detail.html", context | more, status=status)


def _places(title: str, part: str, counts: Mapping[str, int], chosen: Filter) -> dict[str, Any]:
    def query(name: str) -> str:
        narrower: dict[str, Any] = {part: (name,)}
        return filter_query(replace(chosen, **narrower)) if can_be_named(name) else ""

    rows = [(name, count, query(name)) for name, count in islice(counts.items(), _NAMES_SHOWN)]
    return {"title": title, "rows": rows, "more": len(counts) - len(rows)}
