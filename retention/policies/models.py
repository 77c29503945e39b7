from datetime import timedelta
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.models import Request
from retention.audit.actions import Subject
from retention.policies.periods import FOREVER, span_of
from retention.store.tables import Table


def scope_in_words(table: str, queue: str | None) -> str:
    if queue:
        return _("%(table)s, queue %(queue)s") % {"table": Table(table).label, "queue": queue}
    return _("%(table)s, default") % {"table": Table(table).label}


class Policy(models.Model):
    table = models.CharField(max_length=10, choices=Table)
    queue = models.CharField(max_length=255, blank=True)  # empty for the table's default
    folded_queue = models.CharField(max_length=510, blank=True)
    keep = models.CharField(max_length=12)
    schedule = models.CharField(max_length=100, blank=True)
    time_zone = models.CharField(max_length=64, default="UTC")
    enabled = models.BooleanField(default=True)
    export = models.BooleanField(default=False)  # archive only; the safeguards decide for the DLQ
    # A DLQ policy's authority: the request that last created, enabled or shortened it.
    approval = models.ForeignKey(Request, models.PROTECT, null=True, related_name="+")
    # For the archive: what its exports would lack, as the operator who last saved it was told.
    accepted_losses = models.JSONField(default=list)
    next_run_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["table", "folded_queue"]
        constraints = [models.UniqueConstraint(fields=["table", "folded_queue"], name="one_policy_per_queue")]

    def __str__(self) -> str:
        return scope_in_words(self.table, self.queue)

    def get_absolute_url(self) -> str:
        return reverse("policies:detail", args=[self.pk])

    @property
    def span(self) -> timedelta:
        return span_of(self.keep)

    @property
    def deletes(self) -> bool:
        return self.enabled and self.keep != FOREVER

    @property
    def subject(self) -> Subject:
        return Subject("policy", self.pk, f"{self.table}/{self.queue or '*'}")

    def terms(self) -> dict[str, Any]:
        """As the API, requests and the audit history spell it."""
        return {
            "table": self.table,
            "queue": self.queue or None,
            "keep": self.keep,
            "schedule": self.schedule or None,
            "time_zone": self.time_zone,
            "enabled": self.enabled,
            "export": self.export,
        }
