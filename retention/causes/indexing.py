"""Keeping the index of causes in step with the DLQ. A row's error text is read once."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from retention.causes.blocks import causes_by_row, fill
from retention.causes.fingerprint import Fingerprint, cause_of
from retention.causes.models import Block, Index, RootCause
from retention.causes.reads import AT_ONCE, basis_of, count_around_the_end
from retention.causes.summaries import refresh_overview
from retention.runs.engine.pacer import paced_reads
from retention.runs.errors import Wait
from retention.store.chokaq import ERROR
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.filters import Selection
from retention.store.interface import JobStore
from retention.store.judging import PAGE, Judge, Verdicts
from retention.store.tables import Table
from retention.worker import pulse
from retention.worker.pulse import HasTime

BLOCK_ROWS = PAGE
TURN_EVERY = timedelta(seconds=10)
_STATEMENT_SECONDS = 120
# Looking for rows that left takes at most a hundredth of the time.
_REST = 100
# A count cannot tell when one row has left and another has taken its place.
_CHECK_ALL_EVERY = timedelta(hours=1)
_FURTHEST_AHEAD = timedelta(days=1)  # a later time comes from a clock that was wrong
_DLQ = Selection(Table.DLQ)


class _Overtaken(Exception):
    """Another worker is indexing."""


def index_causes(has_time: HasTime | None = None) -> None:
    """One turn. It goes on where the last one stopped."""
    index, _is_new = Index.objects.defer("overview").get_or_create(pk=1)
    indexer, problem = None, ""
    try:
        with open_store(time_limit=_STATEMENT_SECONDS) as store:
            indexer = _Indexer(store, index)
            indexer.work(has_time or pulse.one_turn())
    except _Overtaken:
        return
    except StoreError as error:
        problem = str(error)
    except Wait as wait:
        problem = str(wait.cause.label) if wait.cause else ""
    if problem != index.problem:
        Index.objects.update(problem=problem)
    refresh_overview(is_behind=not (indexer and indexer.is_at_the_end))


def compare_soon() -> None:
    """For when the console itself has changed the DLQ."""
    Index.objects.update(compare_at=AT_ONCE)


class _Indexer:
    def __init__(self, store: JobStore, index: Index) -> None:
        self.store, self.index = store, index
        self.is_at_the_end = False
        self._last: Block | None = None
        self.judge: Judge[Fingerprint] = Judge(store, [ERROR], cause_of)

    def work(self, has_time: HasTime) -> None:
        self._check_basis()
        self._last = last = Block.objects.last()
        pages = self.judge.pages(_DLQ, self._append, after=last.end if last else None, limit=BLOCK_ROWS)
        for _step in paced_reads(self.store, has_time):
            if not self.is_at_the_end:
                self.is_at_the_end = next(pages)
            elif self.index.check_place is not None:
                self._check_next_block()
            elif not self._compare():
                return

    def _check_basis(self) -> None:
        if (basis := basis_of(self.store)) != self.index.basis:
            with self._writing(basis=basis, row_count=0, surplus=0, check_place=None, overview=[]):
                Block.objects.all().delete()

    def _append(self, page: Verdicts[Fingerprint]) -> None:
        """To the last block if there is room, and else as a new one."""
        RootCause.remember(page.verdicts)
        rows, causes = page.rows, [verdict.id for verdict in page.verdicts]
        if not rows:
            return
        last = self._last
        block = Block(place=last.place + 1 if last else 0)
        if last and last.row_count + len(rows) <= BLOCK_ROWS:
            block, earlier = last, causes_by_row(last)
            rows, causes = [*earlier, *rows], [*earlier.values(), *causes]
        fill(block, rows, causes)
        with self._writing(row_count=self.index.row_count + len(page.rows)):
            block.save()
        self._last = block

    def _compare(self) -> bool:
        """Whether blocks are to be checked now."""
        index, now, started = self.index, timezone.now(), monotonic()
        if now < index.compare_at < now + _FURTHEST_AHEAD:
            return False
        if index.compare_at == AT_ONCE:
            self._note(compare_at=now)  # before the count, so that a change during it asks for another
        surplus = self._count_surplus()
        self._rest(timedelta(seconds=monotonic() - started) * _REST)
        checks_all = not now - _CHECK_ALL_EVERY < index.all_checked_at <= now
        last = Block.objects.only("place").last() if surplus or checks_all else None
        if last:
            self._note(surplus=surplus, checks_all=checks_all, check_place=last.place, check_seconds=0)
        elif surplus != index.surplus:
            self._note(surplus=surplus)
        return last is not None

    def _count_surplus(self) -> int:
        return count_around_the_end(self.store)[0] - self.index.row_count

    def _rest(self, rest: timedelta) -> None:
        """Put off the next count, unless `compare_soon` has asked for one."""
        index = self.index
        if index.compare_at == AT_ONCE:
            return
        index.compare_at = timezone.now() + min(rest, _FURTHEST_AHEAD)
        if rest > TURN_EVERY:  # a shorter one is over by the next turn, and not worth a write
            Index.objects.exclude(compare_at=AT_ONCE).update(compare_at=index.compare_at)

    def _check_next_block(self) -> None:
        index, started = self.index, monotonic()
        block = Block.objects.filter(place__lte=index.check_place or 0).last()
        if block and (index.surplus or index.checks_all):
            place = self._renew(block)
            self._note(check_place=place, check_seconds=index.check_seconds + monotonic() - started)
            return
        now, rest = timezone.now(), timedelta(seconds=index.check_seconds) * _REST
        if index.checks_all:
            self._note(all_checked_at=now)
            rest -= _CHECK_ALL_EVERY  # it has rested for that long already
        # A surplus that is left came from rows that moved meanwhile. Pages say so until the next check.
        self._note(check_place=None, surplus=index.surplus and self._count_surplus())
        self._rest(max(rest, index.compare_at - now))

    def _renew(self, block: Block) -> int:
        """Make the block say what the job store does. Returns the place to check next."""
        before = Block.objects.filter(place__lt=block.place).only("last_at", "last_key").last()
        known, had = causes_by_row(block), block.row_count
        rows = self.store.scan(_DLQ, after=before.end if before else None, limit=BLOCK_ROWS + 1)
        # Only the job store can order rows that share a time. One that may lie past the end is left to
        # the next block.
        places = {row.position for row in known}
        while rows and rows[-1].at >= block.last_at and rows[-1].position not in places:
            rows.pop()
        if rows == list(known) and len(rows) == had:
            return block.place - 1

        if has_overflowed := len(rows) > BLOCK_ROWS:
            del rows[BLOCK_ROWS // 2 :]  # with room in both halves, the next stray row makes no new block
        found = self.judge.rows(Table.DLQ, [row for row in rows if row not in known])
        RootCause.remember(found.values())
        causes = known | {row: verdict.id for row, verdict in found.items()}
        parts = [[row for row in rows if row in causes]]
        if has_overflowed:
            seen = {row.position for row in rows}
            parts.append([row for row in known if row.at >= rows[-1].at and row.position not in seen])
        parts = [part for part in parts if part]
        # The last part keeps the record, and so its end.
        blocks = [*(Block(place=block.place) for _part in parts[1:]), block] if parts else []
        for each, part in zip(blocks, parts, strict=True):
            fill(each, part, [causes[row] for row in part])

        more = sum(map(len, parts)) - had
        with self._writing(row_count=self.index.row_count + more, surplus=self.index.surplus - more):
            if not blocks:
                Block.objects.filter(pk=block.pk).delete()
            elif len(blocks) > 1:
                Block.objects.filter(place__gte=block.place).update(place=F("place") + 1)
                block.place += 1
            for each in blocks:
                each.save()
        return block.place if has_overflowed else block.place - 1

    @contextmanager
    def _writing(self, **values: object) -> Iterator[None]:
        with transaction.atomic():
            self._note(revision=self.index.revision + 1, **values)
            yield

    def _note(self, **values: object) -> None:
        if not Index.objects.filter(revision=self.index.revision).update(**values):
            raise _Overtaken
        vars(self.index).update(values)
