"""The first half of a batch: choose its rows, check them, and export them. Nothing here deletes."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from retention.runs import frozen
from retention.runs.engine.journal import Journal
from retention.runs.engine.listed import Listed
from retention.runs.errors import Cause, Exhausted, Halt, Wait
from retention.runs.frozen import Numbered
from retention.runs.models import RowSet, Skip
from retention.store import additions
from retention.store.interface import JobStore, TableWriter
from retention.store.rows import Position, Range, Row
from retention.store.tables import Table
from retention.worker import pulse

REVISIT_SECONDS = (1, 2, 4)
# With this many rows locked it is the table that is locked, and listing the rest of it would be in vain.
_MOST_LOCKED = 10_000
# Nothing else reads the rows of a range, so ever fewer are weighed as a run grows and errors even out.
_WEIGHED_IN_FULL, _LEAST_WEIGHED = 5000, 0.02
# Freezing is journalled, which a batch that is prepared ahead cannot be. So its rows are frozen beforehand.
_BATCHES_FROZEN_AT_ONCE = 4


class _Wariness(Enum):
    """How frozen rows are checked before their delete, which checks them again."""

    COUNT = auto()  # their range is counted
    READ = auto()  # their versions are read from it
    KEYS = auto()  # each is looked up, and deleted by its key


class Sifted(NamedTuple):
    """A range under a hold on ids. Its rows are read, so that the delete can name those that are not held."""

    span: Range
    rows: list[Row]
    held: list[str]
    reaches: Position  # the last row that was read, held or not

    @property
    def size(self) -> int:
        return self.span.size


class Preparer:
    """For a purge or a cleanup."""

    def __init__(self, store: JobStore, writer: TableWriter, journal: Journal) -> None:
        self._store, self._writer, self._journal = store, writer, journal
        found = additions.observe(store, Table(journal.run.table))
        self._losses = additions.losses_of(found)
        self.is_referred_to = bool(found.references)  # whether a foreign key may protect some rows
        # Where one stretch has been rolled back more may be, and each would cost the job store a whole batch.
        # So each setback makes the rest of the slice more wary.
        self._wariness = (
            _Wariness.READ if journal.mandate.exporting or journal.run.erasure_id else _Wariness.COUNT
        )

    def prepare(self, limit: int, *, careful: bool) -> Range | Sifted | Listed | None:
        """None if it only changed the frozen rows. Be `careful` after a mismatch or a lock."""
        run, mandate = self._journal.run, self._journal.mandate
        if careful:
            self._wariness = _Wariness.READ if self._wariness is _Wariness.COUNT else _Wariness.KEYS
        if mandate.exporting and (losses := additions.beyond(self._losses, mandate.accepted_losses)):
            raise Halt(Cause.UNKNOWN_DATA, " ".join(f"{loss}." for loss in additions.in_words(losses)))
        if (limit := self._allowed(limit)) <= 0:
            raise Exhausted
        if run.rowset and run.done_seq < run.rowset.last_seq:
            return self._next_listed(run.rowset, limit, careful=careful or run.revisits > 0)
        if run.is_frozen_ahead or run.skipped[Skip.LOCKED] >= _MOST_LOCKED:
            raise self._at_the_end()
        after = Position(*run.position) if run.position else None
        if careful or self.is_referred_to or mandate.traces_rows:
            self._freeze_next(after, self._allowed(limit * (1 if careful else _BATCHES_FROZEN_AT_ONCE)))
            return None
        # Where no row needs a record of its own, a range is faster: its two end rows and its count.
        if span := self._next_range(self._store, after, limit):
            return span
        if not mandate.coverage.id_holds:
            raise self._at_the_end(read_all=True)
        self._freeze_next(after, limit)  # which passes over rows that are all held, or finds the end
        return None

    def prepare_after(
        self, current: object, limit: int, reader: Callable[[], JobStore]
    ) -> Range | Sifted | Listed | None:
        """The batch that follows one in flight. None unless that needs neither the journal nor the writer."""
        assert isinstance(current, Range | Sifted | Listed)
        run, is_last = self._journal.run, current.size < limit
        if (
            (limit := self._allowed(limit, in_flight=current.size)) <= 0
            or run.revisits
            or self.is_referred_to
        ):
            return None
        if isinstance(current, Sifted):
            return self._next_range(reader(), current.reaches, limit)
        if isinstance(current, Range):
            return None if is_last else self._next_range(reader(), current.last, limit)
        assert run.rowset
        if current.last_seq >= run.rowset.last_seq:
            return None
        rows = frozen.next_after(run.rowset, current.last_seq, limit)
        if not rows or self._put_off(rows):
            return None
        return self._checked(Listed(reader(), self._journal.mandate, rows, current.last_seq + 1, rows[-1][0]))

    def _allowed(self, limit: int, *, in_flight: int = 0) -> int:
        run = self._journal.run
        return limit if run.max_rows is None else min(limit, run.max_rows - run.perhaps_deleted - in_flight)

    def _next_range(self, store: JobStore, after: Position | None, limit: int) -> Range | Sifted | None:
        mandate = self._journal.mandate
        weigh = max(_WEIGHED_IN_FULL / max(self._journal.run.deleted, _WEIGHED_IN_FULL), _LEAST_WEIGHED)
        if not (id_holds := mandate.coverage.id_holds):
            return store.next_range(mandate.sought, after=after, limit=limit, weigh=weigh)
        # A row's time does not show that it was moved into the queue or type that a hold asks for.
        versions = any(conditions.queues or conditions.types for _, _, conditions in id_holds)
        read = store.scan(mandate.sought, after=after, limit=limit, versions=versions, committed=True)
        held = mandate.coverage.held_keys(read, asks_often=True)
        if not (rows := [row for row in read if row.key not in held]):
            return None
        keys, times, *_ = zip(*rows[:: round(1 / weigh)], strict=True)
        sizes = store.sizes(mandate.reach.table, keys, times=times)
        byte_count = sum(sizes.values()) * len(rows) // max(len(sizes), 1)
        span = Range(rows[0].position, rows[-1].position, len(rows), byte_count)
        return Sifted(span, rows, sorted(held), read[-1].position)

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

    def _next_listed(self, rowset: RowSet, limit: int, *, careful: bool) -> Listed | None:
        run, mandate = self._journal.run, self._journal.mandate
        rows = frozen.next_after(rowset, run.done_seq, limit)
        if later := self._put_off(rows):
            # A copy of them was demanded after they were frozen. The second pass will find them again.
            with self._journal.checked():
                frozen.forget(rowset, later)
            return None
        last_seq = rows[-1][0] if rows else rowset.last_seq
        return self._checked(Listed(self._store, mandate, rows, run.done_seq + 1, last_seq), careful=careful)

    def _put_off(self, rows: Numbered) -> list[int]:
        mandate = self._journal.mandate
        return [seq for seq, row in rows if mandate.is_put_off(row)] if mandate.put_off else []

    def _checked(self, listed: Listed, *, careful: bool = False) -> Listed:
        run = self._journal.run
        counts = self._wariness is _Wariness.COUNT and not (careful or self.is_referred_to)
        if counts and not listed.mandate.exporting and listed.pass_as_a_stretch():
            return listed
        if careful:
            listed.keep_those_free(self._writer)
        if careful or self._wariness is _Wariness.KEYS:
            listed.keep_those_unchanged()
        else:
            listed.look_for_a_stretch()
        listed.keep_those_allowed()
        if run.erasure_id and listed.rows:
            listed.keep_those_approved(run)
        if careful:
            listed.keep_those_selected()
        if self.is_referred_to:
            listed.keep_those_unreferenced(self._writer)
        if listed.mandate.exporting and listed.rows:
            listed.export(run.pk)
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
