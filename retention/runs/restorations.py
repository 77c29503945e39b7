"""Which restores brought back one deleted row. Each look-up is by index."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from retention.holds.models import HeldId
from retention.runs.erased_copies import job_of
from retention.runs.models import UNFINISHED_STATES, BatchState, FrozenRow, Run, Skip
from retention.runs.terms import Intent, RestoreTerms

_PASSED_OVER = (Skip.UNEXPORTABLE, Skip.ERASED)


class Restoration(NamedTuple):
    run: Run
    at: datetime
    in_doubt: bool = False  # a crash hid whether this run put the row there


def restorations_of(source: Run, row: FrozenRow) -> list[Restoration]:
    """Oldest first. One that found the id in use, the file damaged or the row erased restored nothing."""
    found = (_restoration_by(run, row) for run in _restores_choosing(source, row))
    return sorted(filter(None, found), key=lambda restoration: restoration.at)


def restores_to_come(source: Run, row: FrozenRow) -> list[Run]:
    runs = _restores_choosing(source, row)
    return [run for run in runs if run.state in UNFINISHED_STATES and run.done_seq < row.seq]


def _restores_choosing(source: Run, row: FrozenRow) -> Iterator[Run]:
    job = job_of(row)
    for run in source.restores.select_related("started_by", "request").order_by("pk"):
        if RestoreTerms.read(run.terms).chosen.matches(job):
            yield run


def _restoration_by(run: Run, row: FrozenRow) -> Restoration | None:
    begun = run.batches.filter(first_seq__lte=row.seq)
    for batch in begun.filter(last_seq__gte=row.seq).order_by("pk"):
        intent = Intent.read(batch.intent)
        if (batch.state == BatchState.DONE and row.seq not in intent.present) or row.seq in intent.back:
            return Restoration(run, batch.happened_at)
        if row.seq in intent.doubtful:
            return Restoration(run, batch.happened_at, in_doubt=True)
    return None if begun.exists() else _without_spans(run, row)


def _without_spans(run: Run, row: FrozenRow) -> Restoration | None:
    """Earlier releases journalled only where a restore's batch ended, so its totals and hold must tell."""
    if not run.restored or run.done_seq < row.seq:
        return None
    passed_over = run.already_present or run.in_doubt or any(run.skipped[why] for why in _PASSED_OVER)
    held = HeldId.objects.filter(hold_id=run.hold_id or 0, folded_key=row.folded_key, key=row.key)
    if passed_over and not held.exists():
        return None
    batch = run.batches.filter(state=BatchState.DONE, last_seq__gte=row.seq).order_by("last_seq").first()
    return Restoration(run, batch.happened_at if batch else run.finished_at or run.created_at)
