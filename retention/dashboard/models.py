"""Figures that the worker gathers, so that the overview never reads the job store, and size budgets.

They decide nothing.
"""

from django.db import models

from retention.policies.models import Policy
from retention.store.tables import Table


class TableFigure(models.Model):
    """A table as last counted. A failed attempt leaves the earlier figures, and says why."""

    table = models.CharField(max_length=10, choices=Table, primary_key=True)
    tried_at = models.DateTimeField()
    seconds = models.FloatField(default=0)  # how long that attempt took
    basis = models.CharField(max_length=64, blank=True)  # a digest of the rules and runs at the time
    problem = models.TextField(blank=True)

    gathered_at = models.DateTimeField(null=True)
    rows = models.BigIntegerField(default=0)
    bytes = models.BigIntegerField(null=True)
    oldest = models.CharField(max_length=27, blank=True)
    queues = models.JSONField(default=list)  # [name, rows], largest first
    # The age chart: "edges", "counts", "expired", and the default policy's "cutoff".
    ages = models.JSONField(default=dict)
    older_than = models.JSONField(default=dict)  # rows, by an age in days
    # Net growth a day, measured over `growth_days`. None until two counts lie a day apart.
    growth_days = models.FloatField(null=True)
    growth_rows = models.FloatField(null=True)
    growth_bytes = models.FloatField(null=True)

    def __str__(self) -> str:
        return f"figure of {self.table}"

    @property
    def whole_growth_days(self) -> int:
        return round(self.growth_days or 0)


class PastSize(models.Model):
    """A table's size at one count. At most one an hour is kept."""

    table = models.CharField(max_length=10, choices=Table)
    store = models.TextField()  # another job store's sizes say nothing of this one's growth
    at = models.DateTimeField()
    rows = models.BigIntegerField()
    bytes = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return f"size of {self.table} at {self.at}"


class Budget(models.Model):
    """The size that an operator wants a table to stay under. It warns, and never deletes."""

    table = models.CharField(max_length=10, choices=Table, primary_key=True)
    bytes = models.BigIntegerField()

    def __str__(self) -> str:
        return f"budget of {self.table}"


class DayFigure(models.Model):
    """What came into a table and what the console deleted from it on one UTC day."""

    table = models.CharField(max_length=10, choices=Table)
    day = models.DateField()
    added = models.BigIntegerField(default=0)
    deleted = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["table", "day"], name="one_figure_per_day")]

    def __str__(self) -> str:
        return f"{self.table} on {self.day}"


class PolicyFigure(models.Model):
    """How far behind a policy is, as the worker last counted it."""

    policy = models.OneToOneField(Policy, models.CASCADE, related_name="figure")
    expired_rows = models.BigIntegerField(default=0)  # past the cutoff and under no hold
    overdue_rows = models.BigIntegerField()  # those that were already so when it was last due to run
    gathered_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"figure of policy {self.policy_id}"
