"""Ties the audit history's checkpoints to this console."""

from typing import Any

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from retention.audit.checkpoints import try_checkpoint
from retention.audit.models import Entry, Outcome
from retention.audit.signals import about_to_sign, storage_listed
from retention.installation.services import check_may_write, check_storage_is_there

# Each of these can keep a row that a backup from before it would delete, so that backup must show as one.
PROTECTIVE_ACTIONS = (
    "hold.place",
    "safeguards.change",
    "policy.create",
    "policy.change",
    "policy.delete",
    "request.cancel",
    "request.reject",
    "run.cancel",
    "run.pause",
    "erasure.cancel",
    "erasure.close",
    # A backup from before these would restore rows that must not come back, or undo a certificate.
    "erasure.start",
    "erasure.certify",
)


@receiver(post_save, sender=Entry)
def sign_at_once(instance: Entry, **kwargs: Any) -> None:
    if instance.action in PROTECTIVE_ACTIONS and instance.outcome == Outcome.OK:
        transaction.on_commit(try_checkpoint, robust=True)


@receiver(storage_listed)
def refuse_a_bare_mount_point(**kwargs: Any) -> None:
    check_storage_is_there()


@receiver(about_to_sign)
def refuse_a_copy(**kwargs: Any) -> None:
    check_may_write(afresh=True)
