from django.db import models


class Reading(models.Model):
    """One row: the two clocks, as they were last read together."""

    host = models.DateTimeField()
    store = models.DateTimeField()
    agreed_at = models.DateTimeField(null=True)  # the earlier of the two, when they last agreed
    furthest = models.DateTimeField(null=True)  # the latest time that they have ever agreed on

    def __str__(self) -> str:
        return f"host {self.host}, job store {self.store}"


class Outage(models.Model):
    """One row, for as long as the job store's clock cannot be read."""

    since = models.DateTimeField()

    def __str__(self) -> str:
        return f"since {self.since}"
