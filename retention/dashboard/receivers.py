"""Tells auditors and admins when the audit history is in trouble: once a day for the same trouble."""

from typing import Any

from django.dispatch import receiver
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from retention.accounts.models import Role
from retention.accounts.roles import holders
from retention.audit.findings import Finding
from retention.audit.signals import checkpoint_failed, verification_failed
from retention.notifications.outbox import notify


@receiver(verification_failed)
def tell_of_failed_verification(findings: list[Finding], **kwargs: Any) -> None:
    first = findings[0]
    if any(finding.is_damage for finding in findings):
        event, title = "audit.broken", _("The audit history is not intact")
    else:
        event, title = "audit.unverified", _("The audit history could not be verified")
    _tell(event, title, first, f"{first.kind}:{first.entry}")


@receiver(checkpoint_failed)
def tell_of_failed_checkpoint(cause: str, **kwargs: Any) -> None:
    _tell("audit.unsigned", _("An audit checkpoint could not be written"), cause)


def _tell(event: str, title: object, body: object, trouble: str = "") -> None:
    notify(
        event=event,
        title=title,
        body=body,
        path=reverse("dashboard:overview"),  # an admin may not open the history
        people={*holders(Role.AUDITOR), *holders(Role.ADMIN)},
        once=f"{event}:{trouble}:{timezone.now().date()}",
    )
