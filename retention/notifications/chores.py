from datetime import timedelta

from retention.notifications import delivery
from retention.notifications.models import Delivery
from retention.worker.chores import chore


# Two chores, so that a dead mail server does not hold up chat.
@chore(every=timedelta(seconds=10))
def deliver_email() -> None:
    delivery.deliver_due(Delivery.Medium.EMAIL)


@chore(every=timedelta(seconds=10))
def deliver_chat() -> None:
    delivery.deliver_due(Delivery.Medium.CHAT)


@chore(every=timedelta(hours=6))
def prune_outbox() -> None:
    delivery.prune()
