"""The first half of a batch: choose its rows, check them, and export them. Nothing here deletes."""

from dataclasses import dataclass, field
from functools import partial

from retention.exports.writing import WrittenFile, write_batch
from retention.runs import frozen
from retention.runs.engine.authority import Mandate
from retention.runs.engine.journal import Journal
from retention.runs.engine.sealing import keys_as_approved
from retention.runs.errors import Cause, Exhausted, Halt, Wait
from retention.runs.frozen import Numbered
from retention.runs.models import RowSet, Run, Skip
from retention.store import additions
from retention.store.interface import JobStore, TableWriter
from retention.store.rows import Position, Range, Row
from retention.store.tables import Table
from retention.worker import pulse

# An exported batch is in memory a few times over, so it is bounded in bytes as well as rows.
MAX_BATCH_BYTES = 32 * 1024 * 1024
MAX_ROW_BYTES = 64 * 1024 * 1024
REVISIT_SECONDS = (1, 2, 4)
# With this many rows locked it is the table that is locked, and listing the rest of it would be in vain.
_MOST_LOCKED = 10_000
# Nothing else reads the rows of a range, so ever fewer are weighed as a run grows and errors even out.
_WEIGHED_IN_FULL, _LEAST_WEIGHED = 5000, 0.02


class Preparer:
    """For a purge or a cleanup."""

    def __init__(self, store: JobStore, writer: TableWriter, journal: Journal) -> None:
        self._store, self._writer, self._journal = store, writer, journal
        found = additions.observe(store, Table(journal.run.table))
        self._losses = additions.losses_of(found)
        self.is_referred_to = bool(found.references)  # whether a foreign key may protect some rows

    def prepare(self, limit: int, *, careful: bool) -> "Range | Listed | None":
        """None if it only changed the frozen rows. Be `careful` after a mismatch or a lock."""
        run, mandate = self._journal.run, self._journal.mandate
        if mandate.exporting and (losses := additions.beyond(self._losses, mandate.accepted_losses)):
            raise Halt(Cause.UNKNOWN_DATA, " ".join(f"{loss}." for loss in additions.in_words(losses)))
        if run.max_rows is not None:
            limit = min(limit, run.max_rows - run.perhaps_deleted)
        if limit <= 0:
            raise Exhausted
        if run.rowset and run.done_seq < run.rowset.last_seq:
            return self._next_listed(run.rowset, limit, careful=careful or run.revisits > 0)
        if run.is_frozen_ahead or run.skipped[Skip.LOCKED] >= _MOST_LOCKED:
            raise self._at_the_end()
        after = Position(*run.position) if run.position else None
        if careful or self.is_referred_to or mandate.traces_rows or mandate.coverage.id_holds:
            self._freeze_next(after, limit)
            return None
        # Where no row needs a record of its own, a range is faster: its two end rows and its count.
        weigh = max(_WEIGHED_IN_FULL / max(run.deleted, _WEIGHED_IN_FULL), _LEAST_WEIGHED)
        if span := self._store.next_range(mandate.sought, after=after, limit=limit, weigh=weigh):
            return span
        raise self._at_the_end(read_all=True)

    def _freeze_next(self, after: Position | None, limit: int) -> None:
        mandate = self._journal.mandate
        scan = partial(self._store.scan, mandate.sought, after=after, limit=limit, versions=True)
        # The first may read past a lock, so only the second can show that nothing is left.
        if not (rows := scan() or scan(committed=True)):
            raise self._at_the_end(read_all=True)
        # Left out rather than frozen, or every night's run would record the same held rows again.
        held = mandate.coverage.held_keys(rows)
        with self._journal.checked():
            run = self._journal.run
            run.rowset = run.rowset or RowSet.objects.create(table=run.table, traced=False)
            frozen.append(run.rowset, [row for row in rows if row.key not in held])
            frozen.count_skipped(run, Skip.HELD, len(held))
            run.position = rows[-1].position
            run.save(update_fields=["rowset", "skips", "position"])

    def _next_listed(self, rowset: RowSet, limit: int, *, careful: bool) -> "Listed | None":
        run, mandate = self._journal.run, self._journal.mandate
        rows = frozen.next_after(rowset, run.done_seq, limit)
        if mandate.put_off and (later := [seq for seq, row in rows if mandate.is_put_off(row)]):
            # A copy of them was demanded after they were frozen. The second pass will find them again.
            with self._journal.checked():
                frozen.forget(rowset, later)
            return None
        listed = Listed(
            self._store, mandate, rows, run.done_seq + 1, rows[-1][0] if rows else rowset.last_seq
        )
        if careful:
            listed.keep_those_free(self._writer)
        if careful or not listed.all_are_unchanged():
            listed.keep_those_unchanged()
        listed.keep_those_allowed()
        if run.erasure_id and listed.rows:
            listed.keep_those_approved(run)
        if careful:
            listed.keep_those_selected()
        if self.is_referred_to:
            listed.keep_those_unreferenced(self._writer)
        if mandate.exporting and listed.rows:
            listed.export(run.pk)
        listed.weigh()
        pulse.beat()
        return listed

    def _at_the_end(self, *, read_all: bool = False) -> Exception:
        """Locked rows get a few more visits before the run gives up on them."""
        with self._journal.checked():
            run = self._journal.run
            if not run.skipped[Skip.LOCKED] or run.revisits >= len(REVISIT_SECONDS):
                if not (read_all and self._journal.mandate.put_off):
                    return Exhausted()
                run.in_second_pass, run.position, run.revisits = True, None, 0
                run.save(update_fields=["in_second_pass", "position", "revisits"])
                return Wait(None, 0)  # a new slice reads the mandate afresh, and checks the storage
            frozen.take_up_again(run, [Skip.LOCKED])
            run.revisits += 1
            run.save(update_fields=["skips", "revisits"])
        return Wait(Cause.REVISIT, REVISIT_SECONDS[run.revisits - 1])


@dataclass
class Listed:
    """A span of frozen rows, sorted into those that may go now and those that stay, each with its reason."""

    store: JobStore
    mandate: Mandate
    rows: Numbered  # those still meant to go
    first_seq: int
    last_seq: int
    skips: dict[int, Skip] = field(default_factory=dict)
    written: WrittenFile | None = None
    byte_count: int = 0
    _rows_weighed: int = 0  # how many `byte_count` is of

    def all_are_unchanged(self) -> bool:
        """The usual case, and known without fetching a row. False too if an export would need their sizes."""
        size = self.store.size_if_unchanged(self._table, [row for _, row in self.rows])
        if size is not None:
            self.byte_count, self._rows_weighed = size, len(self.rows)
        return size is not None and (
            not self.mandate.exporting or size <= min(MAX_BATCH_BYTES, MAX_ROW_BYTES)
        )

    def keep_those_unchanged(self) -> None:
        """Also fills in each row's size."""
        seen = self.store.lookup(self._table, self._keys())
        unchanged = []
        for seq, row in self.rows:
            if (now := seen.get(row.key)) is None:
                self.skips[seq] = Skip.MISSING
            elif not _same_version(now, row):
                self.skips[seq] = Skip.CHANGED
            else:
                unchanged.append((seq, now))
        self.rows = unchanged

    def keep_those_allowed(self) -> None:
        rows, reach = [row for _, row in self.rows], self.mandate.reach
        self._skip(Skip.HELD, self.mandate.coverage.held_keys(rows))
        if reach.excluding:  # rows that another policy has taken since they were frozen stay, as if held
            self._skip(Skip.HELD, {row.key for row in filter(self.mandate.is_left_to_others, rows)})
        if reach.cutoff:
            self._skip(Skip.TOO_YOUNG, {row.key for row in rows if row.at >= reach.cutoff})

    def keep_those_approved(self, erasing: Run) -> None:
        approved = keys_as_approved(self.store, erasing, [row for _, row in self.rows])
        self._skip(Skip.CHANGED, set(self._keys()) - approved)

    def keep_those_free(self, writer: TableWriter) -> None:
        """After a failed attempt, and before any read that would wait for a locked row."""
        self._skip(Skip.LOCKED, writer.locked_keys([row for _, row in self.rows]))

    def keep_those_selected(self) -> None:
        """After a failed attempt: ask the store how its own collation reads the holds."""
        selection = self.mandate.selection
        if self.rows and selection.excluding and self._table != Table.METRICS:
            selected = self.store.selected_keys(selection, self._keys())
            self.keep_those_unchanged()
            self._skip(Skip.HELD, set(self._keys()) - selected)

    def keep_those_unreferenced(self, writer: TableWriter) -> None:
        self._skip(Skip.REFERENCED, writer.referenced_keys([row for _, row in self.rows]))

    def export(self, run_id: int) -> None:
        """Keep only the rows that are now durably exported, at exactly their frozen version."""
        self._skip(Skip.UNEXPORTABLE, {row.key for _, row in self.rows if row.size > MAX_ROW_BYTES})
        self._bound_bytes()
        read = self.store.read_whole(self._table, self._keys(), times=[row.at for _, row in self.rows])
        whole = {found.row.key: found for found in read}
        unread = {
            row.key
            for _, row in self.rows
            if row.key not in whole or not _same_version(whole[row.key].row, row)
        }
        if unread:
            self.keep_those_unchanged()
            self._skip(Skip.UNEXPORTABLE, unread)
        if not self.rows:
            return
        pulse.beat()
        written = write_batch(run_id=run_id, table=self._table, rows=[whole[key] for key in self._keys()])
        self._skip(Skip.UNEXPORTABLE, written.unexportable)
        self.written = written if written.name else None

    def weigh(self) -> None:
        """Checking the rows' versions has read their sizes, so only a batch that lost some asks again."""
        if all(row.size for _, row in self.rows):
            self.byte_count = sum(row.size for _, row in self.rows)
        elif self._rows_weighed != len(self.rows):
            self.byte_count = sum(self.store.sizes(self._table, self._keys()).values())

    @property
    def _table(self) -> Table:
        return self.mandate.reach.table

    def _keys(self) -> list[str]:
        return [row.key for _, row in self.rows]

    def _skip(self, reason: Skip, keys: set[str]) -> None:
        if keys:
            self.skips |= {seq: reason for seq, row in self.rows if row.key in keys}
            self.rows = [(seq, row) for seq, row in self.rows if row.key not in keys]

    def _bound_bytes(self) -> None:
        total = 0
        for index, (seq, row) in enumerate(self.rows):
            total += row.size
            if index and total > MAX_BATCH_BYTES:
                self.rows, self.last_seq = self.rows[:index], seq - 1
                self.skips = {other: reason for other, reason in self.skips.items() if other < seq}
                return


def _same_version(one: Row, other: Row) -> bool:
    return one[:6] == other[:6]  # all but the size
