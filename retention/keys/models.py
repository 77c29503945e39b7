from django.db import models


class KeyPin(models.Model):
    """The public halves of one generation of keys, which every machine must hold. The latest is in use."""

    generation = models.PositiveIntegerField(primary_key=True)
    encryption_key = models.CharField(max_length=100)  # "age1…"
    signing_key = models.CharField(max_length=100)  # "ed25519:…"
    pinned_at = models.DateTimeField()
    lost_at = models.DateTimeField(null=True)  # when someone at the shell gave these keys up

    class Meta:
        ordering = ["generation"]

    def __str__(self) -> str:
        return f"generation {self.generation}"
