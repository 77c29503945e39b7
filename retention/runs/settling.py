"""Finding out what became of a batch whose worker never reported back. The change is never repeated."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from django.conf import settings

from retention.audit.recording import serialized
from retention.policies.pin import check_pin
from retention.runs import frozen, lifecycle
from retention.runs.audit_actions import SETTLE_RUN
from retention.runs.journal import close_batch, raise_epoch
from retention.runs.models import Batch, BatchState, Run, RunKind
from retention.store.interface import JobStore, TableWriter
from retention.store.rows import Position, Range
from retention.store.tables import Table
from retention.worker import pulse


@contextmanager
def table_taken(store: JobStore, table: Table) -> Iterator[tuple[TableWriter, int]]:
    """The table's lock and a new epoch, with every earlier intent settled."""
    identity = store.identity()
    check_pin(identity)
    with pulse.watched(), store.lock(table, lease_seconds=settings.RETENTION_LEASE_SECONDS) as writer:
        epoch = raise_epoch(table)
        # Only intents of earlier epochs: had we lost the lock since, a later one could still be in flight.
        for batch in Batch.objects.filter(state=BatchState.OPEN, run__table=table, epoch__lt=epoch):
            # A batch of another store cannot be judged here: it is not counted, and its file stays.
            in_doubt = batch.run.store != asdict(identity)
            _record(batch, done=not in_doubt and _was_done(store, table, batch), in_doubt=in_doubt)
        yield writer, epoch


def _was_done(store: JobStore, table: Table, batch: Batch) -> bool:
    if batch.run.kind == RunKind.RESTORE:
        present = store.lookup(table, [key for key, _ in batch.intent["sample"]])
        return any(key in present and present[key].at == at for key, at in batch.intent["sample"])
    if batch.first_seq is None or batch.last_seq is None:
        span = Range(Position(*batch.intent["first"]), Position(*batch.intent["last"]), batch.size)
        return store.ends_gone(table, span)
    listed = frozen.between(batch.run.rowset_id or 0, batch.first_seq, batch.last_seq)
    survey = store.survey(table, [row for _, row in listed])
    return survey.unchanged == 0 and survey.gone > 0


def _record(batch: Batch, *, done: bool, in_doubt: bool) -> None:
    with serialized():
        if not close_batch(batch, batch.run.kind, done=done, recovered=True, in_doubt=in_doubt):
            return
        run = Run.objects.get(pk=batch.run_id)
        lifecycle.record_totals(run, SETTLE_RUN)
        lifecycle.acknowledge_stop(run)
