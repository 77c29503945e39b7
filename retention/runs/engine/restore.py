"""Preparing a restore's batch. It walks the deleting run's frozen rows, and takes each from its file."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from retention.exports.reading import read_file
from retention.exports.replacements import is_a_replacement
from retention.holds.coverage import Coverage
from retention.runs import erased, frozen
from retention.runs.engine.journal import Journal
from retention.runs.errors import Exhausted
from retention.runs.models import Batch, Run, Skip
from retention.runs.terms import Intent, RestoreCursor, RestoreTerms
from retention.storage.errors import DamagedExport
from retention.store.chokaq import ID
from retention.store.filters import Filter
from retention.store.interface import JobStore
from retention.store.rows import Row, WholeRow
from retention.store.tables import Table


class Returning(NamedTuple):
    """A restore's next batch."""

    rows: list[WholeRow]
    first_seq: int
    last_seq: int
    present: list[int]  # the rows of its span whose Id is in use

    @property
    def size(self) -> int:
        return len(self.rows)


class _PassedOver(NamedTuple):
    """Rows up to `seq` that a restore leaves, and why."""

    seq: int
    already_present: int = 0
    no_copy: int = 0
    unreadable: int = 0
    erased_rows: int = 0
    damage: dict[str, str] | None = None


class RestorePreparer:
    def __init__(self, store: JobStore, journal: Journal) -> None:
        assert journal.run.source
        self._store, self._journal = store, journal
        self._source, self._filter = journal.run.source, RestoreTerms.read(journal.run.terms).chosen
        self._open_file: tuple[int, dict[Any, dict[str, Any]]] = (0, {})

    def prepare(self, limit: int, *, careful: bool) -> Returning | None:
        """None if it only passed over some rows."""
        if (found := self._next(self._journal.run.done_seq, limit, lambda: self._store)) is None:
            raise Exhausted
        if isinstance(found, Returning):
            return found
        self._pass_over(found)
        return None

    def prepare_after(self, current: object, limit: int, reader: Callable[[], JobStore]) -> Returning | None:
        """The batch that follows one in flight. None if rows must be passed over first."""
        assert isinstance(current, Returning)
        found = self._next(current.last_seq, limit, reader)
        return found if isinstance(found, Returning) else None

    def _next(
        self, after_seq: int, limit: int, reader: Callable[[], JobStore]
    ) -> Returning | _PassedOver | None:
        run, is_whole = self._journal.run, self._filter == Filter()
        page_size = limit if is_whole else frozen.PAGE
        pages = frozen.taken_by(self._source, self._filter, after_seq=after_seq, page_size=page_size)
        reached, matching = next(pages, (after_seq, []))
        if not (matching := _uncounted(run, matching)):
            return _PassedOver(reached) if reached > after_seq else None
        origin = frozen.batch_that_took(self._source, matching[0][0])
        assert origin and origin.last_seq
        chosen = [(seq, row) for seq, row in matching[:limit] if seq <= origin.last_seq]
        rows, last_seq = [row for _, row in chosen], chosen[-1][0]
        only = cursor_of(run).only
        if only and origin.pk not in only:
            return _PassedOver(origin.last_seq)
        # A batch has no file if exporting began only later in the run.
        if origin.file is None:
            # A restore of the whole run counted these when it was queued.
            return _PassedOver(last_seq, no_copy=0 if is_whole else len(rows))
        try:
            copies = self._read(origin, rows)
        except DamagedExport as damage:
            return _PassedOver(last_seq, unreadable=len(rows), damage={str(origin.pk): str(damage)})
        # Erased rows are passed over apart from the others, so that a batch's span has none.
        is_erased = rows[0].key not in copies
        chosen = list(takewhile(lambda numbered: (numbered[1].key not in copies) == is_erased, chosen))
        rows, last_seq = rows[: len(chosen)], chosen[-1][0]
        if is_erased:
            return _PassedOver(last_seq, erased_rows=len(rows))
        present = reader().locate([row.key for row in rows])
        if absent := [copies[row.key] for row in rows if row.key not in present]:
            in_use = [seq for seq, row in chosen if row.key in present]
            return Returning(absent, chosen[0][0], last_seq, in_use)
        return _PassedOver(last_seq, already_present=len(present))

    def _read(self, origin: Batch, rows: list[Row]) -> dict[str, WholeRow]:
        """By key, less any row that an erasure has taken out of the file, or is approved to."""
        assert origin.file
        if self._open_file[0] != origin.pk:
            self._open_file = (origin.pk, {values[ID]: values for values in read_file(origin.file)})
        by_key = self._open_file[1]
        copies = [WholeRow(row, by_key[row.key]) for row in rows if row.key in by_key]
        if len(copies) < len(rows) and not is_a_replacement(origin.file):
            raise DamagedExport(f"{origin.file.name} does not hold the rows that the journal lists for it.")
        doomed = self._keys_to_be_erased(copies)
        return {copy.row.key: copy for copy in copies if copy.row.key not in doomed}

    def _keys_to_be_erased(self, copies: list[WholeRow]) -> set[str]:
        """Not those that a hold has kept from their erasure, however late it came."""
        table = Table(self._source.table)
        places = erased.places_among(erased.approved_rows(), table, [copy.values for copy in copies])
        if not (rows := [copies[at].row for at in places]):
            return set()
        return {row.key for row in rows} - Coverage.against_erasure(table).held_keys(rows)

    def _pass_over(self, rows: _PassedOver) -> None:
        with self._journal.checked():
            run = self._journal.run
            run.done_seq, run.already_present = rows.seq, run.already_present + rows.already_present
            frozen.count_skipped(run, Skip.MISSING, rows.no_copy)
            frozen.count_skipped(run, Skip.UNEXPORTABLE, rows.unreadable)
            frozen.count_skipped(run, Skip.ERASED, rows.erased_rows)
            if rows.damage:
                cursor = cursor_of(run)
                run.restore_cursor = replace(cursor, damaged=cursor.damaged | rows.damage).as_json()
            run.save(update_fields=["done_seq", "already_present", "skips", "restore_cursor"])


def rows_of(batch: Batch) -> frozen.Numbered:
    """Those that a restore's open batch set out to insert."""
    run, present = batch.run, set(Intent.read(batch.intent).present)
    assert run.source and batch.last_seq
    rows: frozen.Numbered = []
    for reached, page in frozen.taken_by(
        run.source, RestoreTerms.read(run.terms).chosen, after_seq=run.done_seq
    ):
        rows += [(seq, row) for seq, row in page if seq <= batch.last_seq and seq not in present]
        if reached >= batch.last_seq:
            break
    return _uncounted(run, rows)


def pass_over_later(run: Run, seqs: Iterable[int]) -> None:
    """For rows that recovery has counted. The caller saves."""
    cursor = cursor_of(run)
    ahead = [seq for seq in cursor.counted if seq > run.done_seq]
    run.restore_cursor = replace(cursor, counted=[*ahead, *seqs]).as_json()


def cursor_of(run: Run) -> RestoreCursor:
    return RestoreCursor.read(run.restore_cursor)


def return_to_damaged_files(run: Run) -> None:
    """For a resume after the files were put right. The caller saves."""
    run.restore_cursor = RestoreCursor(only=[int(batch) for batch in cursor_of(run).damaged]).as_json()
    run.done_seq = 0
    run.skips.pop(Skip.UNEXPORTABLE.value, None)


def _uncounted(run: Run, rows: frozen.Numbered) -> frozen.Numbered:
    counted = set(cursor_of(run).counted)
    return [(seq, row) for seq, row in rows if seq not in counted]
