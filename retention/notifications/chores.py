from datetime import datetime, timedelta

from retention.clocks.chores import correction
from retention.core.times import bring_back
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


@correction
def correct_deliveries(now: datetime) -> None:
    """An attempt that was booked by a clock which ran ahead would wait until that time came."""
    waiting = Delivery.objects.filter(state=Delivery.State.WAITING, due_at__gt=now + delivery.LONGEST_PAUSE)
    bring_back(waiting, "due_at", to=now)
