"""How far a run has come and how fast it goes, from its totals and the end of its journal."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Count, Q

from retention.runs.models import BatchState, Run, RunState

MOST_CHARTED = 200
_BATCHES_IN_RATE = 30
# Longer than any rest between batches, so it was a pause or a wait and says nothing of the rate.
_BREAK = timedelta(minutes=2)


class Sample(NamedTuple):
    size: int
    seconds: float | None  # None if its outcome was inferred after a crash
    closed_at: datetime


@dataclass(frozen=True)
class Progress:
    done: int  # deleted, or restored
    skipped: int
    handled: int
    total: int | None
    rows_per_second: float | None
    seconds_left: float | None
    took: timedelta | None
    batch_count: int
    recovered_count: int
    latest: list[Sample]  # oldest first


def progress_of(run: Run) -> Progress:
    batches = run.batches.filter(state=BatchState.DONE)
    counts = batches.aggregate(all=Count("pk"), recovered=Count("pk", filter=Q(recovered=True)))
    newest = batches.order_by("-pk").values_list(*Sample._fields)[:MOST_CHARTED]
    latest = [Sample._make(values) for values in newest][::-1]
    done, total = run.done, total_of(run)
    took = run.finished_at - run.started_at if run.finished_at and run.started_at else None
    rate = seconds_left = None
    if run.state == RunState.RUNNING:
        rate = _recent_rate(latest[-_BATCHES_IN_RATE:])
        seconds_left = (total - run.handled) / rate if rate and total and total > run.handled else None
    elif took and done:
        rate = done / took.total_seconds()
    return Progress(
        done=done,
        skipped=sum(run.skips.values()),
        handled=run.handled,
        total=total,
        rows_per_second=rate,
        seconds_left=seconds_left,
        took=took,
        batch_count=counts["all"],
        recovered_count=counts["recovered"],
        latest=latest,
    )


def total_of(run: Run) -> int | None:
    """A cleanup's estimate gives way to what it really finds."""
    if run.state == RunState.SUCCEEDED:
        return run.handled
    return None if run.expected is None else max(run.expected, run.handled)


def _recent_rate(samples: list[Sample]) -> float | None:
    """By the wall clock, so that the rests between batches count."""
    steps = [(later.size, later.closed_at - earlier.closed_at) for earlier, later in pairwise(samples)]
    steady = [(rows, span) for rows, span in steps if span < _BREAK]
    seconds = sum(span.total_seconds() for _, span in steady)
    return sum(rows for rows, _ in steady) / seconds if seconds > 0 else None
