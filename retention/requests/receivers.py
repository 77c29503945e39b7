"""A change to the console ends by bringing the open requests into line with it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from approvals.models import OPEN_STATES, Request
from approvals.services import reconcile_locked
from retention.audit.actions import Action
from retention.audit.signals import changed

log = logging.getLogger(__name__)

# The beginnings of the codes of everyday actions, which would otherwise each wait for every request's check.
# What an approved request carries out is recorded under an action of its own.
_OUTDATE_NOTHING = (
    "account.sign_",
    "audit.",
    "cause.",
    "erasure.",
    "export.download",
    "export.verify",
    "job.",
    "receipt.",
    "report.",
    "request.",
    "run.",
    "search.",
)


@receiver(changed)
def reconcile_open_requests(actions: list[Action], **_signal: Any) -> None:
    """The caller holds the console's lock."""
    if all(action.code.startswith(_OUTDATE_NOTHING) for action in actions):
        return
    for request in Request.objects.filter(state__in=OPEN_STATES).select_related("requester").order_by("pk"):
        with checking(request.pk), transaction.atomic():
            reconcile_locked(request)


@contextmanager
def checking(request_id: int) -> Iterator[None]:
    """One unreadable request must not stop a hold or a deactivation. Approving it checks again."""
    try:
        yield
    except Exception:
        log.exception("Request %d could not be checked.", request_id)
