"""How fast runs may go, and when."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.forms.models import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.dates import WEEKDAYS_ABBR
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.runs.forms import PacingForm, WindowFormSet, windows_in
from retention.runs.models import Pacing
from retention.runs.pacing import change_pacing, next_opening
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.rows import Pressure
from retention.web.access import actor_of, requires
from retention.web.forms import errors_on, status_of
from retention.web.regions import render_region
from retention.web.shown import shown_of, shows

_SIGNAL_SECONDS = 5


def _values(request: HttpRequest) -> dict[str, Any]:
    return model_to_dict(Pacing.current(), exclude=["id"])


def _facts(request: HttpRequest) -> dict[Any, Any]:
    values = _values(request)
    hours = [
        f"{', '.join(str(WEEKDAYS_ABBR[day]) for day in each['days'])} {each['start']}-{each['end']}"
        for each in values.pop("windows")
    ]
    labelled = {PacingForm.base_fields[name].label: value for name, value in values.items()}
    return labelled | {_("Maintenance windows"): "; ".join(hours)}


@require_safe
@shows(_facts, initial=_values)
def pacing(request: HttpRequest) -> HttpResponse:
    return _show_values(request, _values(request))


@requires(Role.OPERATOR)
@require_POST
@shows(_facts, initial=_values)
def change(request: HttpRequest) -> HttpResponse:
    form, windows, shown = PacingForm(request.POST), WindowFormSet(request.POST), shown_of(request)
    if shown.then and shown.was_edited_meanwhile:
        values = shown.with_typing(form)
        if not windows.is_valid():
            return _show(request, Pacing.current(), PacingForm(initial=values), windows, 409)
        was, typed = shown.then.initial.get("windows", []), windows_in(windows)
        theirs = [each for each in values["windows"] if each in typed or each not in was]
        added = [each for each in typed if each not in was and each not in theirs]
        return _show_values(request, values | {"windows": theirs + added})
    if form.is_valid() and windows.is_valid():
        with errors_on(form):
            change_pacing(actor_of(request), values={**form.cleaned_data, "windows": windows_in(windows)})
            messages.success(request, _("The pacing is saved. Runs follow it from their next batch."))
            return redirect("runs:pacing")
    if not windows.is_valid():
        form.add_error(None, list(windows.non_form_errors()) or _("Correct the maintenance windows below."))
    return _show(request, Pacing.current(), form, windows, status_of(form))


@require_safe
def signals(request: HttpRequest) -> HttpResponse:
    current, problem = Pacing.current(), None
    try:
        with open_store(time_limit=_SIGNAL_SECONDS) as store:
            pressure = store.pressure()
    except StoreError as error:
        pressure, problem = Pressure(None, None), error
    context = {
        "pacing": current,
        "pressure": pressure,
        "store_problem": problem,
        "is_late": _exceeds(pressure.queue_lag_seconds, current.max_queue_lag_seconds),
        "is_full": _exceeds(pressure.log_used_percent, current.max_log_used_percent),
        "window_opens": next_opening(current.windows, current.time_zone, timezone.now()),
    }
    return render_region(request, "runs/signals.html", context, title=_("Pacing"))


def _exceeds(signal: float | None, limit: int | None) -> bool:
    return signal is not None and limit is not None and signal > limit


def _show_values(request: HttpRequest, values: dict[str, Any]) -> HttpResponse:
    form, windows = PacingForm(initial=values), WindowFormSet(initial=values["windows"])
    return _show(request, Pacing.current(), form, windows, 200)


def _show(request: HttpRequest, current: Pacing, form: PacingForm, windows: Any, status: int) -> HttpResponse:
    context = {
        "pacing": current,
        "form": form,
        "windows": windows,
        "batch_size": min(filter(None, (current.batch_size, settings.RETENTION_BATCH_SIZE))),
        "duty_cycle": min(filter(None, (current.duty_cycle, settings.RETENTION_DUTY_CYCLE))),
        "hours": [([WEEKDAYS_ABBR[day] for day in each["days"]], each) for each in current.windows],
    }
    return render(request, "runs/pacing.html", context, status=status)
