"""Every change to the console ends by bringing the open requests into line with it."""

import logging
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from approvals.models import OPEN_STATES, Request
from approvals.services import reconcile_locked
from retention.audit.signals import changed

log = logging.getLogger(__name__)


@receiver(changed)
def reconcile_open_requests(**_signal: Any) -> None:
    """The caller holds the console's lock."""
    for request in Request.objects.filter(state__in=OPEN_STATES).select_related("requester").order_by("pk"):
        try:
            with transaction.atomic():
                reconcile_locked(request)
        except Exception:
            # One unreadable request must not stop a hold or a deactivation. Approving it checks again.
            log.exception("Request %d could not be checked.", request.pk)
