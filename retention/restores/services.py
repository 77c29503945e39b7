"""Starting a restore, and a preview of one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.models import Request
from approvals.services import open_request
from approvals.text import clean_note
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import QUEUE_RUN, Subject
from retention.audit.recording import change
from retention.core.actors import Actor
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.exports.models import Export
from retention.filters.meaning import as_meant
from retention.filters.unmatched import Unmatched
from retention.filters.validation import abridged, clean_filter
from retention.runs import frozen
from retention.runs.erased_copies import erased_copies, job_of
from retention.runs.models import Run, RunKind, Skip
from retention.runs.services import queue_run
from retention.runs.terms import RestoreRequestTerms, RestoreTerms
from retention.runs.transitions import has_batch_in_flight
from retention.store.filters import Filter, fold
from retention.store.interface import JobStore
from retention.store.pin import is_pinned, pinned
from retention.store.rows import Row
from retention.store.tables import Table

_PREVIEW_CHECKS = 10_000


def start_restore(actor: Actor, run_id: int, *, filter: object = None, reason: str) -> Run | Request:
    """Rows of another job store go into this one only by approval."""
    with change(actor, QUEUE_RUN, Subject("run", run_id)):
        require(actor, Role.OPERATOR)
        source = Run.objects.get(pk=run_id)
        chosen = Filter() if filter is None else meant_in(source, clean_filter(filter, Table(source.table)))
        reason = clean_note(reason, "reason")
        check_restorable(source)
        if is_pinned(source.store) or (store := pinned()) is None:
            return queue_restore(actor, source, chosen, reason)
        terms = RestoreRequestTerms(chosen.as_json(), source.pk, source.store, asdict(store))
        return open_request(actor, kind="restore", terms=terms.as_json(), reason=reason)


def meant_in(source: Run, written: Filter) -> Filter:
    """The rows are gone from the job store, so the run's own record settles how names are spelt."""

    def find(part: str, values: Sequence[str]) -> set[str]:
        if part == "ids":
            return _ids_found(source, Filter(ids=tuple(values)))
        names = frozen.taken_rows(source).order_by().values_list(part.removesuffix("s"), flat=True)
        return set(map(fold, names.distinct()))

    return as_meant(written, find)


def unmatched_in(source: Run, chosen: Filter) -> Unmatched:
    return Unmatched.among(chosen.ids, _ids_found(source, chosen))


def _ids_found(source: Run, chosen: Filter) -> set[str]:
    pages = (page for _reached, page in frozen.taken_by(source, chosen)) if chosen.ids else ()
    return {fold(row.key) for page in pages for _seq, row in frozen.without_the_unexported(source, page)}


def queue_restore(
    actor: Actor, source: Run, chosen: Filter, reason: str, request: Request | None = None
) -> Run:
    run = Run(
        kind=RunKind.RESTORE,
        table=source.table,
        started_by=request.requester if request else actor.user,
        request=request,
        source=source,
        terms=RestoreTerms(chosen.as_json()).as_json(),
        reason=reason,
        expected=source.perhaps_deleted if chosen == Filter() else None,
    )
    if chosen == Filter():
        frozen.count_skipped(run, Skip.MISSING, source.perhaps_deleted - frozen.count_exported(source))
    return queue_run(actor, run, {"source": source.pk, "filter": abridged(chosen)})


def check_restorable(source: Run) -> None:
    if source.is_active or has_batch_in_flight(source):
        raise Conflict(_("This run is still going. Pause it, cancel it or let it finish."), "still_running")
    export = Export.objects.filter(run_id=source.pk).first()
    if export is None or not source.perhaps_deleted:
        raise Conflict(_("This run exported no rows, so there is nothing to restore."), "no_export")
    if export.removed_at:
        raise Conflict(_("This run's export has been removed."), "export_removed")


@dataclass(frozen=True)
class RestorePreview:
    row_count: int  # deleted and exported by the run, matching, and not erased
    already_present: int  # of the first `checked`, in some job table now; those would be left alone
    checked: int
    sample: list[Row]
    unmatched: Unmatched
    erased: int  # matching too, but erased or approved to be


def preview_restore(store: JobStore, source: Run, written: Filter) -> RestorePreview:
    chosen = meant_in(source, written)
    first: list[Row] = []
    row_count = 0
    erased = {copy.row.seq for copy in erased_copies(source) if chosen.matches(job_of(copy.row))}
    for _reached, deleted in frozen.taken_by(source, chosen):
        page = [pair for pair in frozen.without_the_unexported(source, deleted) if pair[0] not in erased]
        row_count += len(page)
        first += [row for _, row in page[: _PREVIEW_CHECKS - len(first)]]
        if len(first) == _PREVIEW_CHECKS and chosen == Filter():
            row_count = frozen.count_exported(source) - len(erased)
            break
    present = sum(
        len(store.locate([row.key for row in part])) for part in chunks(first, PARAMETERS_PER_QUERY)
    )
    return RestorePreview(
        row_count, present, len(first), first[:10], unmatched_in(source, chosen), len(erased)
    )
