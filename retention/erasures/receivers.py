"""Cancelling one of an erasure's runs cancels the case. Otherwise its other run would go on deleting."""

from typing import Any

from django.db.models import Q
from django.dispatch import receiver

from retention.audit.actions import CANCEL_RUN, Action
from retention.audit.signals import changed
from retention.core.actors import WORKER
from retention.erasures.models import Erasure
from retention.erasures.services import stop
from retention.runs.models import Run, RunState


@receiver(changed)
def stop_with_its_run(actions: list[Action], **_signal: Any) -> None:
    """The caller holds the console's lock."""
    if CANCEL_RUN in actions:
        cancelled = Run.objects.filter(Q(state=RunState.CANCELLED) | Q(stopping_as=RunState.CANCELLED))
        unclosed = Erasure.objects.filter(closed_at=None, pk__in=cancelled.values("erasure"))
        for erasure in unclosed.select_for_update():
            stop(WORKER, erasure)
