"""One slice of a run: take the table, then batch after batch until something says stop."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from time import monotonic, sleep

from django.conf import settings
from django.utils import timezone

from retention.audit.recording import serialized
from retention.clocks import services as clocks
from retention.clocks.services import safe_now
from retention.installation.services import check_may_delete
from retention.policies.previews import unheld_by_queue
from retention.runs.engine.authority import check_not_stood_too_long, check_rows, mandate_for
from retention.runs.engine.delete import Deleter
from retention.runs.engine.journal import Journal
from retention.runs.engine.pacer import Pacer, check_turn, check_window
from retention.runs.engine.recover import table_taken
from retention.runs.engine.restore import Restorer
from retention.runs.errors import Exhausted, Halt, StartAgain, Superseded, Wait
from retention.runs.models import Pacing, Run, RunKind, Skip
from retention.store.connection import open_store
from retention.store.errors import (
    Mismatch,
    RowsLocked,
    RowsReferenced,
    StoreError,
    StoreTimeout,
    StoreUnavailable,
)
from retention.store.interface import JobStore
from retention.store.pin import check_pin, is_pinned
from retention.store.tables import Table
from retention.worker import pulse

# Attempts at one batch, each smaller and more careful than the last, before the run backs off.
_MOST_ATTEMPTS = 6
# A longer rest is taken without the table's lock and without tying up a worker.
_LONGEST_REST_IN_PLACE = 2
_LONGEST_UNJOURNALLED_REST = 0.05


def statement_time_limit() -> float:
    """A statement must give up before its worker is taken for dead."""
    return settings.RETENTION_LEASE_SECONDS * 0.75


def run_batches(run: Run, seconds: float) -> None:
    """Returns when the slice's time is up. Every other ending is an exception."""
    if run.stopping_as:
        # Its last batch is still open. Settling that lets the stop take effect, and backs off in an outage.
        with open_store(time_limit=statement_time_limit()) as store, table_taken(store, Table(run.table)):
            raise Superseded
    _check_approval_lasts(run)
    mandate = mandate_for(run)
    check_window(run, Pacing.current())
    check_turn(run)
    check_may_delete(exporting=mandate.exporting or run.kind == RunKind.RESTORE)
    pulse.beat()
    with open_store(time_limit=statement_time_limit()) as store:
        clocks.compare(store)
        if run.clock is None:
            _begin(store, run)
        with table_taken(store, Table(run.table)) as (writer, epoch):
            _follow_the_store(store, run)
            check_rows(run)
            journal = Journal(run.pk, run.lease, epoch)
            stepper = (Restorer if run.kind == RunKind.RESTORE else Deleter)(store, writer, journal)
            pacer = Pacer(store, run.batch_size)
            try:
                _loop(journal, stepper, pacer, monotonic() + seconds)
            except StoreTimeout:
                pacer.shrink()
                raise
            except Exhausted:
                _count_held(journal)
                raise
            finally:
                journal.flush()
                with serialized():
                    ours = Run.objects.filter(pk=run.pk, lease=run.lease)
                    ours.update(batch_size=pacer.size, cutoff=journal.mandate.cutoff)


def _check_approval_lasts(run: Run) -> None:
    try:
        check_not_stood_too_long(run, timezone.now())
    except Halt as halt:
        # Unless it is only our clock that says so.
        try:
            with open_store(time_limit=statement_time_limit()) as store:
                check_not_stood_too_long(run, safe_now(store))
        except StoreError:
            raise halt from None


def _begin(store: JobStore, run: Run) -> None:
    """Fix the run's clock and its store."""
    identity = store.identity()
    check_pin(identity)
    run.clock, run.started_at, run.store = safe_now(store), timezone.now(), run.store or asdict(identity)
    mandate = mandate_for(run)
    run.cutoff = mandate.cutoff
    if run.kind == RunKind.CLEANUP:
        estimate = _ask_quickly(lambda other: other.count(mandate.selection))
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


def _loop(journal: Journal, stepper: Deleter | Restorer, pacer: Pacer, deadline: float) -> None:
    failed_attempts, history_length = 0, journal.history_length
    while not pulse.stopping():
        pulse.beat()
        if history_length != journal.history_length:
            history_length = journal.history_length
            check_turn(journal.run)
        check_window(journal.run, journal.pacing)
        pacer.check_pressure(journal.pacing)
        began, handled = monotonic(), journal.run.handled
        try:
            batch = stepper.step(pacer.limit(journal.pacing), careful=failed_attempts > 0)
        except StartAgain:
            continue
        except RowsReferenced:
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
        if monotonic() >= deadline and not failed_attempts:
            return


def _rest(journal: Journal, seconds: float) -> None:
    if seconds > min(_LONGEST_REST_IN_PLACE, settings.RETENTION_LEASE_SECONDS / 4):
        raise Wait(None, seconds)
    if seconds > _LONGEST_UNJOURNALLED_REST:
        journal.flush()
    if seconds > 0:
        sleep(seconds)


def _count_held(journal: Journal) -> None:
    """A cleanup never reads the rows that a hold's filter keeps, so it counts them at its end."""
    mandate = journal.mandate
    if journal.run.kind != RunKind.CLEANUP or not mandate.coverage.filters or journal.run.max_rows:
        return
    held = _ask_quickly(lambda store: unheld_by_queue(store, mandate.reach)[1]) or 0
    with suppress(StartAgain), journal.checked():
        run = journal.run
        run.skips[Skip.HELD.value] = max(run.skipped[Skip.HELD], held)
        run.save(update_fields=["skips"])


def _ask_quickly(count: Callable[[JobStore], int]) -> int | None:
    """On a connection of its own, since a count that runs out of time may cost its session."""
    try:
        with open_store(time_limit=min(5, statement_time_limit() / 4)) as store:
            return count(store)
    except StoreUnavailable:
        return None
