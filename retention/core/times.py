"""Time zones, and times that were recorded by a clock which may have been wrong."""

from datetime import datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django.db.models import Q, QuerySet
from django.utils import timezone

# Well above the drift of a machine that nobody synchronises, and small beside anything that we keep.
TOLERANCE = timedelta(minutes=10)
MAX_DAYS = 36_500  # a century; beyond it a cutoff would leave the range of dates


def not_within(field: str, period: timedelta) -> Q:
    """Older than this, or in the future: either way it proves nothing about the last `period`."""
    now = timezone.now()
    return Q(**{f"{field}__lte": now - period}) | Q(**{f"{field}__gt": now + TOLERANCE})


def bring_back(rows: QuerySet[Any], *fields: str, to: datetime) -> None:
    """Replace each of these times that lies beyond `to` by more than drift explains."""
    for field in fields:
        ahead = rows.filter(**{f"{field}__gt": to + TOLERANCE})
        # On SQLite even an update of no rows would wait for the write lock.
        if ahead.exists():
            ahead.update(**{field: to})


def iso_or_none(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


@cache
def zone_names() -> frozenset[str]:
    # These two are settings of the machine, not places.
    return frozenset(available_timezones() - {"Factory", "localtime"})
