"""Maintenance windows: the times of the week, in one time zone, at which runs may go."""

import re
from datetime import UTC, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.utils.translation import gettext as _

from retention.core.errors import invalid

Window = dict[str, Any]
MAX_WINDOWS = 14
_CLOCK_TIME = re.compile(r"([01][0-9]|2[0-3]):[0-5][0-9]")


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
