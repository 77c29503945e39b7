"""When the sample's jobs ran. A time is a number of seconds into its year."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import accumulate
from random import Random

YEAR_HOURS = 365 * 24
# Older than the DLQ's default minimum, so that the incident can be purged as it is.
INCIDENT_DAYS_AGO = 45
INCIDENT_HOURS = 6


class Calendar:
    """The year up to `now`: busy by day, quiet at weekends, and growing."""

    def __init__(self, now: datetime) -> None:
        self.start = now.replace(tzinfo=None, microsecond=0) - timedelta(hours=YEAR_HOURS)
        self._load_until = [0.0, *accumulate(map(self._load, range(YEAR_HOURS)))]

    def _load(self, hour: int) -> float:
        moment = self.start + timedelta(hours=hour)
        by_day = 1.0 if 7 <= moment.hour < 19 else 0.3
        return by_day * (0.45 if moment.weekday() >= 5 else 1.0) * (1 + hour / YEAR_HOURS)

    def spread(self, count: int, random: Random, since: int = 365, until: int = 0) -> Iterator[float]:
        """Times between so many days ago, ascending, without holding them all to sort."""
        first, last = (self._load_until[YEAR_HOURS - days * 24] for days in (since, until))
        share = (last - first) / max(count, 1)
        for number in range(count):
            load = first + (number + random.random()) * share
            hour = min(bisect_right(self._load_until, load), YEAR_HOURS) - 1
            before, after = self._load_until[hour : hour + 2]
            yield (hour + (load - before) / (after - before)) * 3600

    def evenly(self, count: int, days_ago: float, hours: float) -> Iterator[float]:
        began = self.days_ago(days_ago)
        return (began + hours * 3600 * number / count for number in range(count))

    def days_ago(self, days: float) -> float:
        return YEAR_HOURS * 3600 - days * 86_400

    def stamp(self, seconds: float) -> str:
        """With a seventh decimal of its own, as .NET's times have."""
        whole, ticks = divmod(round(seconds * 10_000_000), 10_000_000)
        return f"{self.start + timedelta(seconds=whole)}.{ticks:07d}"
