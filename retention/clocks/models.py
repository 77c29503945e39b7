from django.db import models


class Reading(models.Model):
    """One row: the two clocks, as they were last read together."""

    host = models.DateTimeField()
    store = models.DateTimeField()
    agreed_at = models.DateTimeField(null=True)  # the earlier of the two, when they last agreed

    def __str__(self) -> str:
        return f"host {self.host}, job store {self.store}"
