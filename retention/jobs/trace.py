"""What became of a job. Every look-up is by index, so it takes the same time however much was deleted."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import groupby, starmap

from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from approvals import decisions
from approvals.models import Request, State
from approvals.text import is_storable
from retention.core.actors import Actor
from retention.core.errors import invalid
from retention.exports.removal import kept_until
from retention.filters.spelling import tidy_id
from retention.filters.validation import MAX_ID_LENGTH
from retention.holds.coverage import Coverage
from retention.policies.outlook import Outlook, outlook_of
from retention.runs import frozen
from retention.runs.erased import may_know_matches
from retention.runs.erased_copies import ErasedCopy, erased_copies, job_of
from retention.runs.models import UNFINISHED_STATES, Batch, ErasureRow, Fate, FrozenRow, Run, RunKind, Skip
from retention.runs.restorations import Restoration, restorations_of, restores_to_come
from retention.runs.terms import ErasureTerms
from retention.runs.transitions import has_batch_in_flight
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.filters import fold
from retention.store.interface import JobStore
from retention.store.rows import Place, Row
from retention.store.tables import Table

_STORE_SECONDS = 5


class Status(models.TextChoices):
    LIVE = "live", gettext_lazy("Live")
    ARCHIVED = "archived", gettext_lazy("Archived")
    DLQ = "dlq", gettext_lazy("In the DLQ")
    DELETED = "deleted", pgettext_lazy("what became of a job", "Deleted")
    IN_DOUBT = "in_doubt", gettext_lazy("In doubt")
    NOT_FOUND = "not_found", gettext_lazy("Not found")
    UNKNOWN = "unknown", gettext_lazy("Unknown")


_STATUS_OF = {Place.HOT: Status.LIVE, Place.ARCHIVE: Status.ARCHIVED, Place.DLQ: Status.DLQ}


class NoRestore(models.TextChoices):
    PRESENT = "present", gettext_lazy("The job store has a job with this id, and a restore never overwrites.")
    NO_EXPORT = "no_export", gettext_lazy("It was deleted without an export.")
    EXPORT_REMOVED = "export_removed", gettext_lazy("Its export has been removed.")
    EXPORT_DAMAGED = "export_damaged", gettext_lazy("The file that holds it failed verification.")
    STILL_RUNNING = "still_running", gettext_lazy("The run that deleted it is still going.")
    ERASED = "erased", gettext_lazy("It was erased, and cannot be restored.")
    TO_BE_ERASED = "to_be_erased", gettext_lazy("Its erasure is approved, so no restore brings it back.")


class ErasureState(models.TextChoices):
    """What one erasure has done to one job."""

    PENDING = "pending", gettext_lazy("This erasure lists the job, and is waiting for approval.")
    APPROVED = "approved", gettext_lazy("Its erasure is approved, and it is not yet erased everywhere.")
    HELD = "held", gettext_lazy("Its erasure is approved, but a hold keeps it.")
    ERASED = "erased", gettext_lazy("This job was erased.")
    GONE = "gone", gettext_lazy("The second scan found no copy of this job as it was when approved.")
    WITHDRAWN = (
        "withdrawn",
        gettext_lazy(
            "This erasure ended before it had erased the job everywhere, and stops no restore of it."
        ),
    )


def _approvers_of(request: Request) -> list[str]:
    return [vote.decider.username for vote in decisions.approvals(request)]


@dataclass
class Deletion:
    row: FrozenRow
    run: Run
    batch: Batch
    present: bool = False  # the job store has its id again

    @property
    def in_doubt(self) -> bool:
        return self.row.skipped == Skip.IN_DOUBT

    @property
    def at(self) -> datetime:
        return self.batch.happened_at

    @property
    def request(self) -> Request | None:
        """The purge's or the erasure's, or the one that approved the policy."""
        return self.run.approval

    @cached_property
    def approvers(self) -> list[str]:
        return _approvers_of(self.request) if self.request else []

    @cached_property
    def erased_copy(self) -> ErasedCopy | None:
        """If an erasure has taken it out of this run's export, or is approved to."""
        copies = erased_copies(self.run, self.batch) if self.batch.file_id else []
        return next((copy for copy in copies if copy.row == self.row), None)

    @property
    def is_in_storage(self) -> bool:
        """A file that was replaced has it until that file is removed."""
        if self.erased_copy and (replacement := self.erased_copy.replacement):
            return not replacement.cleared_at
        return bool(self.batch.file and not self.batch.file.export.removed_at)

    @cached_property
    def copy_kept_until(self) -> datetime | None:
        file = self.batch.file
        return kept_until(file.export) if file and not (file.export.removed_at or self.erased_copy) else None

    @cached_property
    def obstacle(self) -> NoRestore | None:
        if self.erased_copy and self.erased_copy.replacement:
            return NoRestore.ERASED
        if (file := self.batch.file) is None:
            is_erased = self.run.kind == RunKind.ERASURE and not self.in_doubt
            return NoRestore.ERASED if is_erased else NoRestore.NO_EXPORT
        if file.export.removed_at:
            return NoRestore.EXPORT_REMOVED
        if self.erased_copy:
            return NoRestore.TO_BE_ERASED
        if self.present:
            return NoRestore.PRESENT
        if file.problem:
            return NoRestore.EXPORT_DAMAGED
        return NoRestore.STILL_RUNNING if self.run.is_active or has_batch_in_flight(self.run) else None

    @cached_property
    def restorations(self) -> list[Restoration]:
        return restorations_of(self.run, self.row)

    @property
    def restores(self) -> list[Run]:
        """The runs that brought this row back."""
        return [found.run for found in self.restorations if not found.in_doubt]

    @cached_property
    def restores_to_come(self) -> list[Run]:
        return [] if self.erased_copy else restores_to_come(self.run, self.row)


@dataclass(frozen=True)
class ErasedFrom:
    place: str  # a table, or "exports"
    run: Run  # the erasure's own, or the one whose export it was
    at: datetime


@dataclass(frozen=True)
class Erasing:
    request: Request
    state: ErasureState
    erased_from: list[ErasedFrom]  # oldest first

    @property
    def reference(self) -> str:
        return ErasureTerms.read(self.request.terms).reference

    @property
    def approved_at(self) -> datetime | None:
        return None if self.state == ErasureState.PENDING else self.request.closed_at

    @cached_property
    def approvers(self) -> list[str]:
        return _approvers_of(self.request) if self.approved_at else []


@dataclass(frozen=True)
class Trace:
    job_id: str
    status: Status
    deletions: list[Deletion]  # newest first; a job can be restored, or fail again, and be deleted anew
    purges_to_come: list[Request]
    store_problem: str = ""
    outlook: Outlook | None = None  # of a job that is in the archive or the DLQ
    erasures: list[Erasing] = field(default_factory=list)  # newest first

    @property
    def is_erased(self) -> bool:
        """It is in no table, and an erasure took what was left of it."""
        was_erased = any(each.state == ErasureState.ERASED for each in self.erasures)
        return (
            was_erased and self.status == Status.DELETED and not any(d.is_in_storage for d in self.deletions)
        )

    @property
    def table(self) -> Table | None:
        return {Status.ARCHIVED: Table.ARCHIVE, Status.DLQ: Table.DLQ}.get(self.status)


def trace_job(job_id: str, actor: Actor | None = None) -> Trace:
    """Without an actor, it has only what every viewer may see."""
    # An id may really begin with a space, but more often that, or a bullet, was pasted with it.
    keys = [key for key in dict.fromkeys([job_id, tidy_id(job_id)]) if len(key) <= MAX_ID_LENGTH]
    if not job_id.strip() or not keys or not is_storable(job_id):
        raise invalid("job_id", _("Give one job's id: 1 to %(limit)d characters.") % {"limit": MAX_ID_LENGTH})
    deletions = sorted(starmap(Deletion, frozen.takings_of(keys)), key=lambda deletion: -deletion.batch.pk)
    to_come = _purges_to_come(keys)
    try:
        with open_store(time_limit=_STORE_SECONDS) as store:
            places = store.locate(list(dict.fromkeys([*keys, *(found.row.key for found in deletions)])))
            stored = _stored(store, places)
    except StoreError as error:
        status, erasures = _fate(deletions) or Status.UNKNOWN, _erasures(actor, keys, deletions, None)
        return Trace(keys[-1], status, deletions, to_come, str(error), erasures=erasures)
    for deletion in deletions:
        deletion.present = deletion.row.key in places
    erasures = _erasures(actor, keys, deletions, stored)
    if places:
        key, place = next(iter(places.items()))
        to_come, outlook = to_come if place == Place.DLQ else [], outlook_of(*stored) if stored else None
        return Trace(key, _STATUS_OF[place], deletions, to_come, outlook=outlook, erasures=erasures)
    return Trace(keys[-1], _fate(deletions) or Status.NOT_FOUND, deletions, [], erasures=erasures)


def _stored(store: JobStore, places: dict[str, Place]) -> tuple[Table, Row] | None:
    key, place = next(iter(places.items()), ("", Place.HOT))
    job = None if place == Place.HOT else store.job(Table(place), key, max_characters=0)
    return (Table(place), job.row) if job else None


def _erasures(
    actor: Actor | None, keys: list[str], deletions: list[Deletion], stored: tuple[Table, Row] | None
) -> list[Erasing]:
    listed = ErasureRow.objects.filter(
        folded_key__in={fold(key) for key in keys}, request__state__in=(State.PENDING, State.APPROVED)
    )
    copies = [(Table(each.run.table), job_of(each.row)) for each in deletions if each.is_in_storage]
    rows = listed.select_related("request__requester").order_by("-request_id")
    return [
        _erasing(request, list(own), deletions, [*copies, stored] if stored else copies)
        for request, own in groupby(rows, lambda row: row.request)
        # Otherwise a request alone would tell every viewer which jobs name the person.
        if request.state == State.APPROVED or (actor and may_know_matches(actor, request))
    ]


def _erasing(
    request: Request, listed: list[ErasureRow], deletions: list[Deletion], present: list[tuple[Table, Row]]
) -> Erasing:
    if request.state == State.PENDING:
        return Erasing(request, ErasureState.PENDING, [])
    done = sorted(filter(None, (_erased_by(request, each) for each in deletions)), key=lambda each: each.at)
    unconfirmed = {(row.table, row.at) for row in listed if row.fate != Fate.GONE}
    left = [(table, row) for table, row in present if (table, row.at) in unconfirmed]
    if done and not left:
        state = ErasureState.ERASED
    elif not unconfirmed:
        state = ErasureState.GONE
    elif any(row.fate == Fate.WITHDRAWN for row in listed):
        state = ErasureState.WITHDRAWN
    elif left and all(Coverage.against_erasure(table).held_keys([row]) for table, row in left):
        state = ErasureState.HELD
    else:
        state = ErasureState.APPROVED
    return Erasing(request, state, done)


def _erased_by(request: Request, deletion: Deletion) -> ErasedFrom | None:
    if deletion.run.erasure_id == request.pk and not deletion.in_doubt:
        return ErasedFrom(deletion.run.table, deletion.run, deletion.at)
    copy = deletion.erased_copy
    if copy and copy.erasure == request.pk and copy.replacement and copy.replacement.cleared_at:
        return ErasedFrom("exports", deletion.run, copy.replacement.cleared_at)
    return None


def _fate(deletions: list[Deletion]) -> Status | None:
    """None if the console's last act was not to delete the job."""
    if not deletions or any(back.at > deletions[0].at for each in deletions for back in each.restorations):
        return None
    return Status.IN_DOUBT if deletions[0].in_doubt else Status.DELETED


def _purges_to_come(keys: list[str]) -> list[Request]:
    pending = Q(rowset__request__state=State.PENDING)
    under_way = Q(rowset__run__state__in=UNFINISHED_STATES, seq__gt=F("rowset__run__done_seq"))
    ids = list(frozen.traced_rows(keys).filter(pending | under_way).values_list("rowset__request", flat=True))
    return list(Request.objects.filter(pk__in=ids).order_by("pk"))
