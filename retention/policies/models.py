from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.models import Request
from retention.audit.actions import Subject
from retention.clocks.services import earliest_now
from retention.policies.keep import FOREVER, span_of
from retention.store.tables import Table

# Folding can lengthen a name: one capital letter may become two characters.
FOLDED_KEY_LENGTH = 100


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

    def __str__(self) -> str:
        return f"safeguards, revision {self.revision}"

    @classmethod
    def current(cls) -> "Safeguards":
        return cls.objects.filter(pk=1).first() or cls(pk=1)

    def minimum_for(self, table: str) -> timedelta:
        days: dict[str, int] = {Table.DLQ: self.minimum_dlq_days, Table.ARCHIVE: self.minimum_archive_days}
        return timedelta(days=days.get(table, 0))


class HoldQuerySet(models.QuerySet["Hold"]):
    def in_force(self) -> "HoldQuerySet":
        return self.filter(released_at=None).exclude(lapses_at__lte=earliest_now())


class Hold(models.Model):
    """Never edited, except that a restore adds each batch's ids to the hold that it placed."""

    table = models.CharField(max_length=10, choices=Table)
    conditions = models.JSONField()  # its filter less the ids, which are HeldId rows
    id_count = models.PositiveIntegerField(default=0)
    reason = models.TextField()
    placed_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    placed_at = models.DateTimeField(default=timezone.now)
    # The audit entry that placed it. A batch journalled before that entry may still delete its rows.
    entry_id = models.BigIntegerField(default=0)
    lapses_at = models.DateTimeField(null=True)  # only a restore's hold lapses
    released_at = models.DateTimeField(null=True)
    release = models.ForeignKey(Request, models.PROTECT, null=True, related_name="+")
    covered_rows = models.BigIntegerField(null=True)
    counted_at = models.DateTimeField(null=True)
    fell_by = models.BigIntegerField(default=0)  # the latest fall of `covered_rows`
    fell_at = models.DateTimeField(null=True)

    objects = HoldQuerySet.as_manager()

    def __str__(self) -> str:
        return _("Hold %(id)s") % {"id": self.pk}

    def get_absolute_url(self) -> str:
        return reverse("policies:hold", args=[self.pk])

    @property
    def ended_at(self) -> datetime | None:
        lapsed = self.lapses_at is not None and self.lapses_at <= earliest_now()
        return self.released_at or (self.lapses_at if lapsed else None)

    @property
    def subject(self) -> Subject:
        return Subject("hold", self.pk, f"{self.table} #{self.pk}")


class HeldId(models.Model):
    hold = models.ForeignKey(Hold, models.CASCADE, related_name="ids")
    key = models.CharField(max_length=50)
    folded_key = models.CharField(max_length=FOLDED_KEY_LENGTH, db_index=True)

    def __str__(self) -> str:
        return self.key


class StorePin(models.Model):
    """One row: the job store that this console may change."""

    identity = models.JSONField()
    # Identities that the shell has said were this same store, before it moved.
    moved_from = models.JSONField(default=list)
    pinned_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"pinned at {self.pinned_at}"


class TableEpoch(models.Model):
    """Raised by each new holder of the table's lock, which shuts every earlier holder out of the journal."""

    table = models.CharField(max_length=10, choices=Table, primary_key=True)
    epoch = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.table} epoch {self.epoch}"
