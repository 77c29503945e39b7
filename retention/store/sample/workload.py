"""What the sample's company runs, and when."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import accumulate
from random import Random
from typing import NamedTuple

YEAR_HOURS = 365 * 24
# Older than the DLQ's default minimum, so that the incident can be purged as it is.
INCIDENT_DAYS_AGO = 45
INCIDENT_HOURS = 6


class JobType(NamedTuple):
    queue: str
    name: str
    successes: float  # its weight among finished jobs
    failures: float  # and among failed ones
    usual_ms: float
    payload: str  # {n} is a number of the job's own


JOB_TYPES = (
    JobType("mail", "SendReceipt", 24, 9, 180, '{{"to":"customer{n}@example.com","order":{n}}}'),
    JobType("mail", "SendNewsletter", 17, 8, 140, '{{"to":"reader{n}@example.org","subject":"Новости ☕"}}'),
    JobType("mail", "SendPasswordReset", 3, 1, 160, '{{"to":"user{n}@example.net"}}'),
    JobType("webhooks", "DeliverWebhook", 22, 38, 420, '{{"url":"https://example.com/hook/{n}"}}'),
    JobType("billing", "ChargeCard", 8, 14, 900, '{{"invoice":"INV-{n}","currency":"EUR"}}'),
    JobType("billing", "IssueRefund", 1, 3, 1100, '{{"invoice":"INV-{n}","reason":"Damaged in transit"}}'),
    JobType("images", "ResizeImage", 12, 11, 2300, '{{"file":"uploads/{n}.jpg","widths":[320,640,1280]}}'),
    JobType("reports", "BuildStatement", 2, 5, 14_000, '{{"account":{n},"format":"pdf"}}'),
    JobType("imports", "ImportCatalog", 1, 7, 41_000, '{{"supplier":{n},"file":"catalog-{n}.csv"}}'),
    JobType("default", "SyncContact", 10, 4, 260, '{{"contact":{n}}}'),
)
INCIDENT_TYPE, BULK_TYPE, LARGE_TYPE = JOB_TYPES[3], JOB_TYPES[1], JOB_TYPES[8]


class Failure(NamedTuple):
    reason: int
    weight: float
    attempts: int
    error: str


FAILURES = (
    Failure(0, 44, 5, "System.Net.Http.HttpRequestException: The server answered 502."),
    Failure(6, 20, 1, "System.Text.Json.JsonException: A required field is missing."),
    Failure(7, 15, 3, "System.TimeoutException: The job ran past its time limit."),
    Failure(2, 6, 1, "The worker stopped answering while it held the job."),
    Failure(5, 5, 5, "System.Net.Http.HttpRequestException: The server answered 429."),
    Failure(8, 4, 5, "System.IO.IOException: The connection was reset."),
    Failure(1, 3, 1, "Cancelled from the dashboard."),
    Failure(10, 2, 9, "The job was retried for too long."),
    Failure(4, 1, 1, "No handler accepts this job."),
)
INCIDENT_FAILURES = (Failure(3, 70, 3, "The circuit is open."), FAILURES[2]._replace(weight=30))
BULK_FAILURE = FAILURES[6]


class Calendar:
    """The year up to `now`: busy by day, quiet at weekends, and growing."""

    def __init__(self, now: datetime) -> None:
        self.start = now.replace(tzinfo=None, microsecond=0) - timedelta(hours=YEAR_HOURS)
        self._load_until = [0.0, *accumulate(map(self._load, range(YEAR_HOURS)))]

    def _load(self, hour: int) -> float:
        moment = self.start + timedelta(hours=hour)
        by_day = 1.0 if 7 <= moment.hour < 19 else 0.3
        return by_day * (0.45 if moment.weekday() >= 5 else 1.0) * (1 + hour / YEAR_HOURS)

    def spread(self, count: int, random: Random) -> Iterator[float]:
        """Seconds into the year, ascending, without holding them all to sort."""
        share = self._load_until[-1] / max(count, 1)
        for number in range(count):
            load = (number + random.random()) * share
            hour = min(bisect_right(self._load_until, load), YEAR_HOURS) - 1
            before, after = self._load_until[hour : hour + 2]
            yield (hour + (load - before) / (after - before)) * 3600

    def days_ago(self, days: float) -> float:
        return YEAR_HOURS * 3600 - days * 86_400

    def stamp(self, seconds: float) -> str:
        """With a seventh decimal of its own, as .NET's times have."""
        whole, ticks = divmod(round(seconds * 10_000_000), 10_000_000)
        return f"{self.start + timedelta(seconds=whole)}.{ticks:07d}"
