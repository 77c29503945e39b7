from typing import Any, NamedTuple

from django.core.exceptions import EmptyResultSet
from django.db import models
from django.db.models.fields.related_lookups import RelatedExact
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.models import Request
from retention.audit.actions import Subject
from retention.erasures.matching import Wanted
from retention.keys.secrets import seal, unseal
from retention.runs.erased import APPROVAL_LIFE
from retention.runs.models import Run, RunState
from retention.runs.terms import ErasureTerms
from retention.store.rows import Row
from retention.store.tables import Table

KIND = "erasure"
TABLES = (Table.DLQ, Table.ARCHIVE)
EXPORTS = "exports"
PLACES = (*(table.value for table in TABLES), EXPORTS)  # in the order scanned
# From its approval, or from its making while it has none. Then it closes as it stands, and drops its values.
LONGEST_LIFE = APPROVAL_LIFE


class Stage(models.TextChoices):
    FINDING = "finding", _("Looking for the rows")
    AWAITING = "awaiting", _("Waiting for approval")
    STARTING = "starting", _("About to erase")
    ERASING = "erasing", _("Erasing")
    CHECKING = "checking", _("Scanning again")
    ENDED = "ended", _("Ended")


WORKING_STAGES = (Stage.FINDING, Stage.STARTING, Stage.ERASING, Stage.CHECKING)


class Spot(NamedTuple):
    """Where in a row a value was found."""

    value: int  # its place in the list, from 0
    column: str
    property: str


class Secret(NamedTuple):
    """All that is as sensitive as a payload."""

    wanted: list[Wanted]
    spots: list[Spot]  # a `Match` names its own by their places here

    def sealed(self) -> bytes:
        return seal([list(map(list, part)) for part in self])


class Erasure(models.Model):
    """One case. It is open for as long as it has its values."""

    request = models.OneToOneField(Request, models.PROTECT, primary_key=True, related_name="erasure")
    sealed = models.BinaryField(null=True)  # its `Secret`
    except_ids = models.JSONField(default=list)
    revision = models.BigIntegerField(default=0)  # each write raises it, which stops a duplicate worker

    stage = models.CharField(max_length=10, choices=Stage, default=Stage.FINDING, db_index=True)
    state = models.CharField(max_length=12, choices=RunState, default=RunState.QUEUED)
    problem = models.TextField(blank=True)  # why it waits or failed, in English; see `core.retelling`
    wake_at = models.DateTimeField(default=timezone.now)
    waiting_since = models.DateTimeField(null=True)
    is_cancelled = models.BooleanField(default=False)  # it ends once no delete can follow
    has_run_out = models.BooleanField(default=False)  # it was its `LONGEST_LIFE` that stopped it
    rounds_left = models.PositiveSmallIntegerField(default=0)
    first_run_id = models.BigIntegerField(default=0)  # the runs from this one on are of its latest round
    # While a round is being started: each table's row set, and the last match that is in one.
    lists = models.JSONField(default=dict)
    listed_to = models.BigIntegerField(default=0)

    # Its latest scan. The first, whose rows are frozen, is number 0.
    scan = models.PositiveIntegerField(default=0)
    scan_began_at = models.DateTimeField(default=timezone.now)
    place = models.CharField(max_length=10, blank=True, default=PLACES[0])  # empty once it has been through
    position = models.JSONField(default=list)
    rows_read = models.JSONField(default=dict)  # by place
    files_read = models.PositiveIntegerField(default=0)
    rows_by_value = models.JSONField(default=list)

    remaining = models.JSONField(null=True)  # see `outcome.Remaining`; None without a whole second scan
    hold_ids = models.JSONField(default=list)  # those that kept rows from that scan
    entry_id = models.BigIntegerField(null=True)  # the audit entry of its latest end
    finished_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)
    # When the work that it left was dismissed, or done by a later erasure.
    settled_at = models.DateTimeField(null=True)
    holds_seen = models.CharField(max_length=80, blank=True)  # when its held rows were last looked at

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="closed_erasure_has_no_values",
                condition=models.Q(closed_at__isnull=True) | models.Q(sealed__isnull=True),
            )
        ]

    def __str__(self) -> str:
        return gettext("Erasure %(id)s") % {"id": self.pk}

    def get_absolute_url(self) -> str:
        return reverse("erasures:detail", args=[self.pk])

    @property
    def subject(self) -> Subject:
        return Subject("erasure", self.pk, f"#{self.pk}", f"request:{self.pk}")

    @property
    def terms(self) -> ErasureTerms:
        return ErasureTerms.read(self.request.terms)

    @property
    def found(self) -> dict[str, int] | None:
        return self.request.findings.get("found")

    @property
    def shown_state(self) -> str:
        """While it erases, it is its runs that wait or are paused."""
        states = (
            set(self.latest_runs().values_list("state", flat=True)) if self.stage == Stage.ERASING else ()
        )
        if RunState.RUNNING in states:
            return self.state
        return next((state for state in (RunState.WAITING, RunState.PAUSED) if state in states), self.state)

    def secret(self) -> Secret:
        wanted, spots = unseal(self.sealed or b"")
        return Secret(list(map(Wanted._make, wanted)), list(map(Spot._make, spots)))

    def latest_runs(self) -> "models.QuerySet[Run]":
        return Run.objects.filter(erasure=self.pk, pk__gte=self.first_run_id).order_by("pk")

    def latest_matches(self) -> "models.QuerySet[Match]":
        return self.matches.filter(scan=self.scan)

    def latest_gaps(self) -> "models.QuerySet[Gap]":
        return self.gaps.filter(scan=self.scan).order_by("pk")

    def write(self, **values: Any) -> None:
        """Raises Overtaken if another worker or a person has changed it since it was read."""
        values["revision"] = self.revision + 1
        if not Erasure.objects.filter(pk=self.pk, revision=self.revision).update(**values):
            raise Overtaken
        vars(self).update(values)


class _ExactId(RelatedExact):
    """Django finds no row for a number too large for an integer column, but not where that is a relation."""

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        if isinstance(self.rhs, int) and abs(self.rhs) > models.BigIntegerField.MAX_BIGINT:
            raise EmptyResultSet
        return super().as_sql(compiler, connection)


Erasure._meta.pk.register_lookup(_ExactId)


class Overtaken(Exception):
    pass


class Standing(models.TextChoices):
    ERASABLE = "erasable", _("To be erased")
    HELD = "held", _("Under a hold")
    EXCEPTED = "excepted", _("Left out of the request")
    NEW = "new", _("Not among the approved rows")
    UNHELD = "unheld", _("Its hold has ended")
    SETTLED = "settled", _("Its hold has ended, and someone has seen to it")


class Match(models.Model):
    """One copy of a row, as one scan found it. Nothing of its text is kept."""

    erasure = models.ForeignKey(
        Erasure, models.DO_NOTHING, related_name="matches", db_constraint=False, db_index=False
    )
    scan = models.PositiveIntegerField()
    standing = models.CharField(max_length=10, choices=Standing)
    table = models.CharField(max_length=10, choices=Table)
    file = models.CharField(max_length=200, blank=True)  # empty for the row in the job store
    key = models.CharField(max_length=100)
    at = models.CharField(max_length=27)
    queue = models.CharField(max_length=255)
    type = models.CharField(max_length=255, blank=True)
    reason = models.IntegerField(null=True)
    digest = models.CharField(max_length=64, blank=True)  # the job store's
    version = models.CharField(max_length=64)  # see `runs.erased`
    spots = models.CharField(max_length=200)  # places in `Secret.spots`, with spaces between

    class Meta:
        indexes = [
            models.Index(fields=["erasure", "scan", "standing", "id"], name="erasure_match_standing"),
            models.Index(fields=["version", "erasure", "scan", "standing"], name="erasure_match_version"),
        ]

    def __str__(self) -> str:
        return self.key

    @property
    def row(self) -> Row:
        return Row(self.key, self.at, self.queue, self.type, self.reason, self.digest)


class GapKind(models.TextChoices):
    FILE = "file", _("A file that could not be searched")
    VERSIONS = "versions", _("A removed file whose old versions the bucket keeps")
    PARTIAL = "partial", _("A file that was never finished")
    ROW = "row", _("A row with too much text to read")


class Gap(models.Model):
    """Something that a scan could not look into."""

    erasure = models.ForeignKey(Erasure, models.CASCADE, related_name="gaps")
    scan = models.PositiveIntegerField()
    kind = models.CharField(max_length=10, choices=GapKind)
    table = models.CharField(max_length=10, choices=Table, blank=True)
    name = models.CharField(max_length=400)  # a file's, or a job's id
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.name


class Certificate(models.Model):
    """One for each time that an approved erasure ends."""

    erasure = models.ForeignKey(Erasure, models.PROTECT, related_name="certificates")
    edition = models.PositiveIntegerField()
    entry_id = models.BigIntegerField()
    text = models.TextField()  # the signed document

    class Meta:
        constraints = [models.UniqueConstraint(fields=["erasure", "edition"], name="one_certificate_each")]

    def __str__(self) -> str:
        return f"certificate {self.edition} of erasure {self.erasure_id}"

    @property
    def file_name(self) -> str:
        return f"certificate-erasure-{self.erasure_id}-edition-{self.edition}.json"
