from django.db import models
from django.utils import timezone

from retention.runs.models import RowSet


class Preparation(models.Model):
    """A purge's whole filter, and how far the freezing of its rows has come."""

    rowset = models.OneToOneField(RowSet, models.PROTECT, related_name="preparation")
    filter = models.JSONField()  # the request's terms carry its digest, since it may list 100,000 ids
    cutoff = models.CharField(max_length=27)
    position = models.JSONField(null=True)
    scanned = models.BooleanField(default=False)
    byte_count = models.BigIntegerField(null=True)  # of the frozen rows; None if an earlier release began it
    held = models.BigIntegerField(default=0)
    # By cause id, [frozen rows, the time of the oldest], until the request's findings take over.
    causes = models.JSONField(null=True)
    # A `sealing.Chain` over the first of the frozen rows, so that they need not be read again at the end.
    digest = models.CharField(max_length=64, default="", db_default="")
    digested = models.BigIntegerField(default=0, db_default=0)
    attempts = models.PositiveIntegerField(default=0)  # since it last advanced
    advanced_at = models.DateTimeField(default=timezone.now)
    nudged_at = models.DateTimeField(null=True)
    # The most rows that its requester was told would go without approval. None if nothing was shown.
    most_unapproved = models.BigIntegerField(null=True)

    # While it is pending: how many of its rows the last whole survey did not find at their version.
    gone = models.BigIntegerField(default=0)
    surveyed_at = models.DateTimeField(null=True)
    # The survey in progress.
    survey_seq = models.BigIntegerField(default=0)
    survey_gone = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"preparation of row set {self.rowset_id}"
