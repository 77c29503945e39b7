"""Bounding the journal and the frozen rows. Totals, receipts and the audit history stay."""

from datetime import datetime, timedelta

from django.db.models import Q

from approvals.models import State
from retention.audit.recording import serialized
from retention.clocks.services import agreed_now
from retention.core.bulk import delete_in_steps
from retention.exports.models import Export
from retention.holds.models import OF_A_RESTORE, HeldId, Hold
from retention.runs.models import JOURNAL_LIFE, UNDONE, UNFINISHED_STATES, Batch, BatchState, RowSet, Run
from retention.safeguards.models import Safeguards

_NEVER_APPROVED = (State.REJECTED, State.CANCELLED, State.EXPIRED, State.FAILED)


def prune() -> None:
    now = agreed_now()
    RowSet.objects.filter(pruned_at=None, request__state__in=_NEVER_APPROVED).update(pruned_at=now)
    for run in Run.objects.filter(rowset__isnull=False, rowset__pruned_at=None).select_related("rowset"):
        _prune_rows_of(run, now)
    old = now - JOURNAL_LIFE
    for rowset in RowSet.objects.filter(pruned_at__gt=old):
        delete_in_steps(rowset.rows.all())
    # Tracing a row needs the batches that deleted and restored it, so those last as long as their rows.
    rows_gone = Q(run__rowset__pruned_at__isnull=False) | Q(run__source__rowset__pruned_at__isnull=False)
    not_needed = Q(first_seq=None) | Q(state=BatchState.ABANDONED) | rows_gone
    delete_in_steps(Batch.objects.filter(not_needed, closed_at__lt=old, run__finished_at__lt=old))
    delete_in_steps(HeldId.objects.filter(hold__in=Hold.objects.filter(OF_A_RESTORE, lapses_at__lt=old)))


def _prune_rows_of(run: Run, now: datetime) -> None:
    assert run.rowset
    with serialized():
        run.refresh_from_db()
        if _has_served(run, now):
            RowSet.objects.filter(pk=run.rowset.pk).update(pruned_at=now)
    if not run.rowset.traced:
        delete_in_steps(run.rowset.rows.filter(seq__lte=run.done_seq).exclude(skipped__in=UNDONE))


def _has_served(run: Run, now: datetime) -> bool:
    assert run.rowset
    if run.state in UNFINISHED_STATES or run.needs_wrapping_up or run.finished_at is None:
        return False
    keep_days = max(run.safeguards["export_keep_days"], Safeguards.current().export_keep_days)
    life = timedelta(days=keep_days) if run.rowset.traced else JOURNAL_LIFE
    has_export = Export.objects.filter(run_id=run.pk, removed_at=None).exists()
    return now - run.finished_at > life and not has_export
