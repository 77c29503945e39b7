"""Periodic work. A feature declares its own in a `chores` module."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django_q.models import Task

from retention.core.errors import ExpectedFailure
from retention.core.times import TOLERANCE
from retention.worker.models import ChoreTurn, Heartbeat

_FAILURES_KEPT = 200


class Postponed(ExpectedFailure):
    """A chore cannot safely run now, for a cause that is reported elsewhere. It is soon tried again."""


@dataclass(frozen=True)
class Chore:
    function: Callable[[], None]
    every: timedelta


CHORES: dict[str, Chore] = {}


def chore(*, every: timedelta) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Have some worker call this function about so often. It must tolerate a duplicate running beside it."""

    def register(function: Callable[[], None]) -> Callable[[], None]:
        CHORES[f"{function.__module__}.{function.__name__}"] = Chore(function, every)
        return function

    return register


def prune_records(now: datetime) -> None:
    """django-q2 keeps no successes here, but would keep failures for ever."""
    week_ago = now - timedelta(days=7)
    newest = Task.objects.order_by("-stopped").values_list("stopped", flat=True)
    cutoff = max([week_ago, *newest[_FAILURES_KEPT : _FAILURES_KEPT + 1]])
    Task.objects.filter(stopped__lte=cutoff).delete()
    Heartbeat.objects.exclude(at__range=(week_ago, now + TOLERANCE)).delete()
    ChoreTurn.objects.filter(due_at__lt=week_ago).delete()  # those that an upgrade removed
