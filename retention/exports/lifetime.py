"""An export's removal, at `removal.kept_until` or on an approved request, and whether a run can be undone."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Literal

from django.db.models import Count, F, Q, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.models import OPEN_STATES, Request
from approvals.services import open_request
from approvals.stored import Stored
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import REMOVE_EXPORT, Subject
from retention.audit.recording import change, record, serialized
from retention.clocks.services import agreed_now, earliest_now
from retention.core.actors import WORKER, Actor
from retention.core.periods import span_of
from retention.exports.models import Export
from retention.exports.removal import kept_until
from retention.exports.writing import kept_export
from retention.holds.models import Hold
from retention.installation.problems import DeletionStopped
from retention.installation.services import check_may_delete
from retention.runs import frozen
from retention.runs.earlier_copies import EarlierCopy, earlier_copies, earlier_copies_of
from retention.runs.engine.authority import mandate_for
from retention.runs.engine.copies import Copies
from retention.runs.erased_copies import Erased, erased_from
from retention.runs.errors import Halt
from retention.runs.models import (
    JOURNAL_LIFE,
    RESUMABLE_STATES,
    UNFINISHED_STATES,
    BatchState,
    FrozenRow,
    Run,
    RunKind,
)
from retention.runs.terms import ApprovedRows, CleanupTerms, Demand
from retention.safeguards.models import Safeguards
from retention.store.filters import Filter
from retention.store.rows import Row, to_stamp
from retention.worker.pulse import one_turn
from retention.worker.queue import Task, enqueue

KIND = "export_deletion"


@dataclass(frozen=True)
class RemovalTerms(Stored):
    run: int
    table: str
    row_count: int
    file_count: int
    size: int
    kept_until: str = field(compare=False)  # a longer safeguard does not make the request stale


def with_totals() -> QuerySet[Export]:
    kept = Q(files__discarded_at=None)
    return Export.objects.annotate(
        file_count=Count("files", filter=kept),
        row_count=Sum("files__row_count", filter=kept, default=0),
        size=Sum("files__size", filter=kept, default=0),
    )


def obstacle_to_removal(export: Export) -> Conflict | None:
    run = Run.objects.select_related("rowset").get(pk=export.run_id)
    return _unfinished_work(run) or _hold_obstacle(run)


def check_removable(export: Export) -> None:
    if obstacle := obstacle_to_removal(export):
        raise obstacle


def _unfinished_work(run: Run) -> Conflict | None:
    going = Q(state__in=UNFINISHED_STATES) | Q(batches__state=BatchState.OPEN)
    if run.needs_wrapping_up or Run.objects.filter(going, pk=run.pk).exists():
        message = _("Run %(run)s has not finished. Let it finish, or cancel it.")
        return Conflict(message % {"run": run.pk}, "still_running")
    resumable = Q(state__in=RESUMABLE_STATES, finished_at__gt=earliest_now() - JOURNAL_LIFE)
    if restore := run.restores.filter(going | resumable).first():
        message = _("Run %(run)s, a restore from this export, has not finished. Let it finish, or cancel it.")
        return Conflict(message % {"run": restore.pk}, "being_restored")
    return None


def hold_over_export(export: Export) -> Conflict | None:
    return _hold_obstacle(Run.objects.select_related("rowset").get(pk=export.run_id))


def _hold_obstacle(run: Run) -> Conflict | None:
    if hold := hold_over(run):
        return Conflict(_("Hold %(hold)s covers rows in this export.") % {"hold": hold.pk}, "held")
    return None


def remove_expired_exports() -> None:
    try:
        check_may_delete(exporting=True)
    except DeletionStopped:  # a copy of the console does not know the newest holds, and a removal is final
        return
    now, has_time = agreed_now(), one_turn()
    # In no fixed order, or exports that a hold keeps could use up every turn.
    for export in Export.objects.filter(removed_at=None, expires_at__lte=now).order_by("?"):
        if not has_time():
            return
        holds = holds_in_force(export.table)
        # Searching the rows for held ones can be slow, so it is done first, without the lock.
        if kept_until(export) > now or obstacle_to_removal(export):
            continue
        with serialized():
            export.refresh_from_db()
            still_due = not export.removed_at and kept_until(export) <= now
            run = Run.objects.get(pk=export.run_id)
            if still_due and holds == holds_in_force(export.table) and not _unfinished_work(run):
                remove(WORKER, export)


def open_removal_request(run_id: int) -> Request | None:
    requests = Request.objects.filter(kind=KIND, state__in=OPEN_STATES).exclude(
        expires_at__lte=timezone.now()
    )
    return next((request for request in requests if RemovalTerms.read(request.terms).run == run_id), None)


def request_removal(actor: Actor, run_id: int, *, reason: str) -> Request:
    with change(actor, REMOVE_EXPORT, Subject("export", run_id)):
        require(actor, Role.OPERATOR)
        export = kept_export(run_id)
        if earlier := open_removal_request(run_id):
            message = _("Request %(id)s already asks for this export to be deleted.")
            raise Conflict(message % {"id": earlier.pk}, "already_requested")
        check_removable(export)
        return open_request(actor, kind=KIND, terms=removal_terms(export).as_json(), reason=reason)


def removal_terms(export: Export) -> RemovalTerms:
    totals = with_totals().filter(pk=export.pk).values("row_count", "file_count", "size").get()  # type: ignore[misc]
    return RemovalTerms(export.run_id, export.table, kept_until=kept_until(export).isoformat(), **totals)


def remove(actor: Actor, export: Export, request: Request | None = None) -> None:
    """For callers that hold the console's lock and have found no obstacle. The worker deletes the files."""
    export.removed_at, export.deletion_request_id = timezone.now(), request.pk if request else None
    export.save(update_fields=["removed_at", "deletion_request_id"])
    record(
        actor,
        REMOVE_EXPORT,
        export.subject,
        details={"request": request.pk} if request else None,
        before=removal_terms(export).as_json(),
        reason=request.reason if request else "Its time was up.",
    )
    enqueue(Task.CLEAR_EXPORT_FILES)


def holds_in_force(table: str) -> set[tuple[int, int]]:
    """Equal for as long as the holds cover the same rows."""
    return set(Hold.objects.in_force().filter(table=table).values_list("pk", "id_count"))


def hold_over(run: Run) -> Hold | None:
    @cache
    def kinds_between(period: Filter) -> list[Row]:
        return _kinds(_within(frozen.taken_rows(run), period))

    now = earliest_now()
    for hold in Hold.objects.in_force().filter(table=run.table).order_by("pk"):
        conditions = hold.filter_at(now)
        if run.rowset is None or run.rowset.pruned_at:
            if conditions.after and _took_only_rows_before(run, conditions.after):
                continue
            return hold  # nothing shows that it does not
        period = Filter(after=conditions.after, before=conditions.before)
        if hold.id_count:
            named = frozen.taken_rows(run).filter(folded_key__in=hold.ids.values("folded_key"))
            kinds = _kinds(_within(named, period))
        else:
            kinds = kinds_between(period)
        # Names are compared here, because only Python folds them as a hold does.
        if any(map(replace(conditions, after=None, before=None).matches, kinds)):
            return hold
    return None


def _took_only_rows_before(run: Run, moment: datetime) -> bool:
    """Not by `run.cutoff`, which moves back if a minimum is raised after some rows have gone."""
    if run.kind == RunKind.PURGE:
        return bool(run.request and ApprovedRows.read(run.request.findings).newest < to_stamp(moment))
    return bool(run.clock and run.clock - span_of(CleanupTerms.read(run.terms).keep) <= moment)


def _within(rows: QuerySet[FrozenRow], period: Filter) -> QuerySet[FrozenRow]:
    if period.after:
        rows = rows.filter(at__gte=to_stamp(period.after))
    return rows.filter(at__lt=to_stamp(period.before)) if period.before else rows


def _kinds(rows: QuerySet[FrozenRow]) -> list[Row]:
    """One stand-in for each combination of queue, type and reason."""
    return [Row("", "", *kind) for kind in rows.values_list("queue", "type", "reason").distinct()]


@dataclass(frozen=True)
class Undo:
    # "planned": a copy will be made. "never": none was made, or will be.
    state: Literal["planned", "kept", "removed", "never"]
    until: datetime | None = None  # if planned, the earliest that the copy may go
    export: Export | None = None
    earlier: list[EarlierCopy] = field(default_factory=list)  # only where it has no copy of its own
    is_partial: bool = False  # only some of its rows have a copy, or will
    erased: Erased = field(default_factory=Erased)  # of a copy that is kept


def keep_as_promised(*, days: int, **_signal: Any) -> None:
    """Writes down the expiry that the safeguard gave, which `kept_until` is about to forget."""
    promised = F("written_at") + timedelta(days=days)
    following = Export.objects.filter(follows_safeguard=True, removed_at=None)
    following.filter(expires_at__lt=promised).update(expires_at=promised)


def undo_if_approved(
    *,
    skip_export: bool,
    safeguards: Safeguards,
    export_keep: str | None = None,
    request: Request | None = None,
) -> Undo:
    """Of a purge. `export_keep` is the longest that the policies of its rows promise."""
    undo = Undo("never")
    if (safeguards.export_required or export_keep) and not skip_export:
        copies = Copies((Demand(Filter(), export_keep),), timedelta(days=safeguards.export_keep_days))
        undo = Undo("planned", timezone.now() + copies.least_span)
    if request is None or undo.state != "never":
        return undo
    return replace(undo, earlier=earlier_copies(FrozenRow.objects.filter(rowset__request=request)))


def undo_of(run: Run) -> Undo | None:
    """Of a cleanup or a purge. None if it has deleted nothing, and is not about to."""
    undo = _own_copy(run)
    if undo is None or undo.state in ("planned", "kept"):
        return undo
    return replace(undo, earlier=earlier_copies_of(run))


def _own_copy(run: Run) -> Undo | None:
    export = Export.objects.filter(run_id=run.pk).first() if run.perhaps_deleted else None
    if export and export.removed_at:
        return Undo("removed", export.removed_at, export)
    if export:
        is_partial = frozen.count_exported(run) < run.perhaps_deleted
        return Undo("kept", kept_until(export), export, is_partial=is_partial, erased=erased_from(run))
    if run.state in UNFINISHED_STATES:
        with suppress(Halt):
            copies = mandate_for(run).copies
            if not copies.demands:
                return Undo("never")
            is_partial = bool(run.perhaps_deleted) or not copies.are_of_all
            return Undo("planned", timezone.now() + copies.least_span, is_partial=is_partial)
    return Undo("never") if run.perhaps_deleted else None
