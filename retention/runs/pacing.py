"""The pacing and its maintenance windows. A change is audited, and can only slow runs down."""

from collections.abc import Mapping
from datetime import UTC, datetime, time, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import CHANGE_PACING, Subject
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.core.errors import invalid
from retention.core.serializers import (
    ParsedText,
    Strict,
    StrictFloat,
    StrictInteger,
    StrictList,
    StrictPattern,
    StrictSerializer,
    cleaned,
)
from retention.policies.schedules import clean_time_zone
from retention.runs.models import ACTIVE_STATES, UNFINISHED_STATES, Pacing, Run
from retention.runs.transitions import nudge

_SUBJECT = Subject("pacing", label="pacing")
LEAST_DUTY_CYCLE = 0.01

Window = dict[str, Any]
MAX_WINDOWS = 14
_CLOCK_TIME = r"^([01][0-9]|2[0-3]):[0-5][0-9]\Z"


class WindowSerializer(StrictSerializer):
    days = StrictList(
        child=StrictInteger(min_value=0, max_value=6),
        min_length=1,
        help_text="The days on which it opens. Monday is 0.",
    )
    start = StrictPattern(_CLOCK_TIME)
    end = StrictPattern(
        _CLOCK_TIME,
        help_text="If earlier than the start, it is on the next day. A whole day is 00:00 to 00:00.",
    )

    def validate(self, window: Window) -> Window:
        # A change may leave out parts of the pacing, and DRF then allows the same of each window.
        if set(window) != set(self.fields):
            raise serializers.ValidationError
        return window | {"days": sorted(set(window["days"]))}


class _Windows(StrictList):
    child = WindowSerializer()
    too_long = _("Give a list of at most %(limit)d windows.")
    item_problem = _(
        "Window %(number)d needs days (0 for Monday to 6 for Sunday), and a start and an end such as 22:00."
    )


def _limit(kind: type[Strict], least: float, most: float, **options: Any) -> Strict:
    """Not by `max_value`, which would bind answers too: a saved value may exceed a setting since lowered."""

    def check(value: float) -> None:
        if not least <= value <= most:
            raise serializers.ValidationError

    problem = _("Write a number from %(least)s to %(most)s, or leave it empty.")
    return kind(
        allow_null=True, validators=[check], problem=problem % {"least": least, "most": most}, **options
    )


class PacingChangeSerializer(StrictSerializer):
    def get_fields(self) -> dict[str, Any]:
        count, duty = partial(_limit, StrictInteger, 1, min_value=1), settings.RETENTION_DUTY_CYCLE
        return {
            "batch_size": count(settings.RETENTION_BATCH_SIZE, help_text="Up to most_batch_size."),
            "duty_cycle": _limit(
                StrictFloat,
                min(LEAST_DUTY_CYCLE, duty),
                duty,
                max_value=1,
                help_text="The share of time spent deleting, up to most_duty_cycle.",
            ),
            "rows_per_second": count(10_000_000),
            "max_queue_lag_seconds": count(
                86_400, help_text="Runs wait while the oldest due job is later than this."
            ),
            "max_log_used_percent": count(
                100, max_value=100, help_text="Runs wait while the transaction log is fuller."
            ),
            "windows": _Windows(
                max_length=MAX_WINDOWS,
                help_text="With none, runs may go at any time.",
                problem=_Windows.too_long % {"limit": MAX_WINDOWS},
            ),
            "time_zone": ParsedText(clean_time_zone, help_text="Of the windows."),
        } | super().get_fields()


def change_pacing(actor: Actor, *, values: Mapping[str, Any]) -> Pacing:
    with change(actor, CHANGE_PACING, _SUBJECT):
        require(actor, Role.OPERATOR)
        pacing = Pacing.current()
        values = cleaned(PacingChangeSerializer(data=values, partial=True))
        _check_lengths(values.get("windows", []), stored=pacing.windows)
        after = {name: value for name, value in values.items() if value != getattr(pacing, name)}
        if after:
            before = {name: getattr(pacing, name) for name in after}
            for name, value in after.items():
                setattr(pacing, name, value)
            pacing.save()
            record(actor, CHANGE_PACING, _SUBJECT, before=before, after=after)
            for run in Run.objects.filter(state__in=ACTIVE_STATES, lease=""):
                nudge(run)
        return pacing


def _check_lengths(windows: list[Window], *, stored: list[Window]) -> None:
    for number, window in enumerate(windows, 1):
        if window["start"] == window["end"] != "00:00" and window not in stored:
            message = _(
                "Window %(number)d opens and closes at %(time)s, which may mean never or always. "
                "Give another closing time, or 00:00 to 00:00 for the whole day."
            )
            raise invalid("windows", message % {"number": number, "time": window["start"]})


def planned_start(run: Run, pacing: Pacing) -> datetime | None:
    """When a purge whose start time is still to come will start, as the windows are now."""
    if run.state not in UNFINISHED_STATES or not (start := run.not_before) or start <= timezone.now():
        return None
    return start if run.ignore_window else next_opening(pacing.windows, pacing.time_zone, start) or start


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
