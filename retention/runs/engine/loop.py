"""One slice of a run: take the table, then prepare and commit batch after batch until something says stop."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import asdict
from functools import partial
from time import monotonic, sleep
from typing import TypeAlias

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from retention.audit.recording import serialized
from retention.clocks import services as clocks
from retention.clocks.services import safe_now
from retention.policies.previews import unheld_by_queue
from retention.runs.engine.ahead import Ahead, OpenStore, timed
from retention.runs.engine.authority import check_rows, mandate_for
from retention.runs.engine.commit import commit
from retention.runs.engine.erase import ErasurePreparer
from retention.runs.engine.journal import Journal
from retention.runs.engine.pacer import Pacer, check_start_time, check_turn, check_window
from retention.runs.engine.prepare import Preparer
from retention.runs.engine.recover import table_taken
from retention.runs.engine.restore import RestorePreparer
from retention.runs.errors import Cause, Exhausted, StartAgain, Superseded, Wait
from retention.runs.models import Run, RunKind, Skip
from retention.runs.terms import ApprovedRows
from retention.store.errors import Mismatch, RowsLocked, RowsReferenced, StoreTimeout
from retention.store.interface import JobStore, TableWriter
from retention.store.pin import check_pin, is_pinned
from retention.store.tables import Table
from retention.worker import pulse

# Attempts at one batch, each smaller and more careful than the last, before the run backs off.
_MOST_ATTEMPTS = 6
# A longer rest is taken without the table's lock and without tying up a worker.
_LONGEST_REST_IN_PLACE = 2
_LONGEST_UNJOURNALLED_REST = 0.05
_CLOCK_WAIT_SECONDS = 5


# Counts on another connection, or gives None if that takes too long.
AskQuickly: TypeAlias = Callable[[Callable[[JobStore], int]], int | None]


def run_slice(
    store: JobStore, run: Run, seconds: float, ask_quickly: AskQuickly, open_store: OpenStore
) -> None:
    """Returns when the slice's time is up. Every other ending is an exception."""
    clocks_agree = clocks.compare(store)
    if run.kind == RunKind.PURGE:
        check_start_time(run, safe_now(store))
    if run.clock is None:
        if not clocks_agree:
            _wait_if_rows_look_too_young(store, run)
        _begin(store, run, ask_quickly)
    with table_taken(store, Table(run.table)) as (writer, epoch):
        _follow_the_store(store, run)
        check_rows(run)
        journal, pacer = Journal(run.pk, run.lease, epoch), Pacer(store, run.batch_size)
        preparer = _preparer_for(store, writer, journal)
        try:
            with Ahead(preparer, store, open_store) as ahead:
                _loop(journal, writer, preparer, ahead, pacer, monotonic() + seconds)
        except StoreTimeout:
            pacer.shrink()
            raise
        except Exhausted:
            _count_held(journal, ask_quickly)
            raise
        finally:
            journal.flush()
            with serialized():
                ours = Run.objects.filter(pk=run.pk, lease=run.lease)
                ours.update(batch_size=pacer.size, cutoff=journal.mandate.cutoff)


def _preparer_for(store: JobStore, writer: TableWriter, journal: Journal) -> Preparer | RestorePreparer:
    if journal.run.kind == RunKind.RESTORE:
        return RestorePreparer(store, journal)
    return (ErasurePreparer if journal.run.kind == RunKind.ERASURE else Preparer)(store, writer, journal)


def _wait_if_rows_look_too_young(store: JobStore, run: Run) -> None:
    """A run's clock is fixed at its start, so one that is behind would spend an approval on nothing."""
    if run.kind == RunKind.PURGE and run.request:
        as_if_begun = copy(run)
        as_if_begun.clock = safe_now(store)
        cutoff, newest = mandate_for(as_if_begun).reach.cutoff, ApprovedRows.read(run.request.findings).newest
        if cutoff and newest >= cutoff:
            raise Wait(
                Cause.STOPPED, _CLOCK_WAIT_SECONDS, _("The console's clock and the job store's disagree")
            )


def _begin(store: JobStore, run: Run, ask_quickly: AskQuickly) -> None:
    """Fix the run's clock and its store."""
    identity = store.identity()
    check_pin(identity)
    run.clock, run.started_at, run.store = safe_now(store), timezone.now(), run.store or asdict(identity)
    mandate = mandate_for(run)
    run.cutoff = mandate.cutoff
    if run.kind == RunKind.CLEANUP:
        estimate = ask_quickly(lambda other: other.count(mandate.unheld))
        run.expected = min((rows for rows in (estimate, run.max_rows) if rows is not None), default=None)
    fields = {name: getattr(run, name) for name in ("clock", "started_at", "store", "cutoff", "expected")}
    with serialized():
        if not Run.objects.filter(pk=run.pk, lease=run.lease).update(**fields):
            raise Superseded


def _follow_the_store(store: JobStore, run: Run) -> None:
    """After a move, and once its batches at the old address are settled."""
    if run.store != (identity := asdict(store.identity())) and is_pinned(run.store):
        with serialized():
            Run.objects.filter(pk=run.pk).update(store=identity)


def _loop(
    journal: Journal,
    writer: TableWriter,
    preparer: Preparer | RestorePreparer,
    ahead: Ahead,
    pacer: Pacer,
    deadline: float,
) -> None:
    failed_attempts, history_length = 0, journal.history_length
    while not pulse.stopping():
        pulse.beat()
        if history_length != journal.history_length:
            history_length = journal.history_length
            check_turn(journal.run)
        check_window(journal.run, journal.pacing)
        pacer.check_pressure(journal.pacing)
        began, handled, limit = monotonic(), journal.run.handled, pacer.limit(journal.pacing)
        # A long rest ends the slice, and what was prepared would be dropped.
        goes_on = began < deadline and not pacer.may_rest_over(_longest_rest_in_place(), journal.pacing)
        looks_ahead = goes_on and not failed_attempts
        batch = None
        try:
            if prepared := ahead.take(limit) or preparer.prepare(limit, careful=failed_attempts > 0):
                perform = partial(ahead.during, prepared, limit) if looks_ahead else timed
                batch = commit(journal, writer, prepared, perform)
        except StartAgain:
            continue
        except RowsReferenced:
            assert isinstance(preparer, Preparer)  # only a delete meets this
            preparer.is_referred_to = True
            # Down to the one row, where the login cannot ask which it is.
            pacer.shrink()
            continue
        except (Mismatch, RowsLocked) as error:
            failed_attempts += 1
            if isinstance(error, RowsLocked) or failed_attempts > 1:
                pacer.shrink()
            if failed_attempts == _MOST_ATTEMPTS:
                raise
            continue
        if journal.run.handled != handled:
            failed_attempts = 0
        if batch:
            in_all = monotonic() - began
            _rest(
                journal,
                pacer.after_batch(journal.pacing, rows=batch.size, writing=batch.seconds or 0, in_all=in_all),
            )
        if monotonic() >= deadline and not failed_attempts and not ahead.is_ready:
            return


def _longest_rest_in_place() -> float:
    return min(_LONGEST_REST_IN_PLACE, settings.RETENTION_LEASE_SECONDS / 4)


def _rest(journal: Journal, seconds: float) -> None:
    if seconds > _longest_rest_in_place():
        raise Wait(None, seconds)
    if seconds > _LONGEST_UNJOURNALLED_REST:
        journal.flush()
    if seconds > 0:
        sleep(seconds)


def _count_held(journal: Journal, ask_quickly: AskQuickly) -> None:
    """A cleanup never reads the rows that a hold's filter keeps, so it counts them at its end."""
    mandate = journal.mandate
    if journal.run.kind != RunKind.CLEANUP or not mandate.coverage.filters or journal.run.max_rows:
        return
    held = ask_quickly(lambda store: unheld_by_queue(store, mandate.reach, now=journal.run.clock)[1]) or 0
    with suppress(StartAgain), journal.checked():
        run = journal.run
        run.skips[Skip.HELD.value] = max(run.skipped[Skip.HELD], held)
        run.save(update_fields=["skips"])
