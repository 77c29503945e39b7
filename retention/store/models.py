from django.db import models
from django.utils import timezone


class StorePin(models.Model):
    """One row: the job store that this console may change."""

    identity = models.JSONField()
    # Identities that the shell has said were this same store, before it moved.
    moved_from = models.JSONField(default=list)
    pinned_at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "policies_storepin"

    def __str__(self) -> str:
        return f"pinned at {self.pinned_at}"
