"""The sample's rows, with short errors. Published benchmarks were measured on exactly these."""

import heapq
import uuid
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import itemgetter
from random import Random
from typing import Any, NamedTuple, TypeVar

from retention.store import chokaq
from retention.store.sample.jobs import BULK_TYPE, INCIDENT_TYPE, JOB_TYPES, LARGE_TYPE, JobType
from retention.store.sample.year import INCIDENT_DAYS_AGO, INCIDENT_HOURS, Calendar

T = TypeVar("T")
Values = tuple[Any, ...]

# Shares of a table.
INCIDENT_SHARE, BULK_MOVE_SHARE = 0.3, 0.05
# A real bulk move has thousands of rows, however large the table.
LARGEST_BULK_MOVE = 5000
LARGE_PAYLOAD_ONE_IN = 40  # among imports
BULK_MOVE_DAYS_AGO = 120.61  # in the DLQ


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


class PlainRows:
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
        spike = zip(
            self._calendar.evenly(incident, INCIDENT_DAYS_AGO, INCIDENT_HOURS),
            repeat(INCIDENT_TYPE),
            self._failures(INCIDENT_FAILURES),
        )
        moved = repeat((self._calendar.days_ago(BULK_MOVE_DAYS_AGO), BULK_TYPE, BULK_FAILURE), bulk)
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

    def _job(self, kind: JobType, attempts: int, created: float, number: int | None = None) -> Values:
        number = number or self._number()
        payload = self._payload(kind, number)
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

    def _number(self) -> int:
        return self._random.randrange(100_000, 1_000_000)

    def _payload(self, kind: JobType, number: int) -> str:
        return kind.payload.format(n=number)

    def _failures(self, failures: Sequence[Failure]) -> Iterator[Failure]:
        return self._draw(failures, [failure.weight for failure in failures])

    def _draw(self, choices: Sequence[T], weights: Sequence[float]) -> Iterator[T]:
        while True:
            yield from self._random.choices(choices, weights, k=1000)
