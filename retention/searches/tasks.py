"""Working on searches, one slice at a time and in turn.

The task names no search. It may come twice, late or never: a search's row holds its lease and its place, and
a page is added only under that lease.
"""

import logging
import uuid
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime, timedelta
from time import monotonic
from typing import Any, NamedTuple

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, transaction
from django.db.models import F
from django.utils import timezone

from retention.audit.recording import serialized
from retention.causes.fingerprint import cause_of
from retention.core.bulk import insert_many
from retention.core.errors import Conflict, frames_only
from retention.core.log_context import bound
from retention.filters.validation import MAX_IDS
from retention.keys.errors import KeyProblem
from retention.keys.secrets import unseal
from retention.runs.engine.pacer import paced_reads
from retention.runs.errors import Superseded, Wait
from retention.runs.models import RunState
from retention.runs.tasks import MOST_DEATHS, MOST_RETRIES, SLICE_SECONDS, statement_time_limit
from retention.searches.matching import Needle
from retention.searches.models import Match, Obstacle, Search
from retention.searches.services import end_search, is_for_this_store
from retention.store.chokaq import ERROR, TEXT_COLUMNS
from retention.store.connection import open_store
from retention.store.errors import StoreError, StoreUnavailable
from retention.store.filters import Filter, Selection
from retention.store.interface import JobStore
from retention.store.judging import PAGE, Judge, Verdicts
from retention.store.pin import check_pin
from retention.store.rows import Position, Row, Stamp, from_stamp, to_stamp
from retention.store.tables import Table
from retention.worker import pulse
from retention.worker.queue import Task, enqueue

logger = logging.getLogger(__name__)

MOST_KEPT = MAX_IDS  # what a hold or a purge can take
_UNSEARCHED_NAMED = 20
_COUNT_SECONDS = 3
_TICK = timedelta(microseconds=1)
_LONGEST_BACK_OFF_SECONDS = 300
_MATCH_COLUMNS = ("search_id", "key", "at", "queue", "type", "reason", "column_bits")


class _Next(NamedTuple):
    """What a slice leaves its search to do."""

    state: RunState
    cause: Obstacle | None = None
    detail: str = ""
    seconds: float = 0


def work(seconds: float = SLICE_SECONDS) -> None:
    """One slice of the search that has waited longest. With no seconds, one page."""
    if (search := _claim()) is None:
        return
    with bound(search=search.pk):
        following = _attempt(search, seconds)
    with serialized():
        ours = Search.objects.filter(pk=search.pk, lease=search.lease)
        if following and ours.active().exists():
            _conclude(search, following)
        ours.update(lease="", lease_until=None)
        nudge()


def nudge() -> None:
    if Search.objects.due().update(nudged_at=timezone.now()):
        enqueue(Task.SEARCH)


def _claim() -> Search | None:
    with serialized():
        if (search := Search.objects.due().order_by("wake_at", "pk").first()) is None:
            return None
        if search.lease:  # its last worker never gave it back
            search.deaths += 1
            if search.deaths >= MOST_DEATHS:
                end_search(search.pk, RunState.FAILED, Obstacle.KEEPS_DYING)
                return None
        search.lease, search.lease_until = uuid.uuid4().hex, _lease_end()
        search.save(update_fields=["lease", "lease_until", "deaths"])
    return search


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.RETENTION_LEASE_SECONDS)


def _attempt(search: Search, seconds: float) -> _Next | None:
    try:
        with pulse.watched(), open_store(time_limit=statement_time_limit()) as store:
            return _Slice(store, search).run(seconds)
    except Superseded:
        return None
    except Wait as wait:
        return _Next(RunState.WAITING, Obstacle(str(wait.cause)), wait.detail, wait.seconds)
    except StoreError as error:
        if not isinstance(error, StoreUnavailable) or search.retries >= MOST_RETRIES:
            return _Next(RunState.FAILED, Obstacle.STORE, str(error))
        pause = min(2**search.retries, _LONGEST_BACK_OFF_SECONDS)
        return _Next(RunState.WAITING, Obstacle.RETRY, str(error), pause)
    except Conflict as refusal:
        return _Next(RunState.FAILED, Obstacle.DIFFERENT_STORE, str(refusal))
    except KeyProblem as problem:
        return _Next(RunState.FAILED, Obstacle.KEY, str(problem))
    except (OperationalError, InterfaceError, InternalError):
        raise  # the console database is away; a chore will bring the search back
    except Exception as error:
        bug = frames_only(error)  # its message could quote the text
        logger.error("Search %s met an unexpected %s", search.pk, type(error).__name__, exc_info=bug)
        return _Next(RunState.FAILED, Obstacle.BUG, type(error).__name__)


def _conclude(search: Search, following: _Next) -> None:
    state, cause, detail, seconds = following
    if state not in (RunState.RUNNING, RunState.WAITING):
        end_search(search.pk, state, cause, detail)
        return
    Search.objects.filter(pk=search.pk).update(
        state=state,
        cause=cause or "",
        cause_detail=detail,
        wake_at=timezone.now() + timedelta(seconds=seconds),
        nudged_at=None,
        retries=F("retries") + int(cause == Obstacle.RETRY),
    )


class _Slice:
    def __init__(self, store: JobStore, search: Search) -> None:
        self.store, self.search, self.table = store, search, Table(search.table)
        chosen = Filter.from_json(search.filter)
        self.filter, self.causes = chosen.without_causes(), frozenset(chosen.causes)
        self.columns = self.table.text_columns
        self.bits = [1 << TEXT_COLUMNS.index(name) for name in self.columns]
        self.needle = Needle(unseal(search.sealed_text or b""))

    def run(self, seconds: float) -> _Next:
        search = self.search
        check_pin(identity := self.store.identity())
        if not is_for_this_store(search):
            return _Next(RunState.FAILED, Obstacle.DIFFERENT_STORE)
        # Committed, because a read that passes locks may miss rows.
        judge = Judge(self.store, self.columns, self._matching_columns, committed=True)
        ends_at, page = monotonic() + seconds, None

        def has_time() -> bool:
            return page is None or (monotonic() < ends_at and not pulse.stopping())

        for _step in paced_reads(self.store, has_time):
            if not search.position:
                self._note(store=asdict(identity), cutoff=self._the_present(), rows_expected=self._estimate())
            selection = Selection(self.table, self.filter, search.cutoff or None)
            after = Position(*search.position) if search.position else None
            self._add(page := judge.page(selection, after=after, limit=PAGE))
            if page.is_last:
                if search.rows_unsearched:
                    return _Next(RunState.INCOMPLETE, Obstacle.TOO_LARGE)
                return _Next(RunState.SUCCEEDED)
        return _Next(RunState.RUNNING)

    def _matching_columns(self, row: Row, *texts: str | None) -> int:
        found = 0
        for bit, text in zip(self.bits, texts, strict=True):
            if text and self.needle.is_in(text):
                found |= bit
        if found and self.causes and cause_of(row, texts[self.columns.index(ERROR)]).id not in self.causes:
            return 0
        return found

    def _the_present(self) -> Stamp:
        """Past every row that is there now, even one that a fast clock has dated ahead. Empty for no end."""
        newest = self.store.scan(Selection(self.table), limit=1, newest_first=True)
        with suppress(OverflowError):  # .NET's DateTime.MaxValue
            return to_stamp(max([self.store.now(), *(from_stamp(row.at) + _TICK for row in newest)]))
        return ""

    def _estimate(self) -> int | None:
        """On a connection of its own, since a count that runs out of time may cost its session."""
        with suppress(StoreUnavailable), open_store(time_limit=_COUNT_SECONDS) as store:
            if self.filter == Filter():
                return store.table_size(self.table).rows
            return store.count(Selection(self.table, self.filter))
        return None

    @transaction.atomic
    def _add(self, page: Verdicts[int]) -> None:
        search = self.search
        found = [(row, bits) for row, bits in zip(page.rows, page.verdicts, strict=True) if bits]
        kept = found[: MOST_KEPT - search.rows_kept]
        self._note(
            state=RunState.RUNNING,
            cause="",
            cause_detail="",
            retries=0,
            deaths=0,
            position=list(page.position or ()),
            rows_read=search.rows_read + len(page.rows) - len(page.unread),
            row_count=search.row_count + len(found),
            rows_kept=search.rows_kept + len(kept),
            rows_unsearched=search.rows_unsearched + len(page.unread),
            unsearched_sample=[*search.unsearched_sample, *sorted(page.unread)][:_UNSEARCHED_NAMED],
        )
        if kept:
            values = ((search.pk, r.key, r.at, r.queue, r.type, r.reason, bits) for r, bits in kept)
            insert_many(Match, _MATCH_COLUMNS, values)

    def _note(self, **values: Any) -> None:
        pulse.beat()
        ours = Search.objects.active().filter(pk=self.search.pk, lease=self.search.lease)
        if not ours.update(lease_until=_lease_end(), **values):
            raise Superseded
        vars(self.search).update(values)
