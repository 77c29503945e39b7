from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.models import Request
from retention.audit.actions import Subject
from retention.clocks.services import earliest_now
from retention.core.periods import keep_in_words, span_of
from retention.store.filters import FOLDED_KEY_LENGTH, Filter
from retention.store.rows import Row, from_stamp
from retention.store.tables import Table

_LASTING = models.Q(lapses_at=None, younger_than="")
OF_A_RESTORE = models.Q(lapses_at__isnull=False, placed_by=None)


def rolled(chosen: Filter, younger_than: str, now: datetime) -> Filter:
    """The filter, less the rows that have outgrown the period. No other code works out that edge."""
    if not younger_than:
        return chosen
    edge = now - span_of(younger_than)
    return replace(chosen, after=max(chosen.after or edge, edge))


class HoldQuerySet(models.QuerySet["Hold"]):
    def in_force(self) -> "HoldQuerySet":
        return self.filter(released_at=None).exclude(lapses_at__lte=earliest_now())

    def lasting(self) -> "HoldQuerySet":
        """Those in force that let go of a row only when two people agree."""
        return self.in_force().filter(_LASTING)

    def temporary(self, table: str) -> "HoldQuerySet":
        """The others in force. Time alone ends them, so an approver must not rely on them."""
        return self.in_force().filter(table=table).exclude(_LASTING).order_by("pk")


class Hold(models.Model):
    """Never edited, except that a restore adds each batch's ids to the hold that it placed."""

    table = models.CharField(max_length=10, choices=Table)
    conditions = models.JSONField()  # its filter less the ids, which are HeldId rows; see `filter_at`
    younger_than = models.CharField(max_length=10, blank=True, default="")  # a period makes it a rolling hold
    id_count = models.PositiveIntegerField(default=0)
    reason = models.TextField()
    placed_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    placed_at = models.DateTimeField(default=timezone.now)
    # The audit entry that placed it. A batch journalled before that entry may still delete its rows.
    entry_id = models.BigIntegerField(default=0)
    lapses_at = models.DateTimeField(null=True)  # the `until` that a person gave, or a restore's week
    lapse_recorded = models.BooleanField(default=False)
    released_at = models.DateTimeField(null=True)
    release = models.ForeignKey(Request, models.PROTECT, null=True, related_name="+")
    covered_rows = models.BigIntegerField(null=True)
    counted_at = models.DateTimeField(null=True)
    fell_by = models.BigIntegerField(default=0)  # the latest fall of `covered_rows`
    fell_at = models.DateTimeField(null=True)
    # Of a rolling hold's last count: the rows from this time on, which the next count should find again.
    staying_from = models.DateTimeField(null=True)
    staying_rows = models.BigIntegerField(null=True)

    objects = HoldQuerySet.as_manager()

    class Meta:
        db_table = "policies_hold"

    def __str__(self) -> str:
        return _("Hold %(id)s") % {"id": self.pk}

    def get_absolute_url(self) -> str:
        return reverse("holds:detail", args=[self.pk])

    def filter_at(self, now: datetime) -> Filter:
        """What it covers at this time, ids aside. Give a time that both clocks have reached."""
        return rolled(Filter.from_json(self.conditions), self.younger_than, now)

    def covers_until(self, row: Row) -> datetime | None:
        """When it lets go of a row that it covers. None if only a release does that."""
        outgrown = None
        with suppress(OverflowError):  # a row that is dated near the year 9999
            outgrown = from_stamp(row.at) + span_of(self.younger_than) if self.younger_than else None
        return min(filter(None, (outgrown, self.lapses_at)), default=None)

    @property
    def period_in_words(self) -> str:
        return keep_in_words(self.younger_than) if self.younger_than else ""

    @property
    def is_of_a_restore(self) -> bool:
        return self.lapses_at is not None and self.placed_by_id is None

    @property
    def ended_at(self) -> datetime | None:
        lapsed = self.lapses_at is not None and self.lapses_at <= earliest_now()
        return self.released_at or (self.lapses_at if lapsed else None)

    @property
    def subject(self) -> Subject:
        return Subject("hold", self.pk, f"{self.table} #{self.pk}")


class HeldId(models.Model):
    # No constraint: a restore holds each row that it brings back, and would wait for a check of each.
    hold = models.ForeignKey(Hold, models.CASCADE, related_name="ids", db_constraint=False)
    key = models.CharField(max_length=50)
    folded_key = models.CharField(max_length=FOLDED_KEY_LENGTH)

    class Meta:
        db_table = "policies_heldid"
        indexes = [models.Index(fields=["folded_key"], name="held_id_key")]

    def __str__(self) -> str:
        return self.key
