from collections.abc import Iterable

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import pgettext_lazy

from retention.causes.fingerprint import ID_LENGTH, LABEL_LENGTH, Fingerprint
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.store.rows import Position


class Mark(models.TextChoices):
    KNOWN = "known", pgettext_lazy("a cause's mark", "Known")
    FIXED = "fixed", pgettext_lazy("a cause's mark", "Fixed")


class RootCause(models.Model):
    """Outlives its rows, so that a cause which returns is not taken for new."""

    id = models.CharField(primary_key=True, max_length=ID_LENGTH)
    exception = models.CharField(max_length=LABEL_LENGTH)
    frame = models.CharField(max_length=LABEL_LENGTH, blank=True)
    began_at = models.CharField(max_length=27, blank=True)  # the earliest failure that was ever indexed

    mark = models.CharField(max_length=10, choices=Mark, blank=True)
    marked_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    marked_at = models.DateTimeField(null=True)

    # See `causes.news`.
    was_new = models.BooleanField(default=False)
    returned_at = models.DateTimeField(null=True)  # its first failure since it was marked as fixed
    to_announce = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"cause {self.id}"  # never the label, which a message can imitate

    def get_absolute_url(self) -> str:
        return reverse("causes:detail", args=[self.pk])

    @classmethod
    def remember(cls, fingerprints: Iterable[Fingerprint]) -> None:
        for part in chunks(set(fingerprints), PARAMETERS_PER_QUERY):
            known = set(cls.objects.filter(pk__in=[each.id for each in part]).values_list("pk", flat=True))
            for id, exception, frame in part:
                if id not in known:
                    cls.objects.get_or_create(pk=id, defaults={"exception": exception, "frame": frame})


class Note(models.Model):
    """What an operator wrote about a cause, or a change of its mark, or both."""

    cause = models.ForeignKey(RootCause, models.CASCADE, related_name="notes")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    text = models.TextField(blank=True)
    sets_mark = models.BooleanField(default=False)
    mark = models.CharField(max_length=10, choices=Mark, blank=True)

    def __str__(self) -> str:
        return f"note {self.pk}"


class Block(models.Model):
    """The index of the DLQ's rows that follow the block before this one, as far as this one's last row.

    One record for thousands of rows, because writing one for each would take longer than reading them.
    """

    place = models.IntegerField(db_index=True)
    first_at = models.CharField(max_length=27)
    last_at = models.CharField(max_length=27)
    last_key = models.CharField(max_length=100)
    row_count = models.IntegerField()
    # See `causes.blocks`.
    kinds = models.BinaryField()
    entries = models.BinaryField()

    class Meta:
        ordering = ("place",)

    def __str__(self) -> str:
        return f"block {self.place}"

    @property
    def end(self) -> Position:
        return Position(self.last_at, self.last_key)


class Index(models.Model):
    """One row: how far the indexing has come. All of it can be built again from the job store."""

    revision = models.BigIntegerField(default=0)  # each write raises it, which stops a duplicate worker
    basis = models.CharField(max_length=64, blank=True)  # a digest of the job store and the rules
    row_count = models.BigIntegerField(default=0)

    # Rows leave the DLQ, and restored ones enter it, anywhere. So it is counted, and where the count
    # differs the blocks are checked, newest first.
    compare_at = models.DateTimeField(default=timezone.now)
    surplus = models.BigIntegerField(default=0)  # the job store's rows less ours, as far as the last block
    check_place = models.IntegerField(null=True)  # blocks up to this one are still to be checked
    checks_all = models.BooleanField(default=False)  # else it stops when the surplus is accounted for
    check_seconds = models.FloatField(default=0)
    all_checked_at = models.DateTimeField(default=timezone.now)

    overview = models.JSONField(default=list)  # every cause's summary, so that a page need not add them up
    overview_revision = models.BigIntegerField(default=-1)
    overview_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)  # why the last turn ended early

    def __str__(self) -> str:
        return "the index of causes"

    @classmethod
    def current(cls) -> "Index":
        return cls.objects.defer("overview").filter(pk=1).first() or cls(pk=1)
