"""Finding out what became of a batch whose worker never reported back. The change is never repeated.

A batch counts as done, or as rolled back, only if every one of its rows says so. Otherwise it is in doubt.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from django.conf import settings

from retention.audit.actions import SETTLE_RUN
from retention.audit.recording import serialized
from retention.holds.coverage import Coverage
from retention.holds.models import Hold
from retention.runs import frozen, transitions
from retention.runs.engine import restore
from retention.runs.engine.journal import close_batch, raise_epoch
from retention.runs.models import Batch, BatchState, Run, RunKind, Skip
from retention.runs.terms import CleanupTerms, Intent
from retention.store.filters import Selection
from retention.store.interface import JobStore, TableWriter
from retention.store.pin import check_pin, is_pinned
from retention.store.rows import Position, Range, Survey, from_stamp
from retention.store.tables import Table
from retention.worker import pulse


@dataclass(frozen=True)
class Verdict:
    state: BatchState
    in_doubt: int = 0
    doubtful_seqs: tuple[int, ...] = ()  # those rows, where the batch lists them
    restored_seqs: tuple[int, ...] = ()  # of a restore in doubt: the rows that are back at their version


_DONE, _ROLLED_BACK = Verdict(BatchState.DONE), Verdict(BatchState.ABANDONED)


@contextmanager
def table_taken(store: JobStore, table: Table) -> Iterator[tuple[TableWriter, int]]:
    """The table's lock and a new epoch, with every earlier intent settled."""
    identity = store.identity()
    check_pin(identity)
    with pulse.watched(), store.lock(table, lease_seconds=settings.RETENTION_LEASE_SECONDS) as writer:
        epoch = raise_epoch(table)
        # Only intents of earlier epochs: had we lost the lock since, a later one could still be in flight.
        for batch in Batch.objects.filter(state=BatchState.OPEN, run__table=table, epoch__lt=epoch):
            _record(batch, _judge(store, batch, same_address=batch.run.store == asdict(identity)))
        yield writer, epoch


def _judge(store: JobStore, batch: Batch, *, same_address: bool) -> Verdict:
    """A store that has moved still shows which rows are there, but not why the others are not."""
    if batch.run.kind == RunKind.RESTORE:
        return _judge_restore(store, batch)
    if batch.first_seq is None or batch.last_seq is None:
        return _judge_range(store, batch, same_address=same_address)
    listed = frozen.between(batch.run.rowset_id or 0, batch.first_seq, batch.last_seq)
    survey = _survey(store, batch, listed)
    if same_address and all(row.key in survey.gone for _, row in listed):
        return _DONE
    doubtful = tuple(seq for seq, row in listed if row.key not in survey.unchanged)
    return Verdict(BatchState.IN_DOUBT, len(doubtful), doubtful) if doubtful else _ROLLED_BACK


def _judge_range(store: JobStore, batch: Batch, *, same_address: bool) -> Verdict:
    if not is_pinned(batch.run.store):
        return Verdict(BatchState.IN_DOUBT, batch.size)
    intent = Intent.read(batch.intent)
    span = Range(Position(*intent.first), Position(*intent.last), batch.size)
    survey = store.survey_range(_selection_of(batch.run, intent), span)
    if same_address and not survey.rows and not survey.ends_present:
        return _DONE
    # Rows can enter a range, so a full count does not make up for an end that is gone.
    doubtful = min(batch.size, max(batch.size - survey.rows, 2 - survey.ends_present))
    return Verdict(BatchState.IN_DOUBT, doubtful) if doubtful else _ROLLED_BACK


def _judge_restore(store: JobStore, batch: Batch) -> Verdict:
    """None of its Ids was in a job table before. Those that are in none now are tried again."""
    listed = restore.rows_of(batch)
    survey = _survey(store, batch, listed)
    back = tuple(seq for seq, row in listed if row.key in survey.unchanged)
    doubtful = tuple(
        seq for seq, row in listed if row.key not in survey.unchanged and row.key not in survey.gone
    )
    if len(back) == len(listed):
        return _DONE
    return Verdict(BatchState.IN_DOUBT, len(doubtful), doubtful, back) if back or doubtful else _ROLLED_BACK


def _survey(store: JobStore, batch: Batch, listed: frozen.Numbered) -> Survey:
    if not is_pinned(batch.run.store):  # another store says nothing of these rows
        return Survey(unchanged=set(), gone=set())
    return store.survey(Table(batch.run.table), [row for _, row in listed])


def _selection_of(run: Run, intent: Intent) -> Selection:
    """The predicate that the delete had, whatever the rules are now."""
    terms = CleanupTerms.read(run.terms)
    read_at = from_stamp(intent.holds_at) if intent.holds_at else run.created_at  # none was rolling then
    held = Coverage.by(Hold.objects.filter(pk__in=intent.holds), read_at).filters
    excluding = terms.left_out_of_ranges + intent.excluding + held
    return Selection(Table(run.table), terms.conditions.as_filter(), intent.cutoff, excluding)


def _record(batch: Batch, verdict: Verdict) -> None:
    with serialized():
        if not close_batch(batch, batch.run.kind, verdict.state, recovered=True, in_doubt=verdict.in_doubt):
            return
        run = Run.objects.get(pk=batch.run_id)
        if verdict.state == BatchState.IN_DOUBT:
            _count_doubt(run, batch, verdict)
        transitions.record_totals(run, SETTLE_RUN)
        if verdict.in_doubt:
            transitions.tell_of_doubt(run, verdict.in_doubt)
        transitions.acknowledge_stop(run)


def _count_doubt(run: Run, batch: Batch, verdict: Verdict) -> None:
    """Set the doubtful rows aside, and leave the others for the run to meet again."""
    run.deaths = 0
    if run.kind == RunKind.RESTORE:
        run.restored += len(verdict.restored_seqs)
        frozen.count_skipped(run, Skip.IN_DOUBT, verdict.in_doubt)
        restore.pass_over_later(run, verdict.doubtful_seqs + verdict.restored_seqs)
        seqs = {"back": list(verdict.restored_seqs), "doubtful": list(verdict.doubtful_seqs)}
        Batch.objects.filter(pk=batch.pk).update(intent=batch.intent | seqs)
    elif batch.first_seq is None or batch.last_seq is None:
        frozen.count_skipped(run, Skip.IN_DOUBT, verdict.in_doubt)
    else:
        frozen.mark_skipped(run, dict.fromkeys(verdict.doubtful_seqs, Skip.IN_DOUBT))
        frozen.postpone(run, batch.first_seq, batch.last_seq)
        run.done_seq = batch.last_seq
