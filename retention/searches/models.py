from datetime import datetime, timedelta

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from retention.audit.actions import Subject
from retention.runs.errors import Cause, detail_in_words
from retention.runs.models import ACTIVE_STATES, RunState, is_leased, is_to_come
from retention.store.chokaq import TEXT_COLUMNS
from retention.store.rows import Row
from retention.store.tables import Table

SEARCHABLE = (Table.DLQ, Table.ARCHIVE)
# Long enough to act on after a weekend. Which jobs name a person is itself worth forgetting.
RESULTS_LIFE = timedelta(days=7)


class Obstacle(models.TextChoices):
    """Why a search waits, or why it did not succeed."""

    QUEUE_LATE = Cause.QUEUE_LATE.value, Cause.QUEUE_LATE.label
    LOG_FULL = Cause.LOG_FULL.value, Cause.LOG_FULL.label
    RETRY = "retry", _("The job store had a problem, and the search will try again.")

    TOO_LARGE = "too_large", _("Some jobs have too much text to read, and were not searched.")
    STORE = Cause.STORE.value, Cause.STORE.label
    DIFFERENT_STORE = "different_store", _("The job store is not the one that this search was made for.")
    KEY = "key", _("The worker could not decrypt the search text.")
    TOO_SLOW = "too_slow", _("It did not finish within a day.")
    KEEPS_DYING = Cause.KEEPS_DYING.value, Cause.KEEPS_DYING.label
    BUG = Cause.BUG.value, Cause.BUG.label


class SearchQuerySet(models.QuerySet["Search"]):
    def active(self) -> "SearchQuerySet":
        return self.filter(state__in=ACTIVE_STATES)

    def due(self) -> "SearchQuerySet":
        """None while any has a worker. Of the cluster's four, runs may need the other three."""
        if Search.objects.filter(is_leased()).exists():
            return self.none()
        return self.active().exclude(is_to_come("wake_at"))

    def expired(self, now: datetime) -> "SearchQuerySet":
        return self.filter(finished_at__lte=now - RESULTS_LIFE)


class Search(models.Model):
    table = models.CharField(max_length=10, choices=Table)
    filter = models.JSONField()
    filter_summary = models.JSONField()  # with a long list of ids cut short
    sealed_text = models.BinaryField(null=True)  # see `keys.secrets`
    store = models.JSONField(default=dict)  # its identity; empty until the console has met a job store
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    state = models.CharField(max_length=10, choices=RunState, default=RunState.QUEUED, db_index=True)
    cause = models.CharField(max_length=20, choices=Obstacle, blank=True)
    cause_detail = models.TextField(blank=True)

    cutoff = models.CharField(max_length=27, blank=True)  # rows from then on arrived after it began
    position = models.JSONField(default=list)
    rows_expected = models.BigIntegerField(null=True)  # an estimate; None if counting took too long
    rows_read = models.BigIntegerField(default=0)
    row_count = models.BigIntegerField(default=0)  # that match
    rows_kept = models.IntegerField(default=0)  # those of them that have a `Match`
    rows_unsearched = models.BigIntegerField(default=0)
    unsearched_sample = models.JSONField(default=list)

    lease = models.CharField(max_length=32, blank=True)
    lease_until = models.DateTimeField(null=True)
    wake_at = models.DateTimeField(default=timezone.now)
    nudged_at = models.DateTimeField(null=True)
    retries = models.IntegerField(default=0)  # these two since it last made progress
    deaths = models.IntegerField(default=0)

    objects = SearchQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="ended_search_has_no_text",
                condition=models.Q(state__in=ACTIVE_STATES) | models.Q(sealed_text__isnull=True),
            )
        ]

    def __str__(self) -> str:
        return gettext("Search #%(id)s") % {"id": self.pk}

    def get_absolute_url(self) -> str:
        return reverse("searches:detail", args=[self.pk])

    @property
    def subject(self) -> Subject:
        return Subject("search", self.pk, f"#{self.pk} ({self.table})")

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE_STATES

    @property
    def detail(self) -> str:
        return detail_in_words(self.cause, self.cause_detail)

    @property
    def expires_at(self) -> datetime | None:
        return self.finished_at and self.finished_at + RESULTS_LIFE


class Match(models.Model):
    """A job as it was when the search read it. Nothing of its text is kept."""

    # No constraint, as for a frozen row: checking it for each would slow the search.
    search = models.ForeignKey(
        Search, models.DO_NOTHING, related_name="matches", db_constraint=False, db_index=False
    )
    key = models.CharField(max_length=100)
    at = models.CharField(max_length=27)
    queue = models.CharField(max_length=255)
    type = models.CharField(max_length=255, blank=True)
    reason = models.IntegerField(null=True)
    column_bits = models.SmallIntegerField()  # by place in `chokaq.TEXT_COLUMNS`

    class Meta:
        indexes = [models.Index(fields=["search", "id"], name="match_order")]

    def __str__(self) -> str:
        return self.key

    @property
    def row(self) -> Row:
        return Row(self.key, self.at, self.queue, self.type, self.reason)

    @property
    def columns(self) -> list[str]:
        return [name for place, name in enumerate(TEXT_COLUMNS) if self.column_bits >> place & 1]
