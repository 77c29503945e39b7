import json
from datetime import timedelta
from hashlib import sha256
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from approvals.models import Request
from retention.audit.actions import Subject
from retention.core.periods import FOREVER, span_of
from retention.policies.conditions import Conditions, scope_in_words
from retention.store.chokaq import reason_name
from retention.store.filters import fold
from retention.store.tables import Table

# Of one table. A cleanup names the others in its statements, and SQL Server takes 2,100 parameters.
MOST_POLICIES = 250


def digest_of(conditions: Conditions) -> str:
    return sha256(json.dumps(conditions.folded()).encode()).hexdigest()


class PolicyQuerySet(models.QuerySet["Policy"]):
    def with_conditions(self, table: str, conditions: Conditions) -> "PolicyQuerySet":
        """At most one: the policy with exactly these."""
        return self.filter(table=table, conditions_digest=digest_of(conditions))


class Policy(models.Model):
    table = models.CharField(max_length=10, choices=Table)
    queue = models.CharField(max_length=255, blank=True)  # empty for any
    folded_queue = models.CharField(max_length=510, blank=True)
    type = models.CharField(max_length=255, blank=True)  # empty for any
    failure_reason = models.IntegerField(null=True)
    # Of the folded conditions. Together they are too long for a key of SQL Server's.
    conditions_digest = models.CharField(max_length=64, editable=False)
    keep = models.CharField(max_length=12)
    waive_minimum = models.BooleanField(default=False)
    # The minimum that the waiver's approver saw. None without a waiver, or once it has lapsed.
    waived_days = models.PositiveIntegerField(null=True)
    schedule = models.CharField(max_length=100, blank=True)
    time_zone = models.CharField(max_length=64, default="UTC")
    enabled = models.BooleanField(default=True)
    export = models.BooleanField(default=False)  # archive only; the safeguards decide for the DLQ
    export_keep = models.CharField(max_length=12, blank=True)  # empty to follow the safeguard
    # The authority of a DLQ policy or a waiver: the request that last created or loosened it.
    approval = models.ForeignKey(Request, models.PROTECT, null=True, related_name="+")
    # For the archive: what its exports would lack, as the operator who last saved it was told.
    accepted_losses = models.JSONField(default=list)
    next_run_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = PolicyQuerySet.as_manager()

    class Meta:
        ordering = ["table", "folded_queue", "type", "failure_reason"]
        constraints = [
            models.UniqueConstraint(fields=["table", "conditions_digest"], name="one_policy_per_conditions")
        ]

    def __str__(self) -> str:
        return scope_in_words(self.table, self.conditions)

    def save(self, **options: Any) -> None:
        self.folded_queue, self.conditions_digest = fold(self.queue), digest_of(self.conditions)
        super().save(**options)

    def get_absolute_url(self) -> str:
        return reverse("policies:detail", args=[self.pk])

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.queue or None, self.type or None, self.failure_reason)

    @property
    def span(self) -> timedelta:
        return span_of(self.keep)

    @property
    def deletes(self) -> bool:
        return self.enabled and self.keep != FOREVER

    @property
    def waiver_lapsed(self) -> bool:
        return self.waive_minimum and self.waived_days is None

    @property
    def subject(self) -> Subject:
        parts = [self.table, self.queue or "*"]
        if self.type or self.failure_reason is not None:
            parts.append(self.type or "*")
        if self.failure_reason is not None:
            parts.append(reason_name(self.failure_reason))
        return Subject("policy", self.pk, "/".join(parts))

    def terms(self) -> dict[str, Any]:
        """As the API, requests and the audit history spell it."""
        return {
            "table": self.table,
            "queue": self.queue or None,
            "type": self.type or None,
            "failure_reason": self.failure_reason,
            "keep": self.keep,
            "waive_minimum": self.waive_minimum,
            "schedule": self.schedule or None,
            "time_zone": self.time_zone,
            "enabled": self.enabled,
            "export": self.export,
            "export_keep": self.export_keep or None,
        }
