"""A batch of frozen rows: which of them may go now, why the others stay, and their export."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter

from retention.exports.writing import WrittenFile, write_batch
from retention.runs.engine.authority import Mandate
from retention.runs.engine.sealing import keys_as_approved
from retention.runs.frozen import Numbered
from retention.runs.models import Run, Skip
from retention.store.interface import JobStore, TableWriter
from retention.store.rows import Row, WholeRow
from retention.store.tables import Table
from retention.worker import pulse

# An exported batch is in memory a few times over, so it is bounded in bytes as well as rows.
MAX_BATCH_BYTES = 32 * 1024 * 1024
MAX_ROW_BYTES = 64 * 1024 * 1024

_NO_ROW = Row("", "", "")
_version = itemgetter(slice(6))  # all of a Row but its size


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
    # Whether no other row lies among them, so that a range can take them. Skipping a row ends that.
    is_stretch: bool = False
    _weight: int | None = None  # where its rows were not weighed one by one
    _read: list[WholeRow] = field(default_factory=list)  # with the stretch, and kept until they are exported

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def byte_count(self) -> int:
        return sum(row.size for _, row in self.rows) if self._weight is None else self._weight

    def pass_as_a_stretch(self) -> bool:
        """If all may go, and as many lie in their range. Their versions are left to the delete to check."""
        rows = [row for _, row in self.rows]
        if rows and not any(keys for _, keys in self._forbidden()):
            count, byte_count = self.store.weigh_stretch(self.mandate.selection, rows)
            if count == len(rows):
                self.is_stretch, self._weight = True, byte_count
        return self.is_stretch

    def look_for_a_stretch(self) -> None:
        """As `keep_those_unchanged`, but by reading their range. Only the rows that differ are looked up."""
        rows = [row for _, row in self.rows]
        # The sizes are not known yet, and a row has two long columns.
        small = MAX_BATCH_BYTES // (2 * len(rows)) if rows and self.mandate.exporting else 0
        there, self._read = self.store.stretch(self.mandate.selection, rows, whole_up_to=small)
        if list(map(_version, there)) == list(map(_version, rows)):
            self.rows = [(seq, now) for (seq, _), now in zip(self.rows, there, strict=True)]
            self.is_stretch = True
            return
        seen = {row.key: row for row in there}
        differing = [row.key for row in rows if _version(seen.get(row.key, _NO_ROW)) != _version(row)]
        for key in differing:
            seen.pop(key, None)
        self._keep_those_among(seen | self.store.lookup(self._table, differing))

    def keep_those_unchanged(self) -> None:
        """Also fills in each row's size."""
        self._keep_those_among(self.store.lookup(self._table, self._keys()))

    def keep_those_allowed(self) -> None:
        for reason, keys in self._forbidden():
            self._skip(reason, keys)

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
        whole, self._read = {found.row.key: found for found in self._read}, []
        rest = [row for _, row in self.rows if row.key not in whole]
        read = self.store.read_whole(self._table, [row.key for row in rest], times=[row.at for row in rest])
        whole |= {found.row.key: found for found in read}
        unread = {
            row.key
            for _, row in self.rows
            if row.key not in whole or _version(whole[row.key].row) != _version(row)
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

    @property
    def _table(self) -> Table:
        return self.mandate.reach.table

    def _keys(self) -> list[str]:
        return [row.key for _, row in self.rows]

    def _forbidden(self) -> Iterator[tuple[Skip, set[str]]]:
        rows, reach = [row for _, row in self.rows], self.mandate.reach
        yield Skip.HELD, self.mandate.coverage.held_keys(rows)
        if reach.excluding:  # rows that another policy has taken since they were frozen stay, as if held
            yield Skip.HELD, {row.key for row in filter(self.mandate.is_left_to_others, rows)}
        if reach.cutoff:
            yield Skip.TOO_YOUNG, {row.key for row in rows if row.at >= reach.cutoff}

    def _keep_those_among(self, seen: dict[str, Row]) -> None:
        unchanged = []
        for seq, row in self.rows:
            if (now := seen.get(row.key)) is None:
                self.skips[seq] = Skip.MISSING
            elif _version(now) != _version(row):
                self.skips[seq] = Skip.CHANGED
            else:
                unchanged.append((seq, now))
        self.rows, self.is_stretch = unchanged, False

    def _skip(self, reason: Skip, keys: set[str]) -> None:
        if keys:
            self.skips |= {seq: reason for seq, row in self.rows if row.key in keys}
            self.rows = [(seq, row) for seq, row in self.rows if row.key not in keys]
            self.is_stretch = False

    def _bound_bytes(self) -> None:
        total = 0
        for index, (seq, row) in enumerate(self.rows):
            total += row.size
            if index and total > MAX_BATCH_BYTES:
                self.rows, self.last_seq = self.rows[:index], seq - 1
                self.skips = {other: reason for other, reason in self.skips.items() if other < seq}
                return
