from django.db import models
from django.utils import timezone


class Alert(models.Model):
    """A problem that stands now. The row goes when the problem does."""

    kind = models.CharField(max_length=40)
    about = models.CharField(max_length=200, blank=True)  # which table or export, where a kind has several
    facts = models.JSONField(default=dict)  # worded when shown, so that each reader has their own language
    since = models.DateTimeField(default=timezone.now)
    notified = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "about"], name="one_alert_per_subject")]

    def __str__(self) -> str:
        return f"{self.kind} {self.about}".strip()
