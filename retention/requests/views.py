"""The inbox and a request's page. The services decide who may do what; the host sets `request.actor`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from approvals import decisions, services
from approvals.errors import Forbidden
from approvals.host import Actor, host
from approvals.kinds import kind_of, warnings_of
from approvals.models import Request, State
from retention.core.errors import refusal_of
from retention.core.periods import keep_in_words
from retention.exports.lifetime import undo_of
from retention.holds.models import Hold
from retention.policies.models import Policy
from retention.requests.forms import DecisionForm, InboxFilterForm
from retention.requests.review import review, summaries, waiting_for
from retention.runs.models import UNFINISHED_STATES, Run
from retention.web.forms import errors_on, status_of
from retention.web.paging import keyset_page
from retention.web.regions import render_region
from retention.web.shown import FIELD, shows


class ActorRequest(HttpRequest):
    actor: Actor


@require_safe
@never_cache
def inbox(request: ActorRequest) -> HttpResponse:
    services.expire_due()
    actor = request.actor
    waiting = [each.pk for each in waiting_for(actor)]
    views = {"mine": Request.objects.filter(requester=actor.user), "all": Request.objects.all()}
    if host().decider_since(actor) is not None:
        views["waiting"] = Request.objects.filter(pk__in=waiting)
    form = InboxFilterForm(request.GET)
    found = Request.objects.none()
    is_filtered = not form.is_valid() or bool(form.lookups())
    view = request.GET.get("view", "")
    if view not in views:
        view = "waiting" if waiting and not is_filtered else "all"
    if form.is_valid():
        found = views[view].filter(**form.lookups())
    page = keyset_page(request, found.select_related("requester").prefetch_related("decisions"))
    context = {
        "view": view,
        "views": list(views),
        "waiting": waiting,
        "form": form,
        "is_filtered": is_filtered,
        "page": page,
        "rows": summaries(page.rows),
    }
    return render(request, "requests/inbox.html", context, status=status_of(form))


def _beyond_the_digest(request: HttpRequest, pk: int) -> dict[str, Any]:
    """What an approver sees that the terms and the safeguards do not settle."""
    subject = get_object_or_404(Request, pk=pk)
    facts: dict[str, Any] = {_("Unusual in this request"): warnings_of([subject])[pk]}
    if tables := kind_of(subject).exposes(subject):
        for policy in Policy.objects.filter(table__in=tables).order_by("pk"):
            facts[str(policy)] = keep_in_words(policy.keep) if policy.enabled else _("Disabled")
        holds = Hold.objects.in_force().filter(table__in=tables).order_by("pk")
        facts[_("Holds")] = [f"#{hold}" for hold in holds.values_list("pk", flat=True)]
    return facts


@require_safe
@never_cache
@shows(_beyond_the_digest)
def detail(request: ActorRequest, pk: int) -> HttpResponse:
    return _show(request, pk)


@require_safe
@never_cache
def prepared(request: ActorRequest, pk: int) -> HttpResponse:
    """Polled while a request is prepared. When that ends, the whole page is different."""
    state = get_object_or_404(Request.objects.only("state"), pk=pk).state
    return HttpResponse(status=204, headers={} if state == State.PREPARING else {"HX-Refresh": "true"})


@require_safe
def progress(request: ActorRequest, pk: int) -> HttpResponse:
    """Polled while the run that carries a request out is unfinished."""
    if not (context := _progress_of(get_object_or_404(Request, pk=pk))):
        return redirect("requests:detail", pk)
    title, stop = _("Carried out by"), not context["is_unfinished"]
    return render_region(request, "requests/progress.html", context, title=title, stop=stop)


def _progress_of(subject: Request) -> dict[str, Any]:
    if (run := Run.objects.filter(request=subject).first()) is None:
        return {}
    return {
        "run": run,
        "is_unfinished": run.state in UNFINISHED_STATES,
        "left_alone": sum(run.skips.values()) - run.in_doubt,
        "undo": undo_of(run) if subject.kind == "purge" else None,
    }


def _action(view: Callable[[ActorRequest, Request], HttpResponse]) -> Callable[..., HttpResponse]:
    @require_http_methods(["GET", "POST"])
    @shows(_beyond_the_digest)
    @wraps(view)
    def act(request: ActorRequest, pk: int) -> HttpResponse:
        subject = get_object_or_404(Request, pk=pk)
        # Signing in again, or switching language on a refused form, comes back here by GET.
        return view(request, subject) if request.method == "POST" else redirect(subject)

    return act


def _whatever_was_shown(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """The buttons share one form, but only approving rests on what the page showed."""

    @wraps(view, updated=())  # without the mark of a checked view
    def unchecked(request: HttpRequest, pk: int) -> HttpResponse:
        request.POST = sent = request.POST.copy()  # type: ignore[assignment]
        sent.pop(FIELD, None)
        return view(request, pk)

    return unchecked


@_action
def approve(request: ActorRequest, subject: Request) -> HttpResponse:
    # Someone with no say is told so by the service, which records it, and is not asked for a tick.
    has_no_say = isinstance(refusal_of(decisions.check_may_decide, request.actor, subject), Forbidden)
    form = DecisionForm(request.POST, confirmation=_confirmation(subject), must_confirm=not has_no_say)
    if form.is_valid():
        with errors_on(form):
            digest, note = request.POST.get("digest", ""), form.cleaned_data["comment"]
            subject = services.approve(request.actor, subject.pk, digest=digest, comment=note)
            if subject.state == State.APPROVED:
                messages.success(request, _("You approved the request."))
            else:
                messages.success(request, _("Your approval is recorded. The request waits for another."))
            return redirect(subject)
    return _show(request, subject.pk, form)


@_whatever_was_shown
@_action
def reject(request: ActorRequest, subject: Request) -> HttpResponse:
    form = DecisionForm(request.POST, confirmation=_confirmation(subject), must_confirm=False)
    if form.is_valid():
        with errors_on(form):
            services.reject(request.actor, subject.pk, comment=form.cleaned_data["comment"])
            messages.success(request, _("You rejected the request."))
            return redirect(subject)
    return _show(request, subject.pk, form)


@_whatever_was_shown
@_action
def cancel(request: ActorRequest, subject: Request) -> HttpResponse:
    form = DecisionForm(request.POST)
    if form.is_valid():
        with errors_on(form):
            services.cancel(request.actor, subject.pk, comment=form.cleaned_data["comment"])
            messages.success(request, _("You cancelled the request."))
            return redirect(subject)
    return _show(request, subject.pk, form)


@_whatever_was_shown
@_action
def comment(request: ActorRequest, subject: Request) -> HttpResponse:
    form = DecisionForm(request.POST, confirmation=_confirmation(subject), must_confirm=False)
    if form.is_valid():
        with errors_on(form):
            services.add_comment(request.actor, subject.pk, text=form.cleaned_data["comment"])
            return redirect(f"{subject.get_absolute_url()}#activity")
    return _show(request, subject.pk, form)


def _confirmation(subject: Request) -> str:
    return kind_of(subject).confirmation(subject) if subject.state == State.PENDING else ""


def _show(request: ActorRequest, pk: int, refused: DecisionForm | None = None) -> HttpResponse:
    services.expire_due()
    requests = Request.objects.select_related("requester").prefetch_related("decisions__decider")
    subject = get_object_or_404(requests, pk=pk)
    kind = kind_of(subject)
    context: dict[str, Any] = {
        "approval_request": subject,
        "review": review(request.actor, subject),
        "is_counted": bool(kind.exposes(subject)),
        "facts": host().context(),
        "terms": render_to_string(
            kind.template, {"approval_request": subject, **kind.page_context(subject)}, request
        ),
        "decision_form": refused or DecisionForm(confirmation=_confirmation(subject)),
        **_progress_of(subject),
    }
    return render(request, "requests/detail.html", context, status=status_of(context["decision_form"]))


def to_request(request: HttpRequest, asked: Request) -> HttpResponse:
    messages.success(request, _("Nothing changes until this request is approved."))
    return redirect(asked)
