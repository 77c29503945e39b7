"""Running, renewing, protecting, enabling, disabling and deleting a policy.

Whatever can delete rows first shows how many.
"""

from dataclasses import replace
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST

from approvals.errors import Conflict
from approvals.models import Request
from retention.accounts.models import Role
from retention.policies import protection
from retention.policies import services as policies
from retention.policies.changes import PolicyChange
from retention.policies.forms import RunForm
from retention.policies.models import Policy
from retention.policies.previews import policy_exposure, preview
from retention.policies.services import is_exported, reasons_to_renew
from retention.policies.terms import Terms
from retention.policies.views.facts import policy_facts, protection_facts
from retention.policies.views.policies import preview_context
from retention.requests.forms import ReasonForm
from retention.requests.views import to_request
from retention.runs.services import start_cleanup
from retention.web.access import actor_of, requires
from retention.web.counting import try_counting
from retention.web.forms import errors_on, status_of
from retention.web.shown import shown_of, shows


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(policy_facts)
def run(request: HttpRequest, pk: int) -> HttpResponse:
    policy = Policy.objects.get(pk=pk)
    form = RunForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with errors_on(form):
            max_rows, cutoff, rows = (form.cleaned_data[name] for name in ("max_rows", "cutoff", "rows"))
            if cutoff and rows is not None and not shown_of(request).is_stale:
                _check_count(policy, cutoff, rows)
            return redirect(start_cleanup(actor_of(request), pk, max_rows=max_rows, counted_to=cutoff))
    if not policy.deletes:
        for problem in form.non_field_errors():
            messages.warning(request, str(problem))
        return redirect(policy)
    context = {
        "policy": policy,
        "form": form,
        "trial": form if "max_rows" in request.POST else RunForm(),
        "exported": is_exported(policy),
        **try_counting(lambda store: preview_context(store, policy)),
    }
    return render(request, "policies/run.html", context, status=status_of(form))


def _check_count(policy: Policy, cutoff: datetime, shown: int) -> None:
    """Old rows can arrive too, as when someone loads them from a backup."""
    found = try_counting(lambda store: preview(store, policy, no_later_than=cutoff))
    if "count_failure" in found:
        raise Conflict(
            _("Nothing was done, because the rows could not be counted again."), "page_out_of_date"
        )
    if found["counted"].row_count > shown:
        message = _("Nothing was done, because more rows would go than the page said. It has the new count.")
        raise Conflict(message, "page_out_of_date")


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(policy_facts)
def enable(request: HttpRequest, pk: int) -> HttpResponse:
    policy = Policy.objects.get(pk=pk)
    if policy.enabled:
        return redirect(policy)
    after = replace(Terms.of(policy), enabled=True)
    form = ReasonForm(request, for_approver=policies.needs_approval(Terms.of(policy), after))
    if form.is_valid():
        with errors_on(form):
            result = policies.change_policy(
                actor_of(request), pk, terms={"enabled": True}, **form.cleaned_data
            )
            if isinstance(result, Request):
                return to_request(request, result)
            messages.success(request, _("The policy is enabled."))
            return redirect(policy)
    return render(request, "policies/enable.html", _confirmation(form, policy, after), status=status_of(form))


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(policy_facts)
def renew(request: HttpRequest, pk: int) -> HttpResponse:
    policy = Policy.objects.get(pk=pk)
    if not ((reasons := reasons_to_renew(policy)) or policy.waiver_lapsed):
        return redirect(policy)
    form = ReasonForm(request, for_approver=policies.renewal_needs_approval(policy))
    if form.is_valid():
        with errors_on(form):
            result = policies.renew_policy(actor_of(request), pk, **form.cleaned_data)
            if isinstance(result, Request):
                return to_request(request, result)
            messages.success(request, _("The policy is renewed."))
            return redirect(policy)
    context = {"policy": policy, "form": form, "reasons": reasons}
    return render(request, "policies/renew.html", context, status=status_of(form))


@requires(Role.OPERATOR)
@require_POST
def disable(request: HttpRequest, pk: int) -> HttpResponse:
    policy = policies.change_policy(actor_of(request), pk, terms={"enabled": False})
    messages.success(request, _("The policy is disabled. It deletes nothing until it is enabled again."))
    return redirect(policy)


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(policy_facts)
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    policy = Policy.objects.get(pk=pk)
    form = ReasonForm(request, for_approver=policies.needs_approval(Terms.of(policy), None))
    if form.is_valid():
        with errors_on(form):
            if asked := policies.delete_policy(actor_of(request), pk, **form.cleaned_data):
                return to_request(request, asked)
            messages.success(request, _("The policy is deleted. Its runs and its history stay."))
            return redirect("policies:list")
    return render(request, "policies/delete.html", _confirmation(form, policy, None), status=status_of(form))


def _confirmation(form: ReasonForm, policy: Policy, after: Terms | None) -> dict[str, Any]:
    change = PolicyChange.of(Terms.of(policy), after)
    counted = try_counting(lambda store: policy_exposure(store, change)) if after or change.deletes else {}
    return {"policy": policy, "form": form, "change": change, **counted}


@requires(Role.OPERATOR)
@require_POST
@shows(protection_facts)
def protect(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        protection.protect(actor_of(request), pk)
    except Conflict as refusal:
        messages.warning(request, str(refusal))
    else:
        messages.success(request, _("The period is protected by a rolling hold."))
    return redirect("policies:detail", pk)
