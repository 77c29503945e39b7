from django.db import models
from django.urls import reverse

from retention.audit.actions import Subject
from retention.audit.models import Entry
from retention.store.tables import Table


class Export(models.Model):
    """The copies of all that one run deleted. The row stays when its files are removed."""

    run_id = models.BigIntegerField(unique=True)
    table = models.CharField(max_length=10, choices=Table)
    created_at = models.DateTimeField()
    written_at = models.DateTimeField()  # of its latest file
    expires_at = models.DateTimeField()  # see `removal.kept_until`
    # False where each of its rows is an archive row whose policies gave their own `export_keep`.
    follows_safeguard = models.BooleanField(default=True, db_default=True)

    # The revision rises whenever the list of files changes, so a manifest that is behind shows.
    revision = models.IntegerField(default=0)
    manifest_revision = models.IntegerField(default=0)
    manifest_name = models.CharField(max_length=200, blank=True)

    verifying_since = models.DateTimeField(null=True)  # a large export takes several turns of a worker
    verified_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)  # the first found, by the latest verification or a read since
    damaged_at = models.DateTimeField(null=True)  # a problem such as a missing key is not damage

    deletion_request_id = models.BigIntegerField(null=True)  # the approved request to remove it early
    removed_at = models.DateTimeField(null=True)  # nothing is read from it after this
    cleared_at = models.DateTimeField(null=True)  # when the last of its files left the storage

    def __str__(self) -> str:
        return f"Export of run {self.run_id}"

    def get_absolute_url(self) -> str:
        return reverse("exports:detail", args=[self.run_id])

    @property
    def subject(self) -> Subject:
        """In its run's thread, so that a purge's story tells who downloaded the copy and when it went."""
        of_run = Entry.objects.filter(subject=f"run:{self.run_id}").exclude(thread="").order_by("id")
        thread = of_run.values_list("thread", flat=True).first() or ""
        return Subject("export", self.run_id, f"#{self.run_id} ({self.table})", thread)

    def kept_files(self) -> models.QuerySet["ExportFile"]:
        """The files that count, in the order written."""
        return self.files.filter(discarded_at=None).order_by("pk")


class ExportFile(models.Model):
    """The file of one attempt at one batch."""

    export = models.ForeignKey(Export, on_delete=models.PROTECT, related_name="files")
    name = models.CharField(max_length=200, unique=True)
    sha256 = models.CharField(max_length=64)  # of the bytes as stored
    size = models.BigIntegerField()
    row_count = models.IntegerField()
    encryption_key = models.CharField(max_length=100, blank=True)  # "age1…"; empty if not encrypted
    verified_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)
    damaged = models.BooleanField(default=False, db_default=False)  # the problem is in the file itself
    discarded_at = models.DateTimeField(null=True)  # its batch deleted nothing
    cleared_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class Leftover(models.Model):
    """A file that the console removed, and that the storage would not let go of."""

    name = models.CharField(max_length=200, unique=True)
    run_id = models.BigIntegerField(db_index=True)
    only_versions = models.BooleanField()  # it is out of sight, but the bucket keeps its old versions
    cause = models.TextField()
    tried_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class UnknownFile(models.Model):
    """A file in the storage that no batch names, and that may be the only copy of its rows."""

    name = models.CharField(max_length=200, unique=True)
    found_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Replacement(models.Model):
    """A batch's file without the rows of an erasure. It is recorded before it is written."""

    request_id = models.BigIntegerField(null=True)  # None if a restored console learnt of it from its record
    old_name = models.CharField(max_length=200, db_index=True)
    new_name = models.CharField(max_length=200, unique=True)
    record_name = models.CharField(max_length=200)
    old = models.JSONField()  # each as a manifest lists a file
    new = models.JSONField()
    switched_at = models.DateTimeField(null=True)  # from then on it is the new file that counts
    abandoned_at = models.DateTimeField(null=True)  # from then on it can never be switched to
    reverted_at = models.DateTimeField(null=True)  # the new file was lost, so the switch was taken back
    cleared_at = models.DateTimeField(null=True)  # when the old one left the storage

    def __str__(self) -> str:
        return self.record_name

    @property
    def erased_rows(self) -> int:
        return self.old["row_count"] - self.new["row_count"]
