"""Creating and editing a policy, with a preview that follows the form."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import format_html_join
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from approvals.canonical import digest_of
from approvals.models import Request
from retention.accounts.models import Role
from retention.core.periods import span_of
from retention.policies import services as policies
from retention.policies.conditions import scope_in_words
from retention.policies.forms import KEEP_SUGGESTIONS, PolicyForm, ScheduleForm, initial_values, new_scope
from retention.policies.models import Policy
from retention.policies.previews import deciding_around, policy_exposure
from retention.policies.schedules import check_steps, clean_schedule, clean_time_zone
from retention.policies.services import is_exported
from retention.policies.terms import Terms, clean_terms, with_terms
from retention.policies.views.facts import policy_facts
from retention.policies.views.policies import preview_context, timetable_of
from retention.requests.views import to_request
from retention.store.errors import StoreError
from retention.store.filters import fold
from retention.web.access import actor_of, requires
from retention.web.counting import store_for_page, try_counting
from retention.web.forms import errors_on, status_of
from retention.web.regions import render_region
from retention.web.shown import shown_of, shows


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
            if step == "preview":
                draft = with_terms(Policy(), after)
                return _show(request, form, try_counting(lambda store: preview_context(store, draft)))
            is_confirmed = request.POST.get("confirmed") == digest_of(after.as_json()) and not shown.is_stale
            if not is_confirmed and _must_confirm(form, before, after):
                return _ask_to_confirm(request, form, before, after)
            return _save(request, policy, after, form.cleaned_data["reason"])
    return _show(request, form)


def _must_confirm(form: PolicyForm, before: Terms | None, after: Terms) -> bool:
    """Whether rows would go sooner than they do now. What the service will refuse is not worth confirming."""
    if before is None and _existing(after.table, after.queue):
        return False
    if policies.needs_approval(before, after) and not form.cleaned_data["reason"]:
        return False
    old, new = deciding_around(before, after)
    if old is None or new is None or not new.deletes:
        return False
    return span_of(after.keep) < old.span or (before is not None and not before.enabled)


def _existing(table: str, queue: str | None) -> Policy | None:
    return Policy.objects.filter(table=table, folded_queue=fold(queue or "")).first()


def _ask_to_confirm(
    request: HttpRequest, form: PolicyForm, before: Terms | None, after: Terms
) -> HttpResponse:
    old, new = deciding_around(before, after)
    context = {
        "typed": [(name, request.POST[name]) for name in form.fields if name in request.POST],
        "policy": form.policy,
        "scope": scope_in_words(after.table, after.conditions),
        "before": old and Terms.of(old),
        "after": after,
        "confirmed": digest_of(after.as_json()),
        "needs_approval": policies.needs_approval(before, after),
        "exported": new and is_exported(new),
        **try_counting(lambda store: policy_exposure(store, before, after)),
    }
    return render(request, "policies/confirm.html", context)


def _save(request: HttpRequest, policy: Policy | None, terms: Terms, reason: str) -> HttpResponse:
    actor = actor_of(request)
    if policy:
        result = policies.change_policy(actor, policy.pk, terms=terms.as_json(), reason=reason)
    else:
        result = policies.create_policy(actor, terms=terms.as_json(), reason=reason)
    if isinstance(result, Request):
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
    given = {name: request.GET.get(name, "") for name in ("table", "queue", "keep")}
    is_new = "editing" not in request.GET
    context: dict[str, Any] = {}
    if given["keep"]:
        try:
            terms = {**given, **(new_scope(given) if is_new else {"queue": given["queue"] or None})}
            # An existing policy may keep a time that a raised minimum has overtaken.
            existing = _existing(given["table"], terms["queue"])
            draft = with_terms(Policy(), clean_terms(terms, Terms.of(existing) if existing else None))
        except ValidationError as error:
            context = {"problems": error.messages}
        else:
            with store_for_page() as store:
                context = preview_context(store, draft)
            context["existing"] = existing if is_new else None
    return render_region(request, "policies/preview.html", context, title=_("Preview"))


@requires(Role.OPERATOR)
@require_safe
def queue_options(request: HttpRequest) -> HttpResponse:
    """Suggestions for the queue's name. The form works without them."""
    try:
        with store_for_page() as store:
            queues = store.queues()
    except StoreError:
        queues = []
    return HttpResponse(format_html_join("", '<option value="{}"></option>', ([queue] for queue in queues)))
