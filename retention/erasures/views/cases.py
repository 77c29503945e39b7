"""The list of erasures, the form that asks for one, and an erasure's page with its buttons."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from approvals.errors import Conflict
from approvals.services import expire_due
from retention.accounts.models import Role
from retention.core.actors import Actor
from retention.erasures import reminders, services
from retention.erasures.forms import ErasureForm
from retention.erasures.models import Erasure
from retention.erasures.review import Review, state_of
from retention.web.access import actor_of, check_route, requires
from retention.web.addresses import optional_id
from retention.web.forms import errors_on, status_of
from retention.web.navigation import roles_for_links
from retention.web.paging import keyset_page
from retention.web.regions import is_htmx, reload_page, render_region
from retention.web.shown import shows

_ROLES_TO_ASK = (Role.OPERATOR, Role.PAYLOAD_READER)


def review_of(request: HttpRequest, pk: int) -> Review:
    return Review(actor_of(request), get_object_or_404(Erasure.objects.select_related("request"), pk=pk))


def check_may_ask(request: HttpRequest) -> None:
    for role in _ROLES_TO_ASK:
        check_route(request, (role,))


@require_safe
@never_cache
def erasure_list(request: HttpRequest) -> HttpResponse:
    expire_due()
    page = keyset_page(request, Erasure.objects.select_related("request__requester"))
    reminding = reminders.with_unheld_rows().filter(pk__in=[erasure.pk for erasure in page])
    context = {
        "page": page,
        "rows": [(erasure, *state_of(erasure)) for erasure in page],
        "reminding": set(reminding.values_list("pk", flat=True)),
    }
    return render(request, "erasures/list.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
@sensitive_post_parameters()
def new(request: HttpRequest) -> HttpResponse:
    """Every viewer may open it, so that one without the roles learns why."""
    if request.method != "POST":
        if lacking := [role.label for role in _ROLES_TO_ASK if role not in roles_for_links(request)]:
            return render(request, "erasures/new.html", {"lacking": lacking})
        return render(request, "erasures/new.html", {"form": ErasureForm(initial=_copied(request))})
    check_may_ask(request)
    form = ErasureForm(request.POST, wants_more="more" in request.POST)
    if form.is_valid():
        with errors_on(form):
            terms = {name: form.cleaned_data[name] for name in ("reference", "reason", "except_ids")}
            return redirect(services.request_erasure(actor_of(request), match=form.match, **terms))
    return render(request, "erasures/new.html", {"form": form}, status=status_of(form))


def _copied(request: HttpRequest) -> dict[str, Any]:
    """All of an earlier case but its values, which only an audited reveal gives."""
    if (pk := optional_id(request, "copy")) is None:
        return {}
    earlier = get_object_or_404(Erasure, pk=pk)
    return {
        "reference": earlier.terms.reference,
        "reason": earlier.request.reason,
        "except_ids": earlier.except_ids,
    }


@require_safe
@never_cache
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    expire_due()
    return render(request, "erasures/detail.html", {"case": review_of(request, pk)})


@require_safe
def progress(request: HttpRequest, pk: int) -> HttpResponse:
    case = review_of(request, pk)
    if is_htmx(request) and not case.is_working:
        return reload_page()
    return render_region(request, "erasures/progress.html", {"case": case}, title=str(case.erasure))


@requires(Role.OPERATOR)
@require_POST
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(request, pk, services.resume, _("You resumed the erasure."))


@requires(Role.OPERATOR, Role.APPROVER)
@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(request, pk, services.cancel, _("The erasure goes no further, and its values are dropped."))


@requires(Role.OPERATOR)
@require_POST
@shows(lambda request, pk: review_of(request, pk).reminder_facts)
def dismiss(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(request, pk, services.dismiss_reminder, _("You dismissed the reminder."))


def _press(request: HttpRequest, pk: int, act: Callable[[Actor, int], Any], done: str) -> HttpResponse:
    try:
        act(actor_of(request), pk)
        messages.success(request, done)
    except Conflict as conflict:
        messages.warning(request, str(conflict))
    return redirect("erasures:detail", pk)
