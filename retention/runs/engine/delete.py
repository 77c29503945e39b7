"""One step of a purge or a cleanup: read, export, journal, delete."""

from collections.abc import Callable
from functools import partial

from retention.exports.models import ExportFile
from retention.exports.writing import StaleFile, WrittenFile, abandon, register_file
from retention.runs import frozen
from retention.runs.engine.journal import Journal
from retention.runs.engine.prepare import Sifting
from retention.runs.errors import Cause, Exhausted, Halt, StartAgain, Superseded, Wait
from retention.runs.models import Batch, RowSet, RunKind, Skip
from retention.store import additions
from retention.store.errors import RowsReferenced
from retention.store.interface import JobStore, TableWriter
from retention.store.rows import Position
from retention.store.tables import Table
from retention.worker import pulse

REVISIT_SECONDS = (1, 2, 4)
# With this many rows locked it is the table that is locked, and listing the rest of it would be in vain.
_MOST_LOCKED = 10_000


class Deleter:
    def __init__(self, store: JobStore, writer: TableWriter, journal: Journal) -> None:
        self._store, self._writer, self._journal = store, writer, journal
        found = additions.observe(store, Table(journal.run.table))
        self._losses, self._is_referred_to = additions.losses_of(found), bool(found.references)

    def step(self, limit: int, *, careful: bool) -> Batch | None:
        """Returns the batch, if this step deleted one. Be `careful` after a mismatch or a lock."""
        run, mandate = self._journal.run, self._journal.mandate
        if mandate.exporting and (losses := additions.beyond(self._losses, mandate.accepted_losses)):
            raise Halt(Cause.UNKNOWN_DATA, " ".join(f"{loss}." for loss in additions.in_words(losses)))
        if run.max_rows is not None:
            limit = min(limit, run.max_rows - run.perhaps_deleted)
        if limit <= 0:
            raise Exhausted
        if run.rowset and run.done_seq < run.rowset.last_seq:
            return self._delete_listed(run.rowset, limit, careful=careful or run.revisits > 0)
        if run.kind == RunKind.PURGE or run.skipped[Skip.LOCKED] >= _MOST_LOCKED:
            raise self._at_the_end()
        if careful or self._is_referred_to or self._records_rows() or mandate.coverage.id_holds:
            self._freeze_next(limit)
            return None
        return self._delete_range(limit)

    def _records_rows(self) -> bool:
        return self._journal.run.table == Table.DLQ or self._journal.mandate.exporting

    def _position(self) -> Position | None:
        position = self._journal.run.position
        return Position(*position) if position else None

    def _delete_range(self, limit: int) -> Batch:
        journal, selection = self._journal, self._journal.mandate.selection
        span = self._store.next_range(selection, after=self._position(), limit=limit)
        if span is None:
            raise self._at_the_end()
        with journal.checked():
            ends = {"first": span.first, "last": span.last}
            batch = journal.open_batch(size=span.size, intent=ends, position=span.last)
        return self._carry_out(batch, lambda: self._writer.delete_range(selection, span))

    def _freeze_next(self, limit: int) -> None:
        mandate = self._journal.mandate
        scan = partial(
            self._store.scan, mandate.selection, after=self._position(), limit=limit, versions=True
        )
        # The first may read past a lock, so only the second can show that nothing is left.
        if not (rows := scan() or scan(committed=True)):
            raise self._at_the_end()
        # Left out rather than frozen, or every night's run would record the same held rows again.
        held = mandate.coverage.held_keys(rows)
        with self._journal.checked():
            run = self._journal.run
            run.rowset = run.rowset or RowSet.objects.create(table=run.table, traced=False)
            frozen.append(run.rowset, [row for row in rows if row.key not in held])
            frozen.count_skipped(run, Skip.HELD, len(held))
            run.position = rows[-1].position
            run.save(update_fields=["rowset", "skips", "position"])

    def _delete_listed(self, rowset: RowSet, limit: int, *, careful: bool) -> Batch | None:
        journal, mandate, first_seq = self._journal, self._journal.mandate, self._journal.run.done_seq + 1
        listed = frozen.next_after(rowset, journal.run.done_seq, limit)
        sifting = Sifting(self._store, mandate, listed, listed[-1][0] if listed else rowset.last_seq)
        if careful:
            sifting.keep_those_free(self._writer)
        if careful or not sifting.all_are_unchanged():
            sifting.keep_those_unchanged()
        sifting.keep_those_allowed()
        if careful:
            sifting.keep_those_selected()
        if self._is_referred_to:
            sifting.keep_those_unreferenced(self._writer)
        written = sifting.export(journal.run.pk) if mandate.exporting and sifting.rows else None
        pulse.beat()
        try:
            with journal.checked():
                batch = self._journal_listed(sifting, first_seq, written)
        except (StartAgain, Superseded, Halt, Wait):
            if written:
                abandon(written)
            raise
        if batch is None:
            return None
        rows = [row for _, row in sifting.rows]
        try:
            return self._carry_out(batch, lambda: self._writer.delete_rows(mandate.selection, rows))
        except RowsReferenced:
            if len(rows) > 1:
                raise
        with journal.checked():
            frozen.mark_skipped(journal.run, {sifting.rows[0][0]: Skip.REFERENCED})
            journal.run.save(update_fields=["skips"])
        return None

    def _carry_out(self, batch: Batch, write: Callable[[], None]) -> Batch:
        try:
            return self._journal.carry_out(batch, write)
        except RowsReferenced:
            self._is_referred_to = True
            raise

    def _journal_listed(self, sifting: Sifting, first_seq: int, written: WrittenFile | None) -> Batch | None:
        run = self._journal.run
        if sifting.skips or not sifting.rows:
            frozen.mark_skipped(run, sifting.skips)
            run.done_seq = run.done_seq if sifting.rows else sifting.last_seq
            run.save(update_fields=["skips", "done_seq"])
        if not sifting.rows:
            return None
        if (
            run.expected is not None
            and run.kind == RunKind.PURGE
            and run.handled + len(sifting.rows) > run.expected
        ):
            raise Halt(Cause.ROWS_ALTERED)
        if run.rowset and not run.rowset.traced and self._records_rows():
            run.rowset.traced = True
            run.rowset.save(update_fields=["traced"])
        return self._journal.open_batch(
            size=len(sifting.rows),
            intent={},
            first_seq=first_seq,
            last_seq=sifting.last_seq,
            file=self._register(written) if written else None,
        )

    def _register(self, written: WrittenFile) -> ExportFile:
        run, keep_days = self._journal.run, self._journal.mandate.export_keep_days
        try:
            return register_file(run_id=run.pk, table=Table(run.table), written=written, keep_days=keep_days)
        except StaleFile:
            # In a new slice, since what this transaction changed in memory is not rolled back with it.
            raise Wait(None, 0) from None

    def _at_the_end(self) -> Exception:
        """Locked rows get a few more passes before the run gives up on them."""
        with self._journal.checked():
            run = self._journal.run
            if not run.skipped[Skip.LOCKED] or run.revisits >= len(REVISIT_SECONDS):
                return Exhausted()
            frozen.take_up_again(run, [Skip.LOCKED])
            run.revisits += 1
            run.save(update_fields=["skips", "revisits"])
        return Wait(Cause.REVISIT, REVISIT_SECONDS[run.revisits - 1])
