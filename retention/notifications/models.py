from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from retention.notifications.problems import in_words


class Message(models.Model):
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    event = models.CharField(max_length=60)
    title = models.CharField(max_length=400)
    body = models.TextField(blank=True)
    path = models.CharField(max_length=1000)

    def __str__(self) -> str:
        return self.title


class Delivery(models.Model):
    class Medium(models.TextChoices):
        EMAIL = "email", _("Email")
        CHAT = "chat", _("Chat")

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        SENT = "sent", _("Sent")
        FAILED = "failed", _("Not delivered")

    message = models.ForeignKey(Message, models.CASCADE, related_name="deliveries")
    medium = models.CharField(max_length=10, choices=Medium)
    # An email address, or a fingerprint of a chat URL: the URL itself is a secret.
    address = models.CharField(max_length=254)
    label = models.CharField(max_length=254)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)
    problem = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["state", "medium", "due_at"], name="delivery_due")]

    def __str__(self) -> str:
        return f"message {self.message_id} to {self.label}"

    @property
    def why_not_delivered(self) -> str:
        return in_words(self.problem)


class SentOnce(models.Model):
    """Outlives its message, so that pruning the outbox never sends one again."""

    digest = models.CharField(primary_key=True, max_length=64)

    def __str__(self) -> str:
        return self.digest
