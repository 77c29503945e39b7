from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _


class State(models.TextChoices):
    PREPARING = "preparing", _("Preparing")
    PENDING = "pending", _("Pending")
    APPROVED = "approved", _("Approved")
    REJECTED = "rejected", _("Rejected")
    CANCELLED = "cancelled", _("Cancelled")
    EXPIRED = "expired", _("Expired")
    FAILED = "failed", _("Failed")


OPEN_STATES = (State.PREPARING, State.PENDING)


class Request(models.Model):
    """Something that one person wants and others must agree to. Its terms never change."""

    kind = models.CharField(max_length=30)
    state = models.CharField(max_length=12, choices=State, db_index=True)
    requester = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    reason = models.TextField()
    terms = models.JSONField()
    # What preparing found, such as the rows that match. Fixed once the request is pending.
    findings = models.JSONField(default=dict)
    terms_digest = models.CharField(max_length=64, blank=True)
    # The digest and the quorum at the moment it closed; until then both follow the rules in force.
    final_digest = models.CharField(max_length=64, blank=True)
    final_quorum = models.PositiveSmallIntegerField(null=True)
    failure = models.TextField(blank=True)
    # Why the application cancelled it: a refusal's code, and its words in each language.
    cause_code = models.CharField(max_length=40, blank=True)
    cause_words = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    submitted_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.kind} request {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("requests:detail", args=[self.pk])

    @property
    def cause(self) -> str:
        """In the reader's language. Empty unless the application cancelled it."""
        return self.cause_words.get(get_language()) or self.cause_words.get("en", "")


class Verdict(models.TextChoices):
    APPROVE = "approve", _("Approved")
    REJECT = "reject", _("Rejected")


class Decision(models.Model):
    request = models.ForeignKey(Request, models.PROTECT, related_name="decisions")
    decider = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    # Copied from the request, because a check constraint sees only its own row.
    requester = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=10, choices=Verdict)
    digest = models.CharField(max_length=64)
    comment = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    # When its decider lost the right to decide, if the request was still pending then.
    dropped_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(decider=models.F("requester")), name="decider_is_not_requester"
            ),
            models.UniqueConstraint(fields=["request", "decider", "digest", "verdict"], name="one_vote_each"),
        ]

    def __str__(self) -> str:
        return f"{self.verdict} on request {self.request_id}"


class Comment(models.Model):
    request = models.ForeignKey(Request, models.PROTECT, related_name="comments")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"comment on request {self.request_id}"
