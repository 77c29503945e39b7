"""Downloading the policies, uploading a set, and what its plan would expose."""

import json
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from approvals.models import Request, State
from retention.accounts.models import Role
from retention.holds.models import Hold
from retention.policies.models import Policy
from retention.policies.previews import due_change
from retention.policies.views.facts import policy_facts
from retention.policy_sets import services
from retention.policy_sets.files import PolicyFile, as_document, as_yaml
from retention.policy_sets.forms import ConfirmForm, UploadForm
from retention.policy_sets.plans import Plan, digest_of_policies
from retention.requests.review import pending
from retention.requests.views import to_request
from retention.safeguards.models import Safeguards
from retention.store.interface import JobStore
from retention.store.tables import Table
from retention.web.access import actor_of, requires
from retention.web.counting import store_for_page, try_counting
from retention.web.forms import errors_on, status_of
from retention.web.regions import is_htmx, reload_page, render_region
from retention.web.shown import shows


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    page = {"text": as_yaml(as_document(Policy.objects.all())), "pending": pending(services.KIND)}
    return render(request, "policy_sets/overview.html", page)


@require_safe
def download(request: HttpRequest, form: str) -> HttpResponse:
    document = as_document(Policy.objects.all())
    text = as_yaml(document) if form == "yaml" else f"{json.dumps(document, ensure_ascii=False, indent=2)}\n"
    headers = {"Content-Disposition": f'attachment; filename="policies.{form}"'}
    return HttpResponse(text, content_type=f"application/{form}", headers=headers)


def _facts(request: HttpRequest) -> dict[str, Any]:
    """The digest tells of what words leave out, such as a renewal."""
    return policy_facts(request) | {
        _("Digest of the policies"): digest_of_policies(Policy.objects.all())[:12],
        _("Revision of the safeguards"): Safeguards.current().revision,
    }


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_facts)
def upload(request: HttpRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    problems: list[str] = []
    if form.is_valid():
        try:
            file = form.read()
            plan = services.plan_set(actor_of(request), file)
        except ValidationError as error:
            problems = error.messages
        else:
            return _confirm(request, form, file, plan)
    page = {"form": form, "problems": problems}
    return render(request, "policy_sets/upload.html", page, status=400 if problems else status_of(form))


def _confirm(request: HttpRequest, upload: UploadForm, file: PolicyFile, plan: Plan) -> HttpResponse:
    is_confirmed = bool(upload.cleaned_data["planned"])
    form = ConfirmForm(
        request.POST if is_confirmed else None, reason=file.reason, required=plan.needs_approval
    )
    if form.is_valid():
        with errors_on(form):
            result = services.put_set(actor_of(request), file, **form.cleaned_data)
            if isinstance(result, Request):
                return to_request(request, result)
            messages.success(request, _("The policies are now those of the file."))
            return redirect("policies:list")
    page = {"form": form, "plan": plan, "planned": upload.sealed()}
    if plan.changes:
        page |= try_counting(lambda store: _exposure(store, plan))
    return render(request, "policy_sets/plan.html", page, status=status_of(form))


@require_safe
def request_exposure(request: HttpRequest, request_id: int) -> HttpResponse:
    asked = Request.objects.get(pk=request_id, kind=services.KIND)
    if asked.state != State.PENDING:
        return reload_page() if is_htmx(request) else redirect(asked)
    with store_for_page() as store:
        page = {"counted": _exposure(store, Plan.read(asked.terms))}
    return render_region(request, "policy_sets/exposure.html", page, title=_("What it would expose"))


def _exposure(store: JobStore, plan: Plan) -> dict[str, Any]:
    tables: list[dict[str, Any]] = []
    for table in plan.tables:
        before, after = plan.sides(table)
        tables.append(
            {
                "label": Table(table).label,
                "due": due_change(store, before, after, lasting_only=True),
                "temporary_holds": Hold.objects.temporary(table),
                "unexported": any(rule.policy.deletes and not rule.exports for rule in after),
            }
        )
    return {
        "tables": tables,
        "newly": sum(each["due"].newly for each in tables),
        "unmatched": plan.unmatched(store),
    }
