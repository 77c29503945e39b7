"""Emptying the outbox. A message is delivered at least once, or given up: after a day, or when refused."""

import logging
from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from retention.clocks.services import agreed_now
from retention.notifications import chat, email
from retention.notifications.models import Delivery, Message
from retention.notifications.problems import NotDelivered, Problem
from retention.worker import pulse

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 30
KEPT_FOR = timedelta(days=30)

_FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=30), timedelta(hours=1)
_SENDERS: dict[str, Callable[[Delivery], None]] = {
    Delivery.Medium.EMAIL: email.send,
    Delivery.Medium.CHAT: chat.send,
}


def deliver_due(medium: Delivery.Medium) -> None:
    due = Delivery.objects.filter(state=Delivery.State.WAITING, medium=medium, due_at__lte=timezone.now())
    down: dict[str, NotDelivered] = {}
    for delivery in due.select_related("message")[:200]:
        if pulse.stopping():
            return
        if not _claim(delivery):
            continue
        # One timeout for each server that is down, however many messages wait for it.
        server = delivery.address if medium == Delivery.Medium.CHAT else medium
        problem = down.get(server) or _attempt(delivery)
        if problem and problem.outage:
            down[server] = problem
        _record(delivery, problem)


def _claim(delivery: Delivery) -> bool:
    """Books the next attempt first, so that a crash in this one is retried like any failure."""
    unclaimed = Delivery.objects.filter(pk=delivery.pk, state=delivery.state, attempts=delivery.attempts)
    pause = min(_FIRST_PAUSE * 2 ** min(delivery.attempts, 10), LONGEST_PAUSE)
    delivery.attempts += 1
    return bool(unclaimed.update(attempts=delivery.attempts, due_at=timezone.now() + pause))


def _attempt(delivery: Delivery) -> NotDelivered | None:
    try:
        _SENDERS[delivery.medium](delivery)
    except NotDelivered as error:
        problem = error
    except Exception as error:
        # Only its type: a library's own words may quote the address, which is a secret.
        problem = NotDelivered(Problem.OTHER, type(error).__name__)
    else:
        return None
    logger.warning("Message %d was not delivered to %s: %s", delivery.message_id, delivery.label, problem)
    return problem


def _record(delivery: Delivery, problem: NotDelivered | None) -> None:
    row = Delivery.objects.filter(pk=delivery.pk)
    if problem is None:
        row.update(state=Delivery.State.SENT, problem="")
    elif problem.final or delivery.attempts >= MAX_ATTEMPTS:
        row.update(state=Delivery.State.FAILED, problem=str(problem))
    else:
        row.update(problem=str(problem))


def prune() -> None:
    old = Message.objects.filter(created_at__lt=agreed_now() - KEPT_FOR)
    while ids := list(old.values_list("pk", flat=True)[:500]):
        Message.objects.filter(pk__in=ids).delete()
