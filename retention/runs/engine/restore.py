"""One step of a restore. It walks the deleting run's frozen rows, and takes each from its file."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from retention.clocks.services import latest_now
from retention.core.actors import WORKER
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.exports.errors import DamagedExport
from retention.exports.reading import read_file
from retention.holds.models import Hold
from retention.holds.services import add_ids, create_hold
from retention.runs import frozen
from retention.runs.engine.journal import Journal
from retention.runs.errors import Exhausted
from retention.runs.models import Batch, Run, Skip
from retention.store.filters import Filter, fold
from retention.store.interface import JobStore, TableWriter
from retention.store.rows import Row, WholeRow

# Restored rows are as old as ever, so without a hold the next cleanup would take them again.
HOLD_PERIOD = timedelta(days=7)


class Restorer:
    """The run's `position` may hold "damaged" (messages by batch id), "only" (batches to try again) and
    "counted" (rows ahead of the cursor that settling has counted already).
    """

    def __init__(self, store: JobStore, writer: TableWriter, journal: Journal) -> None:
        assert journal.run.source
        self._store, self._writer, self._journal = store, writer, journal
        self._source, self._filter = journal.run.source, Filter.from_json(journal.run.terms["filter"])
        self._open_file: tuple[int, dict[Any, dict[str, Any]]] = (0, {})

    def step(self, limit: int, *, careful: bool) -> Batch | None:
        run = self._journal.run
        pages = frozen.taken_by(self._source, self._filter, after_seq=run.done_seq)
        reached, matching = next(pages, (run.done_seq, []))
        matching = _uncounted(run, matching)
        if not matching:
            if reached <= run.done_seq:
                raise Exhausted
            self._pass_over(reached)
            return None
        origin = frozen.batch_that_took(self._source, matching[0][0])
        assert origin and origin.last_seq
        chosen = [(seq, row) for seq, row in matching[:limit] if seq <= origin.last_seq]
        rows, last_seq = [row for _, row in chosen], chosen[-1][0]
        only = (run.position or {}).get("only")
        if only and origin.pk not in only:
            self._pass_over(origin.last_seq)
            return None
        # A batch has no file if exporting began only later in the run.
        if origin.file is None:
            # A restore of the whole run counted these when it was queued.
            self._pass_over(last_seq, no_copy=0 if self._filter == Filter() else len(rows))
            return None
        try:
            whole = self._read(origin, rows)
        except DamagedExport as damage:
            self._pass_over(last_seq, unreadable=len(rows), damage={str(origin.pk): str(damage)})
            return None
        present = self._store.locate([row.key for row in rows])
        if absent := [found for found in whole if found.row.key not in present]:
            return self._insert(absent, last_seq, present=[seq for seq, row in chosen if row.key in present])
        self._pass_over(last_seq, already_present=len(present))
        return None

    def _read(self, origin: Batch, rows: list[Row]) -> list[WholeRow]:
        assert origin.file
        if self._open_file[0] != origin.pk:
            self._open_file = (origin.pk, {values["Id"]: values for values in read_file(origin.file)})
        by_key = self._open_file[1]
        if any(row.key not in by_key for row in rows):
            raise DamagedExport(f"{origin.file.name} does not hold the rows that the journal lists for it.")
        return [WholeRow(row, by_key[row.key]) for row in rows]

    def _insert(self, rows: list[WholeRow], last_seq: int, *, present: list[int]) -> Batch:
        with self._journal.checked():
            self._hold([found.row.key for found in rows])
            intent = {"present": present, "already_present": len(present)}
            batch = self._journal.open_batch(size=len(rows), intent=intent, last_seq=last_seq)
        return self._journal.carry_out(batch, lambda: self._writer.restore(rows))

    def _hold(self, keys: list[str]) -> None:
        run, lapses_at = self._journal.run, latest_now() + HOLD_PERIOD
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

    def _pass_over(
        self,
        seq: int,
        *,
        already_present: int = 0,
        no_copy: int = 0,
        unreadable: int = 0,
        damage: dict[str, str] | None = None,
    ) -> None:
        with self._journal.checked():
            run = self._journal.run
            run.done_seq, run.already_present = seq, run.already_present + already_present
            frozen.count_skipped(run, Skip.MISSING, no_copy)
            frozen.count_skipped(run, Skip.UNEXPORTABLE, unreadable)
            if damage:
                run.position = {**(run.position or {}), "damaged": damaged_files(run) | damage}
            run.save(update_fields=["done_seq", "already_present", "skips", "position"])


def rows_of(batch: Batch) -> frozen.Numbered:
    """Those that a restore's open batch set out to insert."""
    run, present = batch.run, set(batch.intent.get("present", ()))
    assert run.source and batch.last_seq
    rows: frozen.Numbered = []
    for reached, page in frozen.taken_by(
        run.source, Filter.from_json(run.terms["filter"]), after_seq=run.done_seq
    ):
        rows += [(seq, row) for seq, row in page if seq <= batch.last_seq and seq not in present]
        if reached >= batch.last_seq:
            break
    return _uncounted(run, rows)


def pass_over_later(run: Run, seqs: Iterable[int]) -> None:
    """For rows that settling has counted. The caller saves."""
    position = run.position or {}
    ahead = [seq for seq in position.get("counted", ()) if seq > run.done_seq]
    run.position = {**position, "counted": [*ahead, *seqs]}


def _uncounted(run: Run, rows: frozen.Numbered) -> frozen.Numbered:
    counted = set((run.position or {}).get("counted", ()))
    return [(seq, row) for seq, row in rows if seq not in counted]


def damaged_files(run: Run) -> dict[str, str]:
    return (run.position or {}).get("damaged", {})


def return_to_damaged_files(run: Run) -> None:
    """For a resume after the files were put right. The caller saves."""
    run.position = {"only": [int(batch_id) for batch_id in damaged_files(run)]}
    run.done_seq = 0
    run.skips.pop(Skip.UNEXPORTABLE.value, None)
