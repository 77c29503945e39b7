from datetime import datetime, timedelta

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.models import Request
from retention.audit.actions import Subject
from retention.exports.models import ExportFile
from retention.holds.models import Hold
from retention.policies.models import Policy
from retention.runs.terms import not_before_in
from retention.store.filters import FOLDED_KEY_LENGTH
from retention.store.tables import Table

# No wait is this long, so a time further ahead was written while a clock was wrong.
_FAR_AHEAD = timedelta(minutes=15)

# Long enough to chart a run's batches, and to resume one that failed.
JOURNAL_LIFE = timedelta(days=30)


class Skip(models.TextChoices):
    CHANGED = "changed", _("Changed since it was chosen")
    HELD = "held", _("Under a hold")
    MISSING = "missing", _("Requeued or already gone")
    TOO_YOUNG = "too_young", _("Younger than the minimum")
    LOCKED = "locked", _("Locked by someone else")
    UNEXPORTABLE = "unexportable", _("Could not be exported")
    REFERENCED = "referenced", _("Referred to by another table")
    IN_DOUBT = "in_doubt", _("In doubt after a crash")
    ERASED = "erased", _("Erased, so not restored")


# Skips that are work left undone, where the others are rows rightly kept.
UNDONE = (Skip.LOCKED, Skip.UNEXPORTABLE, Skip.REFERENCED)


class RowSet(models.Model):
    """The exact rows of a purge, or those that a cleanup has listed so far."""

    table = models.CharField(max_length=10, choices=Table)
    request = models.OneToOneField(Request, models.PROTECT, null=True, related_name="rowset")
    # Whether its rows outlive the run, so that each deletion can be traced.
    traced = models.BooleanField()
    last_seq = models.BigIntegerField(default=0)
    pruned_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"row set {self.pk}"


class FrozenRow(models.Model):
    """A row at one version. It was deleted if it is not skipped and a done batch spans its `seq`."""

    # No constraint: checking it for each of millions of rows would halve the speed of freezing.
    rowset = models.ForeignKey(
        RowSet, models.DO_NOTHING, related_name="rows", db_constraint=False, db_index=False
    )
    seq = models.BigIntegerField()
    key = models.CharField(max_length=400)
    folded_key = models.CharField(max_length=FOLDED_KEY_LENGTH)
    at = models.CharField(max_length=27)
    queue = models.CharField(max_length=255)
    type = models.CharField(max_length=255, blank=True)
    reason = models.IntegerField(null=True)
    digest = models.CharField(max_length=64, blank=True)
    skipped = models.CharField(max_length=12, choices=Skip, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rowset", "seq"], name="frozen_row_order")]
        indexes = [models.Index(fields=["folded_key"], name="frozen_row_key")]

    def __str__(self) -> str:
        return self.key


class RunKind(models.TextChoices):
    CLEANUP = "cleanup", _("Cleanup")
    PURGE = "purge", _("Purge")
    RESTORE = "restore", _("Restore")
    ERASURE = "erasure", _("Erasure")


class RunState(models.TextChoices):
    QUEUED = "queued", _("Queued")
    RUNNING = "running", _("Running")
    WAITING = "waiting", _("Waiting")
    PAUSED = "paused", _("Paused")
    SUCCEEDED = "succeeded", _("Succeeded")
    INCOMPLETE = "incomplete", _("Incomplete")
    FAILED = "failed", _("Failed")
    CANCELLED = "cancelled", _("Cancelled")


ACTIVE_STATES = (RunState.QUEUED, RunState.RUNNING, RunState.WAITING)  # a worker will come
UNFINISHED_STATES = (*ACTIVE_STATES, RunState.PAUSED)
RESUMABLE_STATES = (RunState.PAUSED, RunState.INCOMPLETE, RunState.FAILED)


def is_to_come(field: str, *, within: timedelta = _FAR_AHEAD) -> Q:
    now = timezone.now()
    return Q(**{f"{field}__gt": now, f"{field}__lte": now + within})


def is_leased(prefix: str = "") -> Q:
    lease = timedelta(seconds=settings.RETENTION_LEASE_SECONDS)
    return is_to_come(f"{prefix}lease_until", within=lease + _FAR_AHEAD)


class RunQuerySet(models.QuerySet["Run"]):
    def matching(
        self, *, after: datetime | None = None, before: datetime | None = None, **fields: object
    ) -> "RunQuerySet":
        """A list's filter. The period is that in which a run was queued, less its end."""
        period = {"created_at__gte": after, "created_at__lt": before}
        return self.filter(**fields, **{lookup: moment for lookup, moment in period.items() if moment})

    def due(self) -> "RunQuerySet":
        """Those that want a worker now, and have none."""
        return self.filter(state__in=ACTIVE_STATES).exclude(is_to_come("wake_at")).exclude(is_leased())


class Run(models.Model):
    """The truth about one run. Change it only while holding the console's lock."""

    kind = models.CharField(max_length=10, choices=RunKind)
    table = models.CharField(max_length=10, choices=Table)
    state = models.CharField(max_length=12, choices=RunState, default=RunState.QUEUED, db_index=True)
    # Paused or cancelled, asked for while a batch was in flight, and so still taking effect.
    stopping_as = models.CharField(max_length=12, choices=RunState, blank=True)
    # Why it waits or why it ended badly: an `errors.Cause`, and a line that is safe to show.
    cause = models.CharField(max_length=30, blank=True)
    cause_detail = models.TextField(blank=True)

    # Its authority.
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    request = models.OneToOneField(Request, models.PROTECT, null=True, related_name="run")
    policy = models.ForeignKey(Policy, models.SET_NULL, null=True, related_name="runs")
    policy_approval = models.ForeignKey(Request, models.PROTECT, null=True, related_name="+")
    # An erasure has a run for each table, and more if its rows move.
    erasure = models.ForeignKey(Request, models.PROTECT, null=True, related_name="erasure_runs")
    source = models.ForeignKey("self", models.PROTECT, null=True, related_name="restores")
    terms = models.JSONField()  # read them through the classes of `runs.terms`
    reason = models.TextField(blank=True)
    safeguards = models.JSONField()  # their values when it was approved or asked for
    store = models.JSONField(null=True)  # the identity of the job store that it works on
    max_rows = models.BigIntegerField(null=True)
    ignore_window = models.BooleanField(default=False)
    clock = models.DateTimeField(null=True)  # the time that ages are measured from, fixed at its start
    cutoff = models.DateTimeField(null=True)

    # Its progress.
    rowset = models.OneToOneField(RowSet, models.PROTECT, null=True, related_name="run")
    hold = models.ForeignKey(Hold, models.PROTECT, null=True, related_name="+")  # over what it restored
    done_seq = models.BigIntegerField(default=0)  # frozen rows up to here are dealt with
    position = models.JSONField(null=True)  # a cleanup's place in the table
    # A cleanup that exports only some rows comes back for those, once the others have gone.
    in_second_pass = models.BooleanField(default=False, db_default=False)
    restore_cursor = models.JSONField(default=dict)  # a `terms.RestoreCursor`
    expected = models.BigIntegerField(null=True)  # exact for a purge, an estimate for a cleanup
    deleted = models.BigIntegerField(default=0)
    # About how much the deleted rows held. None for a restore, and a run that an earlier release queued.
    byte_count = models.BigIntegerField(null=True)
    restored = models.BigIntegerField(default=0)
    already_present = models.BigIntegerField(default=0)  # not restored, because a job table has that Id
    skips = models.JSONField(default=dict)  # counts by Skip
    batch_size = models.PositiveIntegerField(null=True)  # where the pacing has brought it
    revisits = models.PositiveSmallIntegerField(default=0)  # passes made over locked rows
    retries = models.PositiveSmallIntegerField(default=0)  # transient failures in a row
    deaths = models.PositiveSmallIntegerField(default=0)  # workers that died on it since it last moved

    # Its worker.
    lease = models.CharField(max_length=32, blank=True)
    lease_until = models.DateTimeField(null=True)
    wake_at = models.DateTimeField(default=timezone.now)
    nudged_at = models.DateTimeField(null=True)  # when a task was last queued for it
    attended_at = models.DateTimeField(default=timezone.now)  # its heartbeat
    # How much of its approval's life a purge had used up, by standing stopped, when it was last resumed.
    stood_seconds = models.PositiveIntegerField(default=0)
    waiting_since = models.DateTimeField(null=True)
    # Its manifest, receipt and checkpoint are still to be written.
    needs_wrapping_up = models.BooleanField(default=False, db_index=True)

    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    entry_id = models.BigIntegerField(null=True)  # the audit entry that holds its latest totals

    objects = RunQuerySet.as_manager()

    def __str__(self) -> str:
        return gettext("%(kind)s run %(id)s") % {"kind": RunKind(self.kind).label, "id": self.pk}

    def get_absolute_url(self) -> str:
        return reverse("runs:detail", args=[self.pk])

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE_STATES

    @property
    def approval(self) -> Request | None:
        return self.request or self.erasure or self.policy_approval

    @property
    def is_frozen_ahead(self) -> bool:
        """Whether all that it may delete was listed before it began."""
        return self.kind in (RunKind.PURGE, RunKind.ERASURE)

    @property
    def not_before(self) -> datetime | None:
        return not_before_in(self.terms)

    @property
    def stands_since(self) -> datetime:
        """Waiting for its start time is not standing stopped, whether or not it is paused meanwhile."""
        return max(self.attended_at, self.not_before or self.attended_at)

    @property
    def skipped(self) -> dict[str, int]:
        return {reason: self.skips.get(reason, 0) for reason in Skip.values}

    @property
    def in_doubt(self) -> int:
        return self.skips.get(Skip.IN_DOUBT, 0)

    @property
    def perhaps_deleted(self) -> int:
        """The rows that it deleted, or may have."""
        return 0 if self.kind == RunKind.RESTORE else self.deleted + self.in_doubt

    @property
    def handled(self) -> int:
        return self.deleted + self.restored + self.already_present + sum(self.skips.values())

    @property
    def done(self) -> int:
        """The rows that it deleted or, if it is a restore, brought back."""
        return self.restored if self.kind == RunKind.RESTORE else self.deleted

    @property
    def not_reached(self) -> int | None:
        """The rows whose turn has not come. None where only an estimate is known."""
        if self.state == RunState.SUCCEEDED:
            return 0
        if self.kind == RunKind.CLEANUP or self.expected is None:
            return None
        return max(0, self.expected - self.handled)

    @property
    def thread(self) -> str:
        if self.source:
            return self.source.thread
        request_id = self.request_id or self.erasure_id
        return f"request:{request_id}" if request_id else f"run:{self.pk}"

    @property
    def subject(self) -> Subject:
        return Subject("run", self.pk, f"#{self.pk} ({self.kind}, {self.table})", self.thread)


class BatchState(models.TextChoices):
    OPEN = "open", _("In flight")
    DONE = "done", _("Done")
    ABANDONED = "abandoned", _("Rolled back")
    IN_DOUBT = "in_doubt", _("In doubt")


# Of batches that may have changed the job store, and so keep their file.
EFFECTIVE_STATES = (BatchState.DONE, BatchState.IN_DOUBT)


class Batch(models.Model):
    """The journal: an intent written before the job store is changed, and then its outcome."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="batches", db_index=False)
    state = models.CharField(max_length=10, choices=BatchState, default=BatchState.OPEN)
    recovered = models.BooleanField(default=False)  # its outcome was inferred after a crash
    epoch = models.BigIntegerField()
    entry_id = models.BigIntegerField()  # the length of the audit history when it was checked
    size = models.PositiveIntegerField()
    byte_count = models.BigIntegerField(default=0)  # of the rows that it deletes
    in_doubt = models.PositiveIntegerField(default=0)  # of its rows, those whose fate is unknown
    # Listed rows: the run's frozen rows in this span that are not skipped. A restore's are its source's.
    first_seq = models.BigIntegerField(null=True)
    last_seq = models.BigIntegerField(null=True)
    intent = models.JSONField()  # a `terms.Intent`
    position = models.JSONField(null=True)  # where a cleanup stands once this range is done
    file = models.ForeignKey(ExportFile, models.PROTECT, null=True, related_name="batches")
    opened_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)
    seconds = models.FloatField(null=True)  # in the job store's transaction

    class Meta:
        indexes = [
            models.Index(fields=["run", "last_seq"], name="batch_of_row"),
            models.Index(fields=["state", "opened_at"], name="batch_by_state"),
        ]

    def __str__(self) -> str:
        return f"batch {self.pk} of run {self.run_id}"

    @property
    def happened_at(self) -> datetime:
        # A recovered batch is closed when it is settled, which can be long after its change.
        return self.opened_at if self.recovered else self.closed_at or self.opened_at


class Fate(models.TextChoices):
    APPROVED = "", _("To be erased")
    GONE = "gone", _("Erased")  # a second scan found no copy of it
    WITHDRAWN = "withdrawn", _("Its erasure ended without it")


class ErasureRow(models.Model):
    """A row that an erasure has frozen: one for each copy found. See `runs.erased`."""

    request = models.ForeignKey(
        Request, models.DO_NOTHING, related_name="erasure_rows", db_constraint=False, db_index=False
    )
    table = models.CharField(max_length=10, choices=Table)
    key = models.CharField(max_length=100)
    folded_key = models.CharField(max_length=FOLDED_KEY_LENGTH)
    at = models.CharField(max_length=27)
    version = models.CharField(max_length=64)
    fate = models.CharField(max_length=10, choices=Fate, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["request", "id"], name="erasure_row_order"),
            models.Index(fields=["folded_key", "request"], name="erasure_row_key"),
        ]

    def __str__(self) -> str:
        return self.key


class Rewrite(models.Model):
    """A file in the export storage that an erasure's run is to take its rows out of."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="rewrites")
    name = models.CharField(max_length=200)
    is_done = models.BooleanField(default=False)
    problem = models.TextField(blank=True)
    # Approved rows that go with a whole file, and so are counted by no replacement of this erasure's.
    removed_rows = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.name


class Pacing(models.Model):
    """One row, made by the first change. None means no limit beyond the installation's settings."""

    batch_size = models.PositiveIntegerField(null=True)
    duty_cycle = models.FloatField(null=True)
    rows_per_second = models.PositiveIntegerField(null=True)
    # Off by default: a queue that someone paused is late for ever, and would hold up every run.
    max_queue_lag_seconds = models.PositiveIntegerField(null=True)
    max_log_used_percent = models.PositiveSmallIntegerField(null=True, default=90)
    # Each is {"days": [0 for Monday…], "start": "22:00", "end": "06:00"}. With none, runs may go at any time.
    windows = models.JSONField(default=list)
    time_zone = models.CharField(max_length=64, default="UTC")

    def __str__(self) -> str:
        return "pacing"

    @classmethod
    def current(cls) -> "Pacing":
        return cls.objects.filter(pk=1).first() or cls(pk=1)


class TableEpoch(models.Model):
    """Raised by each new holder of the table's lock, which shuts every earlier holder out of the journal."""

    table = models.CharField(max_length=10, choices=Table, primary_key=True)
    epoch = models.BigIntegerField(default=0)

    class Meta:
        db_table = "policies_tableepoch"

    def __str__(self) -> str:
        return f"{self.table} epoch {self.epoch}"
