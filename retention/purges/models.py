from django.db import models
from django.utils import timezone

from retention.runs.models import RowSet, Run


class Preparation(models.Model):
    """A purge's whole filter, and how far the freezing of its rows has come."""

    rowset = models.OneToOneField(RowSet, models.PROTECT, related_name="preparation")
    filter = models.JSONField()  # the request's terms carry its digest, since it may list 100,000 ids
    cutoff = models.CharField(max_length=27)
    position = models.JSONField(null=True)
    scanned = models.BooleanField(default=False)
    held = models.BigIntegerField(default=0)
    attempts = models.PositiveIntegerField(default=0)  # since it last advanced
    advanced_at = models.DateTimeField(default=timezone.now)
    nudged_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"preparation of row set {self.rowset_id}"


class Receipt(models.Model):
    """Never changed or deleted. A run that is resumed gets a further edition when it ends again."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="receipts", db_index=False)
    edition = models.PositiveIntegerField()
    entry_id = models.BigIntegerField()  # the audit entry that holds the same totals
    text = models.TextField()  # the signed file

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "edition"], name="one_receipt_per_edition")]

    def __str__(self) -> str:
        return f"receipt of run {self.run_id}, edition {self.edition}"

    @property
    def file_name(self) -> str:
        return f"receipt-run-{self.run_id}-edition-{self.edition}.json"
