"""Runs the chores, each on its own thread, so none waits for another or takes a worker from the runs."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from django import db
from django.utils import timezone

from retention.core import log_context
from retention.worker import link
from retention.worker.chores import Chore, Postponed
from retention.worker.link import Report
from retention.worker.models import ChoreTurn

logger = logging.getLogger(__name__)

_RETRY_AFTER = timedelta(minutes=5)
_POSTPONED_FOR = timedelta(seconds=30)
# Slower chores give their database connection back between turns.
_KEEP_CONNECTION_UNDER = timedelta(seconds=10)


def claim(name: str, chore: Chore) -> tuple[bool, datetime]:
    """Whether this turn is ours, and when the next is due. Missed turns are not made up."""
    now = timezone.now()
    turn = ChoreTurn.objects.get_or_create(name=name, defaults={"due_at": now})[0]
    following = now + chore.every
    # A time far ahead comes from a clock that was wrong, or from a longer period in an older version.
    if now < turn.due_at <= following + max(chore.every, timedelta(seconds=30)):
        return False, turn.due_at
    return bool(ChoreTurn.objects.filter(name=name, due_at=turn.due_at).update(due_at=following)), following


def take_turn(name: str, chore: Chore) -> datetime:
    """Run the chore if it is due, and say when to look again."""
    ours, due_at = claim(name, chore)
    if not ours:
        return due_at
    turn = ChoreTurn.objects.filter(name=name)
    try:
        with log_context.bound(chore=name):
            chore.function()
    except Postponed as cause:
        logger.debug("The chore %s waits: %s", name, cause)
        due_at = min(due_at, timezone.now() + _POSTPONED_FOR)
        turn.update(failing=False, due_at=due_at)
    except Exception:
        logger.exception("The chore %s failed.", name)
        db.close_old_connections()
        due_at = min(due_at, timezone.now() + _RETRY_AFTER)
        turn.update(failing=True, due_at=due_at)
    else:
        if turn.filter(failing=True).exists():
            turn.update(failing=False)
    return due_at


def _repeat(name: str, chore: Chore) -> None:
    pause = 0.0
    while not link.stop_requested(wait=pause):
        link.send(Report.BUSY)
        try:
            pause = (take_turn(name, chore) - timezone.now()).total_seconds()
        except db.Error:
            # The broker logs the outage, once for the whole cluster.
            pause = 2
            db.connections.close_all()
        if chore.every >= _KEEP_CONNECTION_UNDER:
            db.connections.close_all()
        link.send(Report.IDLE)
        # Never more than a period, even if the clock went back during the turn.
        pause = min(max(pause, 0.05), min(chore.every, _RETRY_AFTER).total_seconds())


def run_chores(chores: dict[str, Chore], *, while_alive: Callable[[], bool]) -> list[threading.Thread]:
    """Returns the chores' threads once the supervisor asks for a stop, or a part of the cluster has died."""
    threads = [threading.Thread(target=_repeat, args=item, daemon=True) for item in chores.items()]
    for thread in threads:
        thread.start()
        time.sleep(0.02)  # not every chore signs in to the database in the same instant
    while not link.stop_requested(wait=0.5) and while_alive():
        if not all(thread.is_alive() for thread in threads):
            break
        link.send(Report.TICK)
    return threads
