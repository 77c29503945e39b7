"""Creating and editing a policy, with a preview that follows the form."""

from collections.abc import Callable, Iterable
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import format_html_join
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from approvals.canonical import digest_of
from approvals.models import Request
from approvals.text import is_storable
from retention.accounts.models import Role
from retention.policies import services as policies
from retention.policies.changes import PolicyChange
from retention.policies.conditions import scope_in_words
from retention.policies.forms import KEEP_SUGGESTIONS, PolicyForm, RuleForm, ScheduleForm, initial_values
from retention.policies.models import Policy
from retention.policies.previews import policy_exposure
from retention.policies.protection import is_long
from retention.policies.schedules import check_steps, clean_schedule, clean_time_zone
from retention.policies.terms import Terms, clean_terms
from retention.policies.views.facts import policy_facts
from retention.policies.views.policies import preview_context, timetable_of
from retention.requests.views import to_request
from retention.store.filters import Filter, Selection
from retention.store.interface import JobStore
from retention.store.tables import Table
from retention.web.access import actor_of, requires
from retention.web.counting import store_for_page, try_counting
from retention.web.forms import errors_on, status_of
from retention.web.regions import render_region
from retention.web.shown import shown_of, shows

# Types are suggested from this many of the newest rows. Listing them all would read the whole table.
_RECENT_ROWS = 4000


def _opened_on(request: HttpRequest, pk: int | None = None) -> dict[str, Any]:
    return initial_values(Policy.objects.get(pk=pk) if pk else None, {})


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(policy_facts, initial=_opened_on)
def edit_policy(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """With no `pk`, a new one."""
    policy, shown = None if pk is None else Policy.objects.get(pk=pk), shown_of(request)
    if request.method != "POST":
        return _show(request, PolicyForm(policy=policy, initial=initial_values(policy, request.GET)))
    form = PolicyForm(request.POST, policy=policy)
    if shown.was_edited_meanwhile:
        return _show(request, PolicyForm(policy=policy, initial=shown.with_typing(form)))
    step = request.POST.get("step")
    if form.is_valid() and step != "back":
        with errors_on(form):
            before = Terms.of(policy) if policy else None
            after = clean_terms(form.terms(), before)
            change = PolicyChange.of(before, after)
            if step == "preview":
                counted = try_counting(lambda store: _preview_of(store, change))
                return _show(request, form, {"change": change, "existing": _rival(policy, after), **counted})
            is_confirmed = request.POST.get("confirmed") == digest_of(after.as_json()) and not shown.is_stale
            if not is_confirmed and _must_confirm(form, change, after):
                return _ask_to_confirm(request, form, change, after)
            return _save(request, policy, after, form.cleaned_data["reason"])
    return _show(request, form)


def _must_confirm(form: PolicyForm, change: PolicyChange, after: Terms) -> bool:
    """What the service will refuse is not worth confirming."""
    if _rival(form.policy, after) or (change.needs_approval and not form.cleaned_data["reason"]):
        return False
    return change.hastens


def _rival(edited: Policy | None, terms: Terms) -> Policy | None:
    """The policy that has a new one's conditions already."""
    return None if edited else Policy.objects.with_conditions(terms.table, terms.conditions).first()


def _preview_of(store: JobStore, change: PolicyChange) -> dict[str, Any]:
    assert change.rule
    return preview_context(store, change.rule.policy)


def _ask_to_confirm(
    request: HttpRequest, form: PolicyForm, change: PolicyChange, after: Terms
) -> HttpResponse:
    context = {
        "typed": [(name, request.POST[name]) for name in form.fields if name in request.POST],
        "policy": form.policy,
        "scope": scope_in_words(after.table, after.conditions),
        "before": form.policy and Terms.of(form.policy),
        "after": after,
        "confirmed": digest_of(after.as_json()),
        "change": change,
        **try_counting(lambda store: policy_exposure(store, change)),
    }
    return render(request, "policies/confirm.html", context)


def _save(request: HttpRequest, policy: Policy | None, terms: Terms, reason: str) -> HttpResponse:
    actor = actor_of(request)
    if policy:
        result = policies.change_policy(actor, policy.pk, terms=terms.as_json(), reason=reason)
    else:
        result = policies.create_policy(actor, terms=terms.as_json(), reason=reason)
    if isinstance(result, Request):
        if is_long(terms.table, terms.keep):
            messages.info(request, _("Once it is approved, the policy's page offers to protect its period."))
        return to_request(request, result)
    messages.success(request, _("The policy is saved."))
    return redirect(result)


def _show(request: HttpRequest, form: PolicyForm, preview: dict[str, Any] | None = None) -> HttpResponse:
    values = {name: form[name].value() or "" for name in ScheduleForm.base_fields}
    context = {
        "form": form,
        "policy": form.policy,
        "keeps": KEEP_SUGGESTIONS,
        "timetable": _timetable(ScheduleForm(values)),
        **(preview or {}),
    }
    return render(request, "policies/editor.html", context, status=status_of(form))


def _timetable(form: ScheduleForm) -> dict[str, Any]:
    if form.is_valid():
        with errors_on(form):
            data = form.cleaned_data
            schedule = clean_schedule(data["schedule"]) or ""
            check_steps(schedule)
            return timetable_of(schedule, clean_time_zone(data["time_zone"]))
    return {"problems": [problem for problems in form.errors.values() for problem in problems]}


@requires(Role.OPERATOR)
@require_safe
def draft_schedule(request: HttpRequest) -> HttpResponse:
    context = {"timetable": _timetable(ScheduleForm(request.GET))}
    return render_region(request, "policies/timetable.html", context, title=_("Schedule"))


@requires(Role.OPERATOR)
@require_safe
def draft_preview(request: HttpRequest) -> HttpResponse:
    context = _draft(request)
    if "change" in context:
        with store_for_page() as store:
            context |= _preview_of(store, context["change"])
    return render_region(request, "policies/preview.html", context, title=_("Preview"))


@requires(Role.OPERATOR)
@require_safe
def draft_overlaps(request: HttpRequest) -> HttpResponse:
    """Apart from the preview, since it does not wait for the job store."""
    return render_region(request, "policies/draft_overlaps.html", _draft(request), title=_("Overlaps"))


def _draft(request: HttpRequest) -> dict[str, Any]:
    """The change that the editor holds so far, or its problems."""
    editing = request.GET.get("editing", "")
    policy = Policy.objects.get(pk=editing[:18]) if editing.isascii() and editing.isdigit() else None
    form = RuleForm(request.GET, policy=policy)
    if not request.GET.get("keep"):
        return {}
    if form.is_valid():
        with errors_on(form):
            before = Terms.of(policy) if policy else None
            after = clean_terms(form.terms(), before)
            return {"change": PolicyChange.of(before, after), "existing": _rival(policy, after)}
    return {"problems": [problem for problems in form.errors.values() for problem in problems]}


@requires(Role.OPERATOR)
@require_safe
def queue_options(request: HttpRequest) -> HttpResponse:
    return _options(lambda store: store.queues())


@requires(Role.OPERATOR)
@require_safe
def type_options(request: HttpRequest) -> HttpResponse:
    table = Table.DLQ if request.GET.get("table") == Table.DLQ else Table.ARCHIVE
    queue = request.GET.get("queue", "").strip()
    recent = Selection(table, Filter(queues=(queue,) if queue and is_storable(queue) else ()))

    def types(store: JobStore) -> list[str]:
        return sorted({row.type for row in store.scan(recent, limit=_RECENT_ROWS, newest_first=True)})

    return _options(types)


def _options(read: Callable[[JobStore], Iterable[str]]) -> HttpResponse:
    """Suggestions for a name. The form works without them."""
    names = try_counting(read).get("counted", ())
    return HttpResponse(format_html_join("", '<option value="{}"></option>', ([name] for name in names)))
