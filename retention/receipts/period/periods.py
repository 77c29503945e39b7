"""A period, its limits, and the ones that people pick most."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from retention.core.errors import invalid

LONGEST = timedelta(days=731)  # two years, whichever has the leap day
_YEARS = range(1970, 9000)  # so that no time zone takes a period off the calendar


@dataclass(frozen=True)
class Period:
    after: datetime  # inclusive
    before: datetime  # exclusive

    def __contains__(self, moment: datetime) -> bool:
        return self.after <= moment < self.before

    def check(self) -> None:
        for name, moment in vars(self).items():
            if moment.year not in _YEARS:
                message = _("Write a time in the years %(first)d to %(last)d.")
                raise invalid(name, message % {"first": _YEARS[0], "last": _YEARS[-1]})
        if self.before <= self.after:
            raise invalid("before", _("This period is reversed or empty. Write an end later than its start."))
        if self.before - self.after > LONGEST:
            message = _("This period is too long. A report covers at most %(days)d days.")
            raise invalid("before", message % {"days": LONGEST.days})


def spelled(moment: datetime) -> str:
    """As the report writes times."""
    return moment.astimezone(UTC).isoformat()


def usual_periods() -> list[tuple[str, Period]]:
    """By the viewer's calendar."""
    today = timezone.localdate()
    return [
        (_("Last month"), _months(today, 1, -1)),
        (_("Last quarter"), _months(today, 3, -1)),
        (_("Last year"), _months(today, 12, -1)),
        (_("This month"), _months(today, 1, 0)),
        (_("This quarter"), _months(today, 3, 0)),
        (_("This year"), _months(today, 12, 0)),
    ]


def _months(today: date, length: int, offset: int) -> Period:
    first = ((12 * today.year + today.month - 1) // length + offset) * length
    days = (date(month // 12, month % 12 + 1, 1) for month in (first, first + length))
    return Period(*(datetime.combine(day, time(), timezone.get_current_timezone()) for day in days))
