from django.db import models


class Heartbeat(models.Model):
    """The last time that one cluster really ran a task."""

    cluster = models.CharField(primary_key=True, max_length=120)
    at = models.DateTimeField()
    stopped = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.cluster


class ChoreTurn(models.Model):
    """Whose turn a chore is: the machine that moves `due_at` runs it."""

    name = models.CharField(primary_key=True, max_length=200)
    due_at = models.DateTimeField()
    failing = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name
