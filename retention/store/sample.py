"""A job store to try the console on: the queue's tables, filled with a made-up year."""

import heapq
import uuid
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import accumulate, repeat
from operator import itemgetter
from random import Random
from typing import Any, NamedTuple, TypeVar

from django.utils.translation import gettext as _

from retention.core.bulk import chunks
from retention.store import chokaq
from retention.store.connection import connect
from retention.store.errors import StoreError, StoreReadOnly
from retention.store.rows import to_stamp
from retention.store.schema import Shape
from retention.store.sql.session import Session

YEAR_HOURS = 365 * 24
# Older than the DLQ's default minimum, so that the incident can be purged as it is.
INCIDENT_DAYS_AGO = 45
INCIDENT_HOURS = 6

T = TypeVar("T")
Values = tuple[Any, ...]

# Shares of a table.
INCIDENT_SHARE, BULK_MOVE_SHARE = 0.3, 0.05
# A real bulk move has thousands of rows, however large the table.
LARGEST_BULK_MOVE = 5000
LARGE_PAYLOAD_ONE_IN = 40  # among imports

ROWS_PER_INSERT = 2000
# Building an index on many millions of rows is one statement.
TIME_LIMIT_SECONDS = 3600


NAMESPACES = {
    "mail": "Notifications",
    "webhooks": "Integrations",
    "billing": "Billing",
    "images": "Media",
    "reports": "Reporting",
    "imports": "Catalog",
    "default": "Customers",
}


class JobType(NamedTuple):
    queue: str
    short_name: str
    successes: float  # its weight among finished jobs
    failures: float  # and among failed ones
    usual_ms: float
    payload: str  # {n} is a number of the job's own

    @property
    def name(self) -> str:
        """With its namespace, as .NET names a type."""
        return f"Acme.Commerce.{NAMESPACES[self.queue]}.Jobs.{self.short_name}Job"


JOB_TYPES = (
    JobType("mail", "SendInvoice", 24, 9, 180, '{{"to":"customer{n}@example.com","order":{n}}}'),
    JobType("mail", "SendNewsletter", 17, 8, 140, '{{"to":"reader{n}@example.org","subject":"Новости ☕"}}'),
    JobType("mail", "SendPasswordReset", 3, 1, 160, '{{"to":"user{n}@example.net"}}'),
    JobType("webhooks", "DeliverWebhook", 22, 38, 420, '{{"url":"https://example.com/hook/{n}"}}'),
    JobType("billing", "ChargeCard", 8, 14, 900, '{{"invoice":"INV-{n}","currency":"EUR"}}'),
    JobType("billing", "IssueRefund", 1, 3, 1100, '{{"invoice":"INV-{n}","reason":"Damaged in transit"}}'),
    JobType("images", "ResizeImage", 12, 11, 2300, '{{"file":"uploads/{n}.jpg","widths":[320,640,1280]}}'),
    JobType("reports", "BuildStatement", 2, 5, 14_000, '{{"account":{n},"format":"pdf"}}'),
    JobType("imports", "ImportCatalog", 1, 7, 41_000, '{{"supplier":{n},"file":"catalog-{n}.csv"}}'),
    JobType("default", "SyncContact", 10, 4, 260, '{{"contact":{n}}}'),
    JobType("default", "HealthPing", 6, 1, 12, '{{"probe":{n}}}'),
)
PING_TYPE = JOB_TYPES[10]
INCIDENT_TYPE, BULK_TYPE, LARGE_TYPE, REFUND_TYPE = JOB_TYPES[3], JOB_TYPES[1], JOB_TYPES[8], JOB_TYPES[5]


class Failure(NamedTuple):
    name: str  # of its failure reason
    weight: float
    attempts: int
    error: str

    @property
    def reason(self) -> int:
        return chokaq.REASON_NUMBERS[self.name]


FAILURES = (
    Failure("MaxRetriesExceeded", 44, 5, "System.Net.Http.HttpRequestException: The server answered 502."),
    Failure("FatalError", 20, 1, "System.Text.Json.JsonException: A required field is missing."),
    Failure("Timeout", 15, 3, "System.TimeoutException: The job ran past its time limit."),
    Failure("Zombie", 6, 1, "The worker stopped answering while it held the job."),
    Failure("Throttled", 5, 5, "System.Net.Http.HttpRequestException: The server answered 429."),
    Failure("Transient", 4, 5, "System.IO.IOException: The connection was reset."),
    Failure("Cancelled", 3, 1, "Cancelled from the dashboard."),
    Failure("RetryLifetimeExpired", 2, 9, "The job was retried for too long."),
    Failure("Rejected", 1, 1, "No handler accepts this job."),
)
INCIDENT_FAILURES = (
    Failure("CircuitBreakerOpen", 70, 3, "The circuit is open."),
    FAILURES[2]._replace(weight=30),
)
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


class Rows:
    """Oldest first, as a queue would have written them, each in the column order of `chokaq.py`."""

    def __init__(self, calendar: Calendar, random: Random) -> None:
        self._calendar, self._random = calendar, random

    def archive(self, count: int) -> Iterator[Values]:
        bulk = min(int(count * BULK_MOVE_SHARE), LARGEST_BULK_MOVE)
        types = self._draw(JOB_TYPES, [kind.successes for kind in JOB_TYPES])
        usual = zip(self._calendar.spread(count - bulk, self._random), types, strict=False)
        moved = repeat((self._calendar.days_ago(200.37), BULK_TYPE), bulk)
        stamp = self._calendar.stamp
        for at, kind in heapq.merge(usual, moved, key=itemgetter(0)):
            duration = round(kind.usual_ms * self._random.lognormvariate(0, 0.5), 3)
            started, attempts = at - duration / 1000, 1 if self._random.random() < 0.96 else 2
            yield *self._job(kind, attempts, started - 0.8), stamp(started), stamp(at), duration

    def dlq(self, count: int) -> Iterator[Values]:
        incident, bulk = int(count * INCIDENT_SHARE), min(int(count * BULK_MOVE_SHARE), LARGEST_BULK_MOVE)
        usual = zip(
            self._calendar.spread(count - incident - bulk, self._random),
            self._draw(JOB_TYPES, [kind.failures for kind in JOB_TYPES]),
            self._failures(FAILURES),
            strict=False,
        )
        began = self._calendar.days_ago(INCIDENT_DAYS_AGO)
        spike = zip(
            (began + INCIDENT_HOURS * 3600 * number / incident for number in range(incident)),
            repeat(INCIDENT_TYPE),
            self._failures(INCIDENT_FAILURES),
        )
        moved = repeat((self._calendar.days_ago(120.61), BULK_TYPE, BULK_FAILURE), bulk)
        for at, kind, failure in heapq.merge(usual, spike, moved, key=itemgetter(0)):
            job = self._job(kind, failure.attempts, at - 30 * failure.attempts**2)
            error = f"{failure.error}\n   at {kind.name}Handler.HandleAsync()"
            yield *job, failure.reason, error, self._calendar.stamp(at)

    def metrics(self, count: int) -> Iterator[Values]:
        types = self._draw(JOB_TYPES, [kind.successes for kind in JOB_TYPES])
        failures, second = self._failures(FAILURES), -1
        for at in self._calendar.spread(count, self._random):
            second = max(second + 1, int(at))  # the second is part of the key
            kind, failed = next(types), self._random.random() < 0.04
            jobs = 1 if failed else self._random.randint(1, 12)
            longest = round(kind.usual_ms * self._random.lognormvariate(0.3, 0.4), 3)
            total = round(longest + (jobs - 1) * longest * 0.6, 3)
            start = self._calendar.stamp(second)
            outcome = (
                (chokaq.FAILED, next(failures).reason) if failed else (chokaq.SUCCEEDED, chokaq.NO_REASON)
            )
            yield start, kind.queue, *outcome, jobs, jobs, total, longest, start

    def hot(self, count: int) -> Iterator[Values]:
        """None is due, or the console would see a queue that falls ever further behind, and wait for it."""
        types, stamp = self._draw(JOB_TYPES, [kind.successes for kind in JOB_TYPES]), self._calendar.stamp
        for _number in range(count):
            created = self._calendar.days_ago(self._random.random() / 24)
            if self._random.random() < 0.2:
                job, began = self._job(next(types), 1, created - 1), stamp(created)
                yield *job, None, 10, chokaq.PROCESSING, began, None, began, began
            else:
                due = stamp(self._calendar.days_ago(-self._random.uniform(365, 730)))
                yield (
                    *self._job(next(types), 0, created),
                    None,
                    10,
                    chokaq.PENDING,
                    None,
                    due,
                    None,
                    stamp(created),
                )

    def _job(self, kind: JobType, attempts: int, created: float) -> Values:
        number = self._random.randrange(100_000, 1_000_000)
        payload = kind.payload.format(n=number)
        if kind is LARGE_TYPE and self._random.randrange(LARGE_PAYLOAD_ONE_IN) == 0:
            attachment = self._random.randbytes(self._random.randrange(10_000, 100_000)).hex()
            payload = f'{payload[:-1]},"attachment":"{attachment}"}}'
        return (
            str(uuid.UUID(int=self._random.getrandbits(128), version=4)),
            kind.queue,
            kind.name,
            payload,
            f"tenant:{number % 40}" if number % 3 == 0 else None,
            attempts,
            f"worker-{number % 6 + 1}" if attempts else None,
            "scheduler" if kind.queue in ("reports", "imports") else "shop-api",
            None,
            self._calendar.stamp(created),
        )

    def _failures(self, failures: Sequence[Failure]) -> Iterator[Failure]:
        return self._draw(failures, [failure.weight for failure in failures])

    def _draw(self, choices: Sequence[T], weights: Sequence[float]) -> Iterator[T]:
        while True:
            yield from self._random.choices(choices, weights, k=1000)


class SampleSize(NamedTuple):
    archive: int = 60_000
    dlq: int = 12_000
    metrics: int = 20_000
    hot: int = 200


def create_sample(
    size: SampleSize = SampleSize(),  # noqa: B008 (a tuple)
    *,
    seed: int | None = None,
    progress: Callable[[int], object] = lambda rows: None,
) -> None:
    """Fill the configured job store, which must have none of the queue's tables.

    A seed gives the same jobs each time, as old as before. `progress` is told each number of rows written.
    """
    store = connect(time_limit=TIME_LIMIT_SECONDS, create_file=True)
    # One transaction, which closing the session rolls back, so an interrupted sample leaves nothing behind.
    with closing(store.session) as session:
        present = {table.lower() for table, _column in store.catalog.columns()}
        if taken := [shape.name for shape in chokaq.SHAPES if shape.name.lower() in present]:
            problem = _(
                "The job store already has %(tables)s, so nothing was changed."
                " Point RETENTION_STORE_URL or RETENTION_STORE_SCHEMA at an empty one."
            )
            raise StoreError(problem % {"tables": ", ".join(taken)})
        try:
            session.begin_schema()
            _fill(session, size, Random(seed), progress)
            session.run("COMMIT TRANSACTION")
        except StoreReadOnly:
            raise StoreReadOnly(
                _("This login may not create tables in the job store. Use its owner's for sample_store.")
            ) from None
        session.analyze([shape.name for shape in chokaq.SHAPES])


def _fill(session: Session, size: SampleSize, random: Random, progress: Callable[[int], object]) -> None:
    def write(shape: Shape, rows: Iterable[Values]) -> Counter[str]:
        by_queue: Counter[str] = Counter()
        for some in chunks(rows, ROWS_PER_INSERT):
            session.insert(shape.name, shape.columns, some)
            by_queue.update(row[1] for row in some)
            progress(len(some))
        return by_queue

    for shape in chokaq.SHAPES:
        session.run(session.table_definition(shape))
    now = datetime.now(UTC)
    rows = Rows(Calendar(now), random)
    succeeded, failed = (
        write(chokaq.ARCHIVE, rows.archive(size.archive)),
        write(chokaq.DLQ, rows.dlq(size.dlq)),
    )
    write(chokaq.METRICS, rows.metrics(size.metrics))
    write(chokaq.HOT, rows.hot(size.hot))
    if queues := sorted(succeeded | failed):
        totals = [(name, succeeded[name], failed[name], 0, to_stamp(now)) for name in queues]
        session.insert(chokaq.COUNTERS.name, chokaq.COUNTERS.columns, totals)
    # The time of the first migration is part of a store's identity, so no two samples are alike.
    versions = [(number, "Sample", None, to_stamp(now)) for number in range(1, chokaq.KNOWN_VERSION + 1)]
    session.insert(chokaq.MIGRATIONS.name, chokaq.MIGRATIONS.columns, versions)
    for index in chokaq.INDEXES:
        session.run(session.index_definition(index))
