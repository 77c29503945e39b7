"""Cron schedules in a time zone."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from retention.core.times import zone_names

MAX_SCHEDULE_LENGTH = 100
_CYCLES = (60, 24, 31, 12, 7)  # how many values each field has


def clean_time_zone(name: object) -> str:
    if not isinstance(name, str) or name.strip() not in zone_names():
        raise ValidationError(_("Write the name of a time zone, such as UTC or Europe/Berlin."))
    return name.strip()


def clean_schedule(line: object) -> str | None:
    """With none, a policy runs only when asked."""
    if line is None or (isinstance(line, str) and not line.strip()):
        return None
    example = _("Write five cron fields (minute, hour, day, month, weekday), such as 30 2 * * *.")
    fields = line.split() if isinstance(line, str) and line.isascii() else []
    schedule = " ".join(fields)
    if len(fields) != 5 or len(schedule) > MAX_SCHEDULE_LENGTH:
        raise ValidationError(example)
    try:
        first = next(times_after(schedule, "UTC", timezone.now()), None)
    except CronSimError as error:
        raise ValidationError(f"{error}. {example}") from None
    if first is None:
        raise ValidationError(_("This schedule never comes round. Choose a day that the month has."))
    return schedule


def check_steps(schedule: str | None) -> None:
    """Cron counts a step afresh in each hour, day and so on, so */90 minutes would run hourly."""
    for field, cycle in zip((schedule or "").split(), _CYCLES, strict=False):
        if any(int(step) > cycle for step in re.findall(r"/(\d+)", field)):
            message = _(
                "In %(field)s the step is over %(most)d, where cron starts counting again, so it would run "
                "more often than it reads. Use a larger unit, such as 0 */2 * * * for every two hours."
            )
            raise ValidationError(message % {"field": field, "most": cycle})


def spelt_out(schedule: str) -> str:
    """With the minutes and hours of an uneven step listed: */45 is 0,45, and not every 45 minutes."""
    fields, parsed = schedule.split(), CronSim(schedule, timezone.now())
    for at, values in enumerate((parsed.minutes, parsed.hours)):
        steps = map(int, re.findall(r"/(\d+)", fields[at]))
        if any(_CYCLES[at] % step or len(values) == 1 for step in steps):
            fields[at] = ",".join(map(str, sorted(values)))
    return " ".join(fields)


def times_after(schedule: str, time_zone: str, moment: datetime) -> Iterator[datetime]:
    """In UTC. A time that a clock change skips comes just after it, and one that it repeats comes once."""
    for local in CronSim(schedule, moment.astimezone(ZoneInfo(time_zone))):
        # Within a repeated hour the first answer may lie in that hour's earlier pass.
        if (due := local.astimezone(UTC)) > moment:
            yield due


def last_time_before(schedule: str, time_zone: str, moment: datetime) -> datetime:
    """When the schedule last came round, in UTC."""
    earlier = CronSim(schedule, moment.astimezone(ZoneInfo(time_zone)), reverse=True)
    return min(next(earlier, moment).astimezone(UTC), moment)
