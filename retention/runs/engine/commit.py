"""The second half of a batch: journal its intent, and then change the job store, once."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import TypeAlias

from retention.clocks.services import latest_now
from retention.core.actors import WORKER
from retention.exports.models import ExportFile
from retention.exports.writing import StaleFile, WrittenFile, abandon, register_file
from retention.holds.coverage import holds_naming
from retention.holds.models import Hold
from retention.holds.services import add_ids, create_hold
from retention.runs import frozen
from retention.runs.engine.journal import Journal
from retention.runs.engine.listed import Listed
from retention.runs.engine.prepare import Sifted
from retention.runs.engine.restore import Returning
from retention.runs.errors import Cause, Halt, StartAgain, Superseded, Wait
from retention.runs.models import Batch, BatchState, Run, Skip
from retention.runs.terms import Intent
from retention.store.errors import RowsReferenced
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import TableWriter
from retention.store.rows import Position, Range
from retention.store.tables import Table

# Restored rows are as old as ever, so without a hold the next cleanup would take them again.
HOLD_PERIOD = timedelta(days=7)


Prepared: TypeAlias = Range | Sifted | Listed | Returning
Perform: TypeAlias = Callable[[Callable[[], None]], float]  # makes a change, and tells its seconds


def commit(journal: Journal, writer: TableWriter, prepared: Prepared, perform: Perform) -> Batch | None:
    """None if there turned out to be no row to change."""
    selection = journal.mandate.selection
    try:
        with journal.checked():
            batch = _journal(journal, prepared)
    except (StartAgain, Superseded, Halt, Wait):
        abandon_export(prepared)
        raise
    if batch is None:
        return None
    try:
        return journal.carry_out(batch, partial(perform, partial(_change, writer, selection, prepared)))
    except RowsReferenced:
        if not isinstance(prepared, Listed) or prepared.size > 1:
            raise
    with journal.checked():
        frozen.mark_skipped(journal.run, {prepared.rows[0][0]: Skip.REFERENCED})
        journal.run.save(update_fields=["skips"])
    return None


def abandon_export(prepared: Prepared) -> None:
    """For a batch that will have no intent."""
    if isinstance(prepared, Listed) and prepared.written:
        abandon(prepared.written)


def _change(writer: TableWriter, selection: Selection, prepared: Prepared) -> None:
    match prepared:
        case Returning():
            writer.restore(prepared.rows)
        case Listed():
            delete = writer.delete_stretch if prepared.is_stretch else writer.delete_rows
            delete(selection, [row for _, row in prepared.rows])
        case Sifted():
            writer.delete_rows(selection, prepared.rows)
        case Range():
            writer.delete_range(selection, prepared)


def _journal(journal: Journal, prepared: Prepared) -> Batch | None:
    match prepared:
        case Returning():
            return _journal_restore(journal, prepared)
        case Listed():
            return _journal_listed(journal, prepared)
        case Sifted():
            return _journal_range(journal, prepared.span, prepared.reaches, prepared.held)
        case Range():
            return _journal_range(journal, prepared, prepared.last, [])


def _journal_range(journal: Journal, span: Range, reaches: Position, held: list[str]) -> Batch:
    intent = Intent(first=list(span.first), last=list(span.last), held_ids=held)
    return journal.open_batch(size=span.size, byte_count=span.byte_count, intent=intent, position=reaches)


def _journal_listed(journal: Journal, listed: Listed) -> Batch | None:
    run, size = journal.run, len(listed.rows)
    if listed.skips or not size:
        frozen.mark_skipped(run, listed.skips)
        run.done_seq = run.done_seq if size else listed.last_seq
        run.save(update_fields=["skips", "done_seq"])
    if not size:
        return None
    if run.is_frozen_ahead and run.handled + size > (run.expected or 0):
        raise Halt(Cause.ROWS_ALTERED)
    if run.rowset and not run.rowset.traced and journal.mandate.traces_rows:
        run.rowset.traced = True
        run.rowset.save(update_fields=["traced"])
    file = _register(journal, listed, listed.written) if listed.written else None
    return journal.open_batch(
        size=size,
        byte_count=listed.byte_count,
        first_seq=listed.first_seq,
        last_seq=listed.last_seq,
        file=file,
    )


def _register(journal: Journal, listed: Listed, written: WrittenFile) -> ExportFile:
    run, life = journal.run, journal.mandate.copies.life_of(row for _, row in listed.rows)
    try:
        return register_file(run_id=run.pk, table=Table(run.table), written=written, life=life)
    except StaleFile:
        # In a new slice, since what this transaction changed in memory is not rolled back with it.
        raise Wait(None, 0) from None


def _journal_restore(journal: Journal, returning: Returning) -> Batch:
    _hold_restored(journal.run, [found.row.key for found in returning.rows])
    intent = Intent(present=returning.present, already_present=len(returning.present))
    return journal.open_batch(
        size=returning.size, intent=intent, first_seq=returning.first_seq, last_seq=returning.last_seq
    )


def _hold_restored(run: Run, keys: list[str]) -> None:
    lapses_at = latest_now() + HOLD_PERIOD
    hold = Hold.objects.in_force().filter(pk=run.hold_id or 0).first()
    if hold is None:
        reason = f"Restored by run {run.pk}: {run.reason}"
        run.hold = create_hold(
            WORKER, run.table, Filter(ids=tuple(keys)), reason, lapses_at=lapses_at, thread=run.thread
        )
        run.save(update_fields=["hold"])
        return
    # An attempt that was rolled back has left its ids here.
    if run.batches.filter(state__in=[BatchState.ABANDONED, BatchState.IN_DOUBT]).exists():
        listed = {key for pk, key in holds_naming(map(fold, keys), "key") if pk == hold.pk}
        keys = [key for key in keys if key not in listed]
    add_ids(hold, keys)
    hold.lapses_at, hold.counted_at = lapses_at, None
    hold.save(update_fields=["lapses_at", "counted_at"])
