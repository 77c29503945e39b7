"""Deciding, for a batch of frozen rows, which may go now and why each of the others stays."""

from dataclasses import dataclass, field

from retention.exports.writing import WrittenFile, write_batch
from retention.runs.engine.authority import Mandate
from retention.runs.frozen import Numbered
from retention.runs.models import Skip
from retention.store.interface import JobStore, TableWriter
from retention.store.rows import Row
from retention.store.tables import Table
from retention.worker import pulse

# An exported batch is in memory a few times over, so it is bounded in bytes as well as rows.
MAX_BATCH_BYTES = 32 * 1024 * 1024
MAX_ROW_BYTES = 64 * 1024 * 1024


@dataclass
class Sifting:
    store: JobStore
    mandate: Mandate
    rows: Numbered  # those still meant to go
    last_seq: int  # the end of the span that this batch answers for
    skips: dict[int, Skip] = field(default_factory=dict)

    def all_are_unchanged(self) -> bool:
        """The usual case, and known without fetching a row. False too if an export would need their sizes."""
        size = self.store.size_if_unchanged(self._table, [row for _, row in self.rows])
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
        # A queue that has been given a policy of its own is shielded as if held.
        self._skip(Skip.HELD, {row.key for shield in reach.excluding for row in rows if shield.matches(row)})
        if reach.cutoff:
            self._skip(Skip.TOO_YOUNG, {row.key for row in rows if row.at >= reach.cutoff})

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

    def export(self, run_id: int) -> WrittenFile | None:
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
            return None
        pulse.beat()
        written = write_batch(run_id=run_id, table=self._table, rows=[whole[key] for key in self._keys()])
        self._skip(Skip.UNEXPORTABLE, written.unexportable)
        return written if written.name else None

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
