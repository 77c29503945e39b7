from datetime import datetime

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.models import Request
from retention.audit.actions import Subject
from retention.clocks.services import earliest_now
from retention.store.filters import FOLDED_KEY_LENGTH
from retention.store.tables import Table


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

    class Meta:
        db_table = "policies_hold"

    def __str__(self) -> str:
        return _("Hold %(id)s") % {"id": self.pk}

    def get_absolute_url(self) -> str:
        return reverse("holds:detail", args=[self.pk])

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

    class Meta:
        db_table = "policies_heldid"

    def __str__(self) -> str:
        return self.key
