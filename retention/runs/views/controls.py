"""The buttons of a run's page: which are valid now, and what they do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from approvals.errors import Conflict
from retention.accounts.models import Role
from retention.accounts.roles import roles_of
from retention.core.actors import Actor
from retention.core.errors import refusal_of
from retention.runs import services as runs
from retention.runs.models import UNFINISHED_STATES, Pacing, Run, RunKind
from retention.web.access import actor_of, requires


@dataclass(frozen=True)
class Control:
    url: str
    label: str
    icon: str
    why_not: str
    style: str = ""
    confirm: str = ""


def controls_for(actor: Actor, run: Run, pacing: Pacing) -> list[Control]:
    roles = roles_of(actor.user)
    not_operator = "" if Role.OPERATOR in roles else _("This needs the operator role.")

    def url(name: str) -> str:
        return reverse(f"runs:{name}", args=[run.pk])

    controls = []
    if runs.can_pause(run):
        controls.append(Control(url("pause"), _("Pause"), "pause", not_operator))
    if runs.can_resume(run):
        why_not = str(refusal_of(runs.check_authority_remains, run) or not_operator)
        controls.append(Control(url("resume"), _("Resume"), "play", why_not, "primary"))
    if pacing.windows and run.state in UNFINISHED_STATES and not run.stopping_as:
        if run.ignore_window:
            controls.append(Control(url("keep_window"), _("Keep to the window"), "clock", not_operator))
        else:
            controls.append(Control(url("ignore_window"), _("Ignore the window"), "clock", not_operator))
    if runs.can_cancel(run):
        why_not = (
            "" if roles & {Role.OPERATOR, Role.APPROVER} else _("This needs an operator or an approver.")
        )
        question = _("A cancelled run cannot be resumed. What it has done so far stays done.")
        if run.kind == RunKind.ERASURE:
            question = _("This cancels the whole erasure for good. What it has erased stays erased.")
        controls.append(Control(url("cancel"), _("Cancel the run"), "stop", why_not, confirm=question))
    return controls


@requires(Role.OPERATOR)
@require_POST
def pause(request: HttpRequest, run_id: int) -> HttpResponse:
    return _press(request, run_id, runs.pause, _("You paused the run."))


@requires(Role.OPERATOR)
@require_POST
def resume(request: HttpRequest, run_id: int) -> HttpResponse:
    return _press(request, run_id, runs.resume, _("You resumed the run."))


@requires(Role.OPERATOR, Role.APPROVER)
@require_POST
def cancel(request: HttpRequest, run_id: int) -> HttpResponse:
    return _press(request, run_id, runs.cancel, _("You cancelled the run."))


@requires(Role.OPERATOR)
@require_POST
def window(request: HttpRequest, run_id: int, ignore: bool) -> HttpResponse:
    done = _("This run now ignores the window.") if ignore else _("This run now keeps to the window.")
    return _press(request, run_id, partial(runs.set_ignore_window, ignore=ignore), done)


def _press(request: HttpRequest, run_id: int, act: Callable[[Actor, int], Run], done: str) -> HttpResponse:
    try:
        run = act(actor_of(request), run_id)
    except Conflict as refusal:
        # Most often the run ended while the page was open, and its page is the best explanation.
        messages.warning(request, str(refusal))
    else:
        if not run.stopping_as:
            messages.success(request, done)
    return redirect("runs:detail", run_id)
