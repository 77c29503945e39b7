"""Copies that a purge does not make: a job that was restored is still in the export that it came from."""

from datetime import datetime
from typing import NamedTuple

from django.core.cache import caches
from django.db.models import Count, Exists, OuterRef, QuerySet

from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.exports.models import Export
from retention.exports.removal import kept_until
from retention.runs import frozen
from retention.runs.erased_copies import erased_copies
from retention.runs.models import EFFECTIVE_STATES, UNFINISHED_STATES, Batch, FrozenRow, Run

# A page asks every two seconds while its run goes. For more rows than this, the answer is kept for a minute.
_MANY_ROWS = 20_000


class EarlierCopy(NamedTuple):
    run: int
    row_count: int
    kept_until: datetime


def earlier_copies(rows: QuerySet[FrozenRow], before: datetime | None = None) -> list[EarlierCopy]:
    """The exports that still hold jobs with these rows' ids, less copies that are or will be erased."""
    exports = Export.objects.filter(removed_at=None)
    if not exports.exists():
        return []
    exported = Batch.objects.filter(
        run=OuterRef("rowset__run"),
        state__in=EFFECTIVE_STATES,
        file__isnull=False,
        first_seq__lte=OuterRef("seq"),
        last_seq__gte=OuterRef("seq"),
    )
    if before:
        exported = exported.filter(opened_at__lt=before)
    namesakes = FrozenRow.objects.filter(folded_key__in=rows.values("folded_key"), skipped__in=frozen.TAKEN)
    by_run = namesakes.filter(Exists(exported)).values_list("rowset__run")
    counts = dict(by_run.annotate(rows=Count("folded_key", distinct=True)))
    return [
        EarlierCopy(export.run_id, left, kept_until(export))
        for export in exports.filter(run_id__in=counts).order_by("run_id")
        if (left := counts[export.run_id] - _erased_among(rows, export.run_id)) > 0
    ]


def _erased_among(rows: QuerySet[FrozenRow], run_id: int) -> int:
    keys = {copy.row.folded_key for copy in erased_copies(Run.objects.get(pk=run_id))}
    parts = chunks(keys, PARAMETERS_PER_QUERY - 10)
    return sum(rows.filter(folded_key__in=part).values("folded_key").distinct().count() for part in parts)


def earlier_copies_of(run: Run) -> list[EarlierCopy]:
    """Of the rows that a run has deleted, or is still to."""
    if run.is_active and (run.expected or 0) > _MANY_ROWS:
        return caches["process"].get_or_set(f"earlier-copies:{run.pk}", lambda: _look_up(run), 60) or []
    return _look_up(run)


def _look_up(run: Run) -> list[EarlierCopy]:
    rows = FrozenRow.objects.filter(rowset_id=run.rowset_id or 0, skipped__in=frozen.TAKEN)
    if run.state not in UNFINISHED_STATES:
        rows = frozen.taken_rows(run)
    return [copy for copy in earlier_copies(rows, run.finished_at) if copy.run != run.pk]
