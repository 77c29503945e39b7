"""One job, and what became of it. The queue's callers choose ids freely, so one travels in the query."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.accounts.roles import roles_of
from retention.causes.models import RootCause
from retention.core.actors import Actor
from retention.filters.forms import can_be_named, filter_query
from retention.jobs.services import MOST_CHARACTERS, Job, NoSuchJob, read_job, reveal_job
from retention.jobs.trace import trace_job
from retention.restores.services import start_restore
from retention.restores.views import to_restore
from retention.store.filters import Filter
from retention.web.access import actor_of, requires
from retention.web.error_pages import bad_input_page
from retention.web.forms import errors_on, status_of
from retention.web.reloads import once

_LABELS = {"ErrorDetails": _("Error"), "Payload": _("Payload"), "Tags": _("Tags")}


@require_safe
@never_cache
def job(request: HttpRequest, table: str) -> HttpResponse:
    return _show(request, read_job, table, request.GET.get("id", ""))


@requires(Role.PAYLOAD_READER)
@require_POST
@never_cache
@once
def reveal(request: HttpRequest, table: str) -> HttpResponse:
    """Answers with the page itself. After a redirect, the text could be fetched again with no audit entry."""
    return _show(request, reveal_job, table, request.POST.get("id", ""))


def _show(request: HttpRequest, read: Callable[[Actor, str, str], Job], table: str, key: str) -> HttpResponse:
    try:
        found = read(actor_of(request), table, key)
    except NoSuchJob:
        return render(request, "jobs/job_gone.html", {"table": table, "key": key}, status=404)
    except ValidationError as error:
        return bad_input_page(request, error.messages[0])
    row, texts = found.detail.row, found.detail.sensitive
    context = {
        "job": found,
        "row": row,
        "columns": found.detail.fields,
        "texts": [(label, texts[column]) for column, label in _LABELS.items() if column in texts],
        "most_characters": MOST_CHARACTERS,
        "was_revealed": read is reveal_job,
        "cause_has_a_page": found.cause and RootCause.objects.filter(pk=found.cause.id).exists(),
        "outlook": found.outlook,
        "query": filter_query(Filter(ids=(row.key,))) if can_be_named(row.key) else "",
    }
    return render(request, "jobs/job.html", context)


class TraceForm(forms.Form):
    job_id = forms.CharField(
        label=gettext_lazy("Job id"),
        strip=False,
        widget=forms.TextInput({"class": "mono", "autocomplete": "off", "spellcheck": "false", "size": 44}),
    )


class RestoreJobForm(forms.Form):
    key = forms.CharField(strip=False, widget=forms.HiddenInput)
    reason = forms.CharField(
        label=gettext_lazy("Reason for restoring it"),
        help_text=gettext_lazy("The job returns as it was, and a hold keeps it from cleanups for 7 days."),
    )


@require_safe
def trace(request: HttpRequest) -> HttpResponse:
    form = TraceForm(request.GET if "job_id" in request.GET else None)
    return render(request, "jobs/trace/trace.html", _trace_context(request, form), status=status_of(form))


@requires(Role.OPERATOR)
@require_POST
def restore_job(request: HttpRequest, run_id: int) -> HttpResponse:
    form = RestoreJobForm(request.POST)
    if form.is_valid():
        with errors_on(form):
            key, reason = form.cleaned_data["key"], form.cleaned_data["reason"]
            started = start_restore(actor_of(request), run_id, filter={"ids": [key]}, reason=reason)
            return to_restore(request, started)
    context = _trace_context(request, TraceForm({"job_id": request.POST.get("key", "")}))
    return render(request, "jobs/trace/trace.html", {**context, "refused": form}, status=status_of(form))


def _trace_context(request: HttpRequest, form: TraceForm) -> dict[str, Any]:
    context: dict[str, Any] = {"form": form, "may_restore": Role.OPERATOR in roles_of(actor_of(request).user)}
    if form.is_valid():
        with errors_on(form):
            found = context["trace"] = trace_job(form.cleaned_data["job_id"], actor_of(request))
            context["deletions"] = [
                (deletion, RestoreJobForm(initial={"key": deletion.row.key}, auto_id=f"restore_{number}_%s"))
                for number, deletion in enumerate(found.deletions)
            ]
    return context
