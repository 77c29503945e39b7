"""Asking for a purge, with a running estimate of what it would cover."""

from functools import partial
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_http_methods, require_POST

from approvals.models import Request
from retention.accounts.models import Role
from retention.exports.lifetime import undo_if_approved
from retention.filters.forms import FilterForm, initial_from
from retention.filters.meaning import as_meant, existing
from retention.filters.unmatched import Unmatched
from retention.filters.views import taken_from_search, takes_ids
from retention.jobs.services import COUNT_SECONDS, filter_from_fields
from retention.purges.models import Preparation
from retention.purges.request_kinds import allowance_left
from retention.purges.services import check_not_before, estimate, overlapping, request_purge
from retention.requests.host import WAIVERS
from retention.runs.terms import not_before_in
from retention.safeguards.models import Safeguards
from retention.safeguards.services import SAFEGUARDS, values_of
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.filters import Filter
from retention.store.tables import Table
from retention.web.access import actor_of, requires
from retention.web.addresses import optional_id
from retention.web.forms import MomentField, NoteField, errors_on, status_of
from retention.web.regions import render_region
from retention.web.shown import shows


class PurgeTermsForm(FilterForm):
    all_queues = forms.BooleanField(label=gettext_lazy("All queues"), required=False)
    waive_minimum = forms.BooleanField(
        label=gettext_lazy("Waive the minimum retention"),
        help_text=gettext_lazy("Include jobs that failed recently. Holds still apply."),
        required=False,
    )
    skip_export = forms.BooleanField(
        label=gettext_lazy("Skip the export"),
        help_text=gettext_lazy("No copy is kept, so the purge cannot be undone."),
        required=False,
    )
    # Of a time that comes twice, the second: it must not start early.
    not_before = MomentField(
        label=gettext_lazy("Earliest start"),
        help_text=gettext_lazy("In your time zone, and at most 30 days ahead. Nobody can bring it forward."),
        required=False,
        fold=1,
    )

    def make_filter(self, parts: dict[str, Any]) -> Filter:
        if not parts.keys() & {"queues", "ids", "causes", "all_queues"}:
            raise ValidationError({"queues": _("Name a queue or some job ids, or tick “All queues”.")})
        return filter_from_fields(parts, by_cause=True)


class PurgeForm(PurgeTermsForm):
    # The preview writes it: how many rows it said would go at once, with nobody's approval.
    most_unapproved = forms.IntegerField(
        required=False, min_value=0, max_value=2**62, widget=forms.HiddenInput
    )
    reason = NoteField(
        label=gettext_lazy("Why should these jobs go?"),
        help_text=gettext_lazy("The approver reads this, and the audit history keeps it. Paste no payloads."),
        rows=3,
    )


def _safeguards_shown(request: HttpRequest) -> dict[Any, Any]:
    values = values_of(Safeguards.current())
    return {SAFEGUARDS[name].label: values[name] for name in ("minimum_dlq_days", "export_required")}


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_safeguards_shown)
@takes_ids
def new_purge(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _blank_or_copied(request)
    form = PurgeForm(request.POST)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        terms = {
            name: form.cleaned_data[name] for name in ("reason", "not_before", "most_unapproved", *WAIVERS)
        }
        try:
            with errors_on(form):
                if form.chosen.ids:
                    context["unmatched"] = _read_against_the_dlq(form.chosen)[1]
                    form.check_was_shown(context["unmatched"])
                return redirect(request_purge(actor_of(request), filter=form.chosen.as_json(), **terms))
        except StoreError as error:
            # On the form, so that what was typed is not lost.
            form.add_error(None, str(error))
            return render(request, "purges/new.html", context, status=503)
    return render(request, "purges/new.html", context, status=status_of(form))


def _blank_or_copied(request: HttpRequest) -> HttpResponse:
    if (original := _original(request)) is None:
        initial = initial_from(request.GET)
        if taken := taken_from_search(request, dlq_only=True):
            initial |= {"ids": taken.ids, "all_queues": False}
        return render(request, "purges/new.html", {"form": PurgeForm(initial=initial), "taken": taken})
    start = not_before_in(original.terms)
    has_passed = start is not None and start <= timezone.now()
    form = PurgeForm(initial={**_terms_of(original), "not_before": None if has_passed else start})
    context = {"form": form, "original": original, "start_has_passed": has_passed}
    return render(request, "purges/new.html", context)


def _read_against_the_dlq(written: Filter) -> tuple[Filter, Unmatched]:
    with open_store(time_limit=COUNT_SECONDS) as store:
        chosen = as_meant(written, partial(existing, store, Table.DLQ))
        # An id is not said to match nothing on the word of the index, which freezing may contradict.
        return chosen, Unmatched.in_store(store, Table.DLQ, chosen.without_causes())


@requires(Role.OPERATOR)
@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    """Changes nothing. It is a POST because the form may hold 100,000 ids."""
    form = PurgeTermsForm(request.POST)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with errors_on(form):
            context["not_before"] = form.cleaned_data["not_before"]
            check_not_before(context["not_before"], now=timezone.now())
            context |= _outlook(form.chosen, **{name: form.cleaned_data[name] for name in WAIVERS})
    return render_region(request, "purges/preview.html", context, title=_("What would go"))


def _outlook(chosen: Filter, *, waive_minimum: bool, skip_export: bool) -> dict[str, Any]:
    safeguards = Safeguards.current()
    outlook: dict[str, Any] = {"safeguards": safeguards}
    undo = partial(undo_if_approved, skip_export=skip_export, safeguards=safeguards)
    try:
        chosen, outlook["unmatched"] = _read_against_the_dlq(chosen)
        with open_store(time_limit=COUNT_SECONDS) as store:
            found = estimate(store, chosen, waive_minimum=waive_minimum)
    except StoreError as error:
        return outlook | {"store_problem": error, "undo": undo(), "overlaps": overlapping(chosen)}
    within_allowance = not (waive_minimum or skip_export) and 0 < found.row_count <= allowance_left()
    return outlook | {
        "estimate": found,
        "undo": undo(export_keep=found.export_keep),
        "overlaps": overlapping(chosen),
        "within_allowance": within_allowance,
    }


def _original(request: HttpRequest) -> Request | None:
    if (pk := optional_id(request, "copy")) is None:
        return None
    return Request.objects.get(pk=pk, kind="purge")


def _terms_of(original: Request) -> dict[str, Any]:
    """The whole filter: the request's own terms list only its first ids."""
    whole = Preparation.objects.get(rowset__request=original).filter
    if "causes" in whole:
        whole.pop("all_queues", None)  # as in `initial_from`
    return {**whole, "reason": original.reason, **{name: original.terms[name] for name in WAIVERS}}
