from django.db import models


class Console(models.Model):
    """The one row that says which console this is. A copy or a backup carries it along, and so shows."""

    id = models.SmallIntegerField(primary_key=True)
    environment = models.CharField(max_length=80)  # SQL Server counts some characters twice
    marker = models.CharField(max_length=32, blank=True)  # the id in our storage's marker
    storage = models.TextField(blank=True)  # where that marker was found
    checkpoint = models.CharField(max_length=40, blank=True)  # the newest of ours seen there
    # A checkpoint that the history lacks. Kept, since the next machine to look may not have the file.
    stranger = models.CharField(max_length=40, blank=True)

    def __str__(self) -> str:
        return self.environment
