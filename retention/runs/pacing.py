"""The pacing and its maintenance windows. A change is audited, and can only slow runs down."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import CHANGE_PACING, Subject
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.core.errors import invalid
from retention.policies.schedules import clean_time_zone
from retention.runs.models import ACTIVE_STATES, Pacing, Run
from retention.runs.transitions import nudge

_SUBJECT = Subject("pacing", label="pacing")
LEAST_DUTY_CYCLE = 0.01

Window = dict[str, Any]
MAX_WINDOWS = 14
_CLOCK_TIME = re.compile(r"([01][0-9]|2[0-3]):[0-5][0-9]")


def change_pacing(actor: Actor, *, values: Mapping[str, Any]) -> Pacing:
    with change(actor, CHANGE_PACING, _SUBJECT):
        require(actor, Role.OPERATOR)
        pacing = Pacing.current()
        after = {name: value for name, value in _clean(values).items() if value != getattr(pacing, name)}
        if after:
            before = {name: getattr(pacing, name) for name in after}
            for name, value in after.items():
                setattr(pacing, name, value)
            pacing.save()
            record(actor, CHANGE_PACING, _SUBJECT, before=before, after=after)
            for run in Run.objects.filter(state__in=ACTIVE_STATES, lease=""):
                nudge(run)
        return pacing


def _clean(values: Mapping[str, Any]) -> dict[str, Any]:
    cleaned, problems = {}, {}
    for name, value in values.items():
        try:
            cleaned[name] = _clean_one(name, value)
        except ValidationError as error:
            problems[name] = error.messages
    if problems:
        raise ValidationError(problems)
    return cleaned


def _clean_one(name: str, value: Any) -> Any:
    if name == "windows":
        return clean_windows(value)
    if name == "time_zone":
        return clean_time_zone(value)
    limits = {
        "batch_size": (1, settings.RETENTION_BATCH_SIZE),
        "duty_cycle": (min(LEAST_DUTY_CYCLE, settings.RETENTION_DUTY_CYCLE), settings.RETENTION_DUTY_CYCLE),
        "rows_per_second": (1, 10_000_000),
        "max_queue_lag_seconds": (1, 86_400),
        "max_log_used_percent": (1, 100),
    }
    if name not in limits:
        raise ValidationError(_("Unknown field."))
    least, most = limits[name]
    types = (int, float) if name == "duty_cycle" else (int,)
    if value is not None and not (type(value) in types and least <= value <= most):
        raise ValidationError(
            _("Write a number from %(least)s to %(most)s, or leave it empty.")
            % {"least": least, "most": most}
        )
    return value


def clean_windows(windows: object) -> list[Window]:
    if not isinstance(windows, list) or len(windows) > MAX_WINDOWS:
        raise invalid("windows", _("Give a list of at most %(limit)d windows.") % {"limit": MAX_WINDOWS})
    for number, window in enumerate(windows, 1):
        if not _is_valid(window):
            message = _(
                "Window %(number)d needs days (0 for Monday to 6 for Sunday), and a start and an end "
                "such as 22:00."
            )
            raise invalid("windows", message % {"number": number})
    return [{"days": sorted(set(w["days"])), "start": w["start"], "end": w["end"]} for w in windows]


def next_opening(windows: list[Window], time_zone: str, now: datetime) -> datetime | None:
    """None while a window is open, or if there are none. One that does not end later runs overnight."""
    zone = ZoneInfo(time_zone)
    today = now.astimezone(zone).date()
    openings = []
    for window in windows:
        start, end = time.fromisoformat(window["start"]), time.fromisoformat(window["end"])
        for day in (today + timedelta(days=offset) for offset in range(-1, 8)):
            if day.weekday() not in window["days"]:
                continue
            opens = datetime.combine(day, start, zone).astimezone(UTC)
            closes = datetime.combine(day + timedelta(days=end <= start), end, zone).astimezone(UTC)
            if opens <= now < closes:
                return None
            if opens > now:
                openings.append(opens)
    return min(openings, default=None)


def _is_valid(window: object) -> bool:
    return (
        isinstance(window, dict)
        and set(window) == {"days", "start", "end"}
        and isinstance(window["days"], list)
        and bool(window["days"])
        and all(type(day) is int and 0 <= day <= 6 for day in window["days"])
        and all(
            isinstance(window[edge], str) and _CLOCK_TIME.fullmatch(window[edge]) for edge in ("start", "end")
        )
    )
