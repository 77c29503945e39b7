"""The sample's rows with whole stack traces, customers who recur, and a last week worth looking into."""

import heapq
import uuid
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, repeat
from math import log1p, sqrt
from operator import itemgetter

from retention.store.sample import faults
from retention.store.sample.customers import REGULARS, as_a_regulars, customer_of, payload_of
from retention.store.sample.faults import Fault
from retention.store.sample.jobs import INCIDENT_TYPE, JobType
from retention.store.sample.plain import (
    BULK_MOVE_DAYS_AGO,
    BULK_MOVE_SHARE,
    INCIDENT_SHARE,
    LARGEST_BULK_MOVE,
    PlainRows,
    Values,
)
from retention.store.sample.year import INCIDENT_DAYS_AGO, INCIDENT_HOURS

_GOLDEN = (sqrt(5) - 1) / 2
_NEW_HOURS = 7
_GROWTH, _TAIL = 0.4, 0.03  # the growing cause: up by half each day, for the last nine
_UNSORTED_DAYS = 10  # nobody has yet requeued the latest failures, so there are more of them

Failures = Iterator[tuple[float, Sequence[Fault]]]


class LifelikeRows(PlainRows):
    def dlq(self, count: int) -> Iterator[Values]:
        stamp, subscribers = self._calendar.stamp, list(range(2 * len(REGULARS)))
        for at, ways in heapq.merge(*self._episodes(count), key=itemgetter(0)):
            fault, number = self._random.choice(ways), self._number()
            if ways is faults.CALLED_OFF and subscribers:  # the newsletter was for every regular too
                number = as_a_regulars(number, subscribers.pop())
            created, customer = at - 30 * fault.attempts**2, customer_of(number)
            job = self._job(fault.kind, fault.attempts, created, number)
            error = fault.text.format(
                n=number,
                email=customer.email,
                customer=customer.number,
                id=uuid.UUID(int=self._random.getrandbits(128), version=4),
                created=job[-1].replace(" ", "T"),
                next=stamp(at + 600).replace(" ", "T"),
            )
            yield *job, fault.reason, error, stamp(at)

    def _episodes(self, count: int) -> Iterator[Failures]:
        calendar, random, left = self._calendar, self._random, count

        def share(part: float, most: int = count) -> int:
            nonlocal left
            left -= (rows := min(int(count * part), most))
            return rows

        for times, ways in (
            (calendar.evenly(share(INCIDENT_SHARE), INCIDENT_DAYS_AGO, INCIDENT_HOURS), faults.PARTNER_DOWN),
            # A few strangers, which the incident does not explain.
            (calendar.evenly(share(0.001, 9), INCIDENT_DAYS_AGO - 0.05, 4), faults.NO_SIGNING_KEY),
            (
                calendar.evenly(share(BULK_MOVE_SHARE, LARGEST_BULK_MOVE), BULK_MOVE_DAYS_AGO, 0),
                faults.CALLED_OFF,
            ),
            (calendar.spread(share(0.015), random, since=6, until=3), faults.NO_EXCHANGE_RATE),
            (self._ever_faster(share(0.035)), faults.POOL_EXHAUSTED),
            (calendar.evenly(share(0.027, 314), _NEW_HOURS / 24, _NEW_HOURS), faults.NO_ADDRESS),
        ):
            yield zip(times, repeat(ways))
        yield self._everyday(calendar.spread(share(0.1), random, since=_UNSORTED_DAYS))
        yield self._everyday(calendar.spread(left, random))

    def _ever_faster(self, count: int) -> Iterator[float]:
        for number in range(count):
            days = -log1p(-(count - number - self._random.random()) / count * (1 - _TAIL)) / _GROWTH
            yield self._calendar.days_ago(days)

    def _everyday(self, times: Iterable[float]) -> Failures:
        """Dealt out evenly rather than drawn, so that chance makes none of them grow or stop."""
        bounds = list(accumulate(weight for _ways, weight in faults.EVERYDAY))
        midst = self._calendar.days_ago(INCIDENT_DAYS_AGO) + INCIDENT_HOURS * 1800
        for number, at in enumerate(times):
            ways = faults.EVERYDAY[bisect_right(bounds, number * _GOLDEN % 1 * bounds[-1])][0]
            if abs(at - midst) < INCIDENT_HOURS * 3600:  # no webhook got far enough to fail another way
                ways = [way for way in ways if way.kind is not INCIDENT_TYPE] or faults.PARTNER_DOWN
            yield at, ways

    def _payload(self, kind: JobType, number: int) -> str:
        return payload_of(kind, number)
