"""The second half of a batch: journal its intent, and then change the job store, once."""

from datetime import timedelta

from retention.clocks.services import latest_now
from retention.core.actors import WORKER
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.exports.models import ExportFile
from retention.exports.writing import StaleFile, WrittenFile, abandon, register_file
from retention.holds.models import Hold
from retention.holds.services import add_ids, create_hold
from retention.runs import frozen
from retention.runs.engine.journal import Journal
from retention.runs.engine.prepare import Listed
from retention.runs.engine.restore import Returning
from retention.runs.errors import Cause, Halt, StartAgain, Superseded, Wait
from retention.runs.models import Batch, Run, Skip
from retention.runs.terms import Intent
from retention.store.errors import RowsReferenced
from retention.store.filters import Filter, fold
from retention.store.interface import TableWriter
from retention.store.rows import Range
from retention.store.tables import Table

# Restored rows are as old as ever, so without a hold the next cleanup would take them again.
HOLD_PERIOD = timedelta(days=7)


def commit(journal: Journal, writer: TableWriter, prepared: Range | Listed | Returning) -> Batch | None:
    """None if there turned out to be no row to change."""
    if isinstance(prepared, Listed):
        return _delete_listed(journal, writer, prepared)
    if isinstance(prepared, Returning):
        return _restore(journal, writer, prepared)
    return _delete_range(journal, writer, prepared)


def _delete_range(journal: Journal, writer: TableWriter, span: Range) -> Batch:
    with journal.checked():
        intent = Intent(first=list(span.first), last=list(span.last))
        batch = journal.open_batch(
            size=span.size, byte_count=span.byte_count, intent=intent, position=span.last
        )
    return journal.carry_out(batch, lambda: writer.delete_range(journal.mandate.selection, span))


def _delete_listed(journal: Journal, writer: TableWriter, listed: Listed) -> Batch | None:
    try:
        with journal.checked():
            batch = _journal_listed(journal, listed)
    except (StartAgain, Superseded, Halt, Wait):
        if listed.written:
            abandon(listed.written)
        raise
    if batch is None:
        return None
    rows = [row for _, row in listed.rows]
    try:
        return journal.carry_out(batch, lambda: writer.delete_rows(listed.mandate.selection, rows))
    except RowsReferenced:
        if len(rows) > 1:
            raise
    with journal.checked():
        frozen.mark_skipped(journal.run, {listed.rows[0][0]: Skip.REFERENCED})
        journal.run.save(update_fields=["skips"])
    return None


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


def _restore(journal: Journal, writer: TableWriter, returning: Returning) -> Batch:
    with journal.checked():
        _hold_restored(journal.run, [found.row.key for found in returning.rows])
        intent = Intent(present=returning.present, already_present=len(returning.present))
        batch = journal.open_batch(
            size=len(returning.rows),
            intent=intent,
            first_seq=returning.first_seq,
            last_seq=returning.last_seq,
        )
    return journal.carry_out(batch, lambda: writer.restore(returning.rows))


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
    for part in chunks(keys, PARAMETERS_PER_QUERY):
        # An attempt that was rolled back has left its ids here.
        listed = set(hold.ids.filter(folded_key__in=map(fold, part)).values_list("key", flat=True))
        add_ids(hold, [key for key in part if key not in listed])
    hold.lapses_at, hold.counted_at = lapses_at, None
    hold.save(update_fields=["lapses_at", "counted_at"])
