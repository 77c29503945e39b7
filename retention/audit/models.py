from django.db import models
from django.utils.translation import gettext_lazy as _

from retention.core.actors import Channel

GENESIS = "0" * 64


class Outcome(models.TextChoices):
    OK = "ok", _("Done")
    REFUSED = "refused", _("Refused")
    FAILED = "failed", _("Failed")


class Entry(models.Model):
    id = models.BigIntegerField(primary_key=True)  # 1, 2, 3… with no gap
    at = models.DateTimeField(db_index=True)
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

    def __str__(self) -> str:
        return f"{self.id} {self.action}"


class ChainHead(models.Model):
    """The one row that every change to the console locks first."""

    length = models.BigIntegerField(default=0)
    hash = models.CharField(max_length=64, default=GENESIS)

    def __str__(self) -> str:
        return f"{self.length} entries"
