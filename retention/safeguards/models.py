from datetime import timedelta

from django.db import models

from retention.store.tables import Table


class Safeguards(models.Model):
    """One row, made by the first change. Until then the defaults are in force."""

    minimum_dlq_days = models.PositiveIntegerField(default=30)
    approvals_required = models.PositiveSmallIntegerField(default=1)
    request_expiry_hours = models.PositiveIntegerField(default=72)
    unapproved_rows_per_day = models.PositiveIntegerField(default=0)
    sensitive_payloads = models.BooleanField(default=True)
    export_required = models.BooleanField(default=True)
    export_keep_days = models.PositiveIntegerField(default=365)
    minimum_archive_days = models.PositiveIntegerField(default=7)
    revision = models.PositiveIntegerField(default=0)
    # By field: {"by": name, "at": ISO time, "request": id or None}. A field nobody has decided is absent.
    answers = models.JSONField(default=dict)

    class Meta:
        db_table = "policies_safeguards"

    def __str__(self) -> str:
        return f"safeguards, revision {self.revision}"

    @classmethod
    def current(cls) -> "Safeguards":
        return cls.objects.filter(pk=1).first() or cls(pk=1)

    def minimum_for(self, table: str) -> timedelta:
        days: dict[str, int] = {Table.DLQ: self.minimum_dlq_days, Table.ARCHIVE: self.minimum_archive_days}
        return timedelta(days=days.get(table, 0))
