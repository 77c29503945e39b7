"""The five decisions about the DLQ, as questions and answers."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from approvals.models import Request
from retention.accounts.models import Role, RoleGrant
from retention.accounts.roles import reach
from retention.requests.review import pending
from retention.requests.views import to_request
from retention.safeguards.forms import ANSWERS, QUESTIONS, SafeguardsForm
from retention.safeguards.models import Safeguards
from retention.safeguards.services import SAFEGUARDS, Values, change_safeguards, loosened, values_of
from retention.web.access import actor_of, requires
from retention.web.forms import errors_on, status_of
from retention.web.shown import shown_of, shows


def _values(request: HttpRequest) -> Values:
    return values_of(Safeguards.current())


def _facts(request: HttpRequest) -> dict[Any, Any]:
    return {SAFEGUARDS[name].label: value for name, value in _values(request).items()}


@require_safe
@shows(_facts, initial=_values)
def safeguards_page(request: HttpRequest) -> HttpResponse:
    safeguards = Safeguards.current()
    values = values_of(safeguards)
    answers = {name: (ANSWERS[name](value), safeguards.answers.get(name)) for name, value in values.items()}
    grants = RoleGrant.objects.filter(user__is_active=True).select_related("user").order_by("user__username")
    context = {
        "questions": [(question, [answers[name] for name in question.fields]) for question in QUESTIONS],
        "is_undecided": not set(SAFEGUARDS) <= set(safeguards.answers),
        "as_they_are": values,
        "operators": grants.filter(role=Role.OPERATOR),
        "approvers": grants.filter(role=Role.APPROVER),
        "quorum_warning": reach().warning,
        "pending": pending("safeguards"),
    }
    return render(request, "safeguards/detail.html", context)


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_facts, initial=_values)
def edit_safeguards(request: HttpRequest) -> HttpResponse:
    current, looser, shown = _values(request), [], shown_of(request)
    if request.method != "POST":
        form = SafeguardsForm(
            initial=current | {name: request.GET[name] for name in current if name in request.GET}
        )
    elif shown.was_edited_meanwhile:
        form = SafeguardsForm(initial=shown.with_typing(SafeguardsForm(request.POST)))
    else:
        form = SafeguardsForm(request.POST)
    if form.is_valid():
        looser = [SAFEGUARDS[name].label for name in loosened(current, form.values())]
        with errors_on(form):
            return _save(request, form, current)
    context = {
        "form": form,
        "questions": [(question, [form[name] for name in question.fields]) for question in QUESTIONS],
        "looser": looser,
    }
    return render(request, "safeguards/edit.html", context, status=status_of(form))


def _save(request: HttpRequest, form: SafeguardsForm, current: Values) -> HttpResponse:
    actor, values = actor_of(request), form.values()
    result = change_safeguards(actor, values=values, reason=form.cleaned_data["reason"])
    if isinstance(result, Request):
        # The answers that were left as they are need nobody's approval to count as decided.
        change_safeguards(
            actor, values={name: value for name, value in values.items() if value == current[name]}
        )
        return to_request(request, result)
    messages.success(request, _("Your answers are recorded, and in force."))
    return redirect("safeguards:detail")
