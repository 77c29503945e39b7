"""What became of a job. Every look-up is by index, so it takes the same time however much was deleted."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import starmap

from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from approvals import decisions
from approvals.models import Request, State
from approvals.text import is_storable
from retention.core.errors import invalid
from retention.exports.removal import kept_until
from retention.filters.spelling import tidy_id
from retention.filters.validation import MAX_ID_LENGTH
from retention.policies.outlook import Outlook, outlook_of
from retention.runs import frozen
from retention.runs.models import UNFINISHED_STATES, Batch, FrozenRow, Run, Skip
from retention.runs.restorations import Restoration, restorations_of, restores_to_come
from retention.runs.transitions import has_batch_in_flight
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.interface import JobStore
from retention.store.rows import Place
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
        """The purge's, or the one that approved the policy."""
        return self.run.request or self.run.policy_approval

    @cached_property
    def approvers(self) -> list[str]:
        return [vote.decider.username for vote in decisions.approvals(self.request)] if self.request else []

    @cached_property
    def copy_kept_until(self) -> datetime | None:
        file = self.batch.file
        return kept_until(file.export) if file and not file.export.removed_at else None

    @cached_property
    def obstacle(self) -> NoRestore | None:
        if (file := self.batch.file) is None:
            return NoRestore.NO_EXPORT
        if file.export.removed_at:
            return NoRestore.EXPORT_REMOVED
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
        return restores_to_come(self.run, self.row)


@dataclass(frozen=True)
class Trace:
    job_id: str
    status: Status
    deletions: list[Deletion]  # newest first; a job can be restored, or fail again, and be deleted anew
    purges_to_come: list[Request]
    store_problem: str = ""
    outlook: Outlook | None = None  # of a job that is in the archive or the DLQ

    @property
    def table(self) -> Table | None:
        return {Status.ARCHIVED: Table.ARCHIVE, Status.DLQ: Table.DLQ}.get(self.status)


def trace_job(job_id: str) -> Trace:
    # An id may really begin with a space, but more often that, or a bullet, was pasted with it.
    keys = [key for key in dict.fromkeys([job_id, tidy_id(job_id)]) if len(key) <= MAX_ID_LENGTH]
    if not job_id.strip() or not keys or not is_storable(job_id):
        raise invalid("job_id", _("Give one job's id: 1 to %(limit)d characters.") % {"limit": MAX_ID_LENGTH})
    deletions = sorted(starmap(Deletion, frozen.takings_of(keys)), key=lambda deletion: -deletion.batch.pk)
    to_come = _purges_to_come(keys)
    try:
        with open_store(time_limit=_STORE_SECONDS) as store:
            places = store.locate(list(dict.fromkeys([*keys, *(found.row.key for found in deletions)])))
            outlook = _outlook(store, places)
    except StoreError as error:
        return Trace(keys[-1], _fate(deletions) or Status.UNKNOWN, deletions, to_come, str(error))
    for deletion in deletions:
        deletion.present = deletion.row.key in places
    if places:
        key, place = next(iter(places.items()))
        return Trace(
            key, _STATUS_OF[place], deletions, to_come if place == Place.DLQ else [], outlook=outlook
        )
    return Trace(keys[-1], _fate(deletions) or Status.NOT_FOUND, deletions, [])


def _outlook(store: JobStore, places: dict[str, Place]) -> Outlook | None:
    key, place = next(iter(places.items()), ("", Place.HOT))
    job = None if place == Place.HOT else store.job(Table(place), key, max_characters=0)
    return outlook_of(Table(place), job.row) if job else None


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
