from django.db import models

from retention.policies.models import Policy


class PolicyFigure(models.Model):
    """How far behind a policy is, as the worker last counted it."""

    policy = models.OneToOneField(Policy, models.CASCADE, related_name="figure")
    overdue_rows = models.BigIntegerField()
    gathered_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"figure of policy {self.policy_id}"
