from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.accounts.roles import roles_of
from retention.purges.pages.restore import to_restore
from retention.purges.trace import trace_job
from retention.runs.starting import start_restore
from retention.web.access import actor_of, requires
from retention.web.forms import errors_on, status_of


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
    return render(request, "purges/trace/trace.html", _context(request, form), status=status_of(form))


@requires(Role.OPERATOR)
@require_POST
def restore_job(request: HttpRequest, run_id: int) -> HttpResponse:
    form = RestoreJobForm(request.POST)
    if form.is_valid():
        with errors_on(form):
            key, reason = form.cleaned_data["key"], form.cleaned_data["reason"]
            started = start_restore(actor_of(request), run_id, filter={"ids": [key]}, reason=reason)
            return to_restore(request, started)
    context = _context(request, TraceForm({"job_id": request.POST.get("key", "")}))
    return render(request, "purges/trace/trace.html", {**context, "refused": form}, status=status_of(form))


def _context(request: HttpRequest, form: TraceForm) -> dict[str, Any]:
    context: dict[str, Any] = {"form": form, "may_restore": Role.OPERATOR in roles_of(actor_of(request).user)}
    if form.is_valid():
        with errors_on(form):
            found = context["trace"] = trace_job(form.cleaned_data["job_id"])
            context["deletions"] = [
                (deletion, RestoreJobForm(initial={"key": deletion.row.key}, auto_id=f"restore_{number}_%s"))
                for number, deletion in enumerate(found.deletions)
            ]
    return context
