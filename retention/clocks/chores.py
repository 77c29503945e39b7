"""Watching the clocks, and correcting the times that one which ran ahead has left behind."""

from collections.abc import Callable
from datetime import datetime, timedelta

from retention.audit.models import Verification
from retention.clocks.models import Reading
from retention.clocks.services import agreed_now
from retention.core.times import TOLERANCE, bring_back
from retention.worker.chores import chore, prune_records

Correction = Callable[[datetime], None]

_CORRECTIONS: list[Correction] = []


def correction(function: Correction) -> Correction:
    """Have the worker call this with the time, whenever it finds that the clocks agree. It must be cheap."""
    _CORRECTIONS.append(function)
    return function


@chore(every=timedelta(seconds=15))
def watch_clocks() -> None:
    now = agreed_now()
    Reading.objects.exclude(furthest__gt=now).update(furthest=now)
    # Two clocks on one machine can fall behind together, and true times would then look as if ahead.
    if Reading.objects.filter(furthest__lte=now + TOLERANCE).exists():
        for correct in _CORRECTIONS:
            correct(now)


@correction
def correct_verifications(now: datetime) -> None:
    """One dated ahead would pass for the latest, and none would fall due."""
    bring_back(Verification.objects.all(), "updated_at", to=now)


@chore(every=timedelta(minutes=10))
def prune_worker_records() -> None:
    prune_records(agreed_now())
