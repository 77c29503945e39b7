from django.db import models

from retention.runs.models import Run


class Receipt(models.Model):
    """Never changed or deleted. A run that is resumed gets a further edition when it ends again."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="receipts", db_index=False)
    edition = models.PositiveIntegerField()
    entry_id = models.BigIntegerField()  # the audit entry that holds the same totals
    text = models.TextField()  # the signed file

    class Meta:
        db_table = "purges_receipt"
        constraints = [models.UniqueConstraint(fields=["run", "edition"], name="one_receipt_per_edition")]

    def __str__(self) -> str:
        return f"receipt of run {self.run_id}, edition {self.edition}"

    @property
    def file_name(self) -> str:
        return f"receipt-run-{self.run_id}-edition-{self.edition}.json"
