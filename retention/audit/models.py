from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from retention.core.actors import Channel

GENESIS = "0" * 64


class Outcome(models.TextChoices):
    OK = "ok", pgettext_lazy("the outcome of an action", "Done")
    REFUSED = "refused", _("Refused")
    FAILED = "failed", _("Failed")


class Entry(models.Model):
    id = models.BigIntegerField(primary_key=True)  # 1, 2, 3… with no gap
    at = models.DateTimeField()
    # Written while the clock was behind an earlier entry. All others are in order of time as well as of id.
    backdated = models.BooleanField(default=False)
    actor = models.CharField(max_length=150)
    channel = models.CharField(max_length=10, choices=Channel)
    address = models.CharField(max_length=64, blank=True)
    action = models.CharField(max_length=60)
    subject = models.CharField(max_length=120)  # "policy:3"
    subject_label = models.CharField(max_length=400, blank=True)
    # The subject that began the story, such as the request behind a run.
    thread = models.CharField(max_length=120, blank=True)
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)
    details = models.JSONField(default=dict)
    reason = models.TextField(blank=True)
    outcome = models.CharField(max_length=10, choices=Outcome)
    previous_hash = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)

    fits = True  # whether it matches its hash, as `reading.read` found

    class Meta:
        indexes = [
            models.Index(fields=["actor", "id"], name="audit_by_actor"),
            models.Index(fields=["action", "id"], name="audit_by_action"),
            models.Index(fields=["subject", "id"], name="audit_by_subject"),
            models.Index(fields=["thread", "id"], name="audit_by_thread"),
            models.Index(fields=["outcome", "id"], name="audit_by_outcome"),
            models.Index(fields=["backdated", "at", "id"], name="audit_by_time"),
        ]

    def __str__(self) -> str:
        return f"{self.id} {self.action}"


class Word(models.Model):
    """One word of one entry, for text search."""

    key = models.BigIntegerField()
    entry_id = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["key", "entry_id"], name="audit_by_word")]

    def __str__(self) -> str:
        return f"a word of entry {self.entry_id}"


class ChainHead(models.Model):
    """The one row that every change to the console locks first."""

    id = models.SmallIntegerField(primary_key=True)
    length = models.BigIntegerField(default=0)
    hash = models.CharField(max_length=64, default=GENESIS)
    latest_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.length} entries"


class RefusalCount(models.Model):
    """How often one account was refused one action for one cause, in the period that is now open."""

    key = models.CharField(primary_key=True, max_length=64)  # a digest, so that no collation has a say
    opened_at = models.DateTimeField()
    refusals = models.IntegerField(default=0)
    summary = models.JSONField(null=True)  # the entry to come, for those that got none of their own

    def __str__(self) -> str:
        return f"{self.refusals} refusals"


class Verification(models.Model):
    """One check of the whole chain and its checkpoints."""

    class State(models.TextChoices):
        QUEUED = "queued", _("Queued")
        RUNNING = "running", _("Running")
        INTACT = "intact", _("Intact")
        BROKEN = "broken", _("Not intact")
        INCOMPLETE = "incomplete", _("Incomplete")

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    asked_by = models.CharField(max_length=150)
    updated_at = models.DateTimeField(default=timezone.now)
    entries = models.BigIntegerField(default=0)
    checkpoints = models.IntegerField(default=0)
    signed_length = models.BigIntegerField(default=0)
    findings = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"verification {self.pk}: {self.state}"

    @property
    def is_broken(self) -> bool:
        return self.state == self.State.BROKEN
