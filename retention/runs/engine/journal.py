"""The console's half of the batch protocol: no change to the job store without a checked, durable intent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic
from typing import Any

from django.conf import settings
from django.utils import timezone

from retention.audit.recording import serialized
from retention.exports.writing import discard_file
from retention.runs import frozen
from retention.runs.engine.authority import Mandate, check_allowance, mandate_for
from retention.runs.engine.one_row import read_value, update_row
from retention.runs.errors import StartAgain, Superseded
from retention.runs.models import Batch, BatchState, Pacing, Run, RunKind, Skip, TableEpoch
from retention.runs.terms import Intent, left_to_others
from retention.runs.transitions import keep_running
from retention.store.errors import LockLost, Mismatch, RowsLocked, RowsReferenced, StoreReadOnly
from retention.store.rows import to_stamp

# After these the job store is known to be unchanged. After any other failure only recovery can tell.
_ROLLED_BACK = (Mismatch, RowsLocked, RowsReferenced, LockLost, StoreReadOnly)


def raise_epoch(table: str) -> int:
    """Call it while holding the table's lock in the job store."""
    with serialized():
        row = TableEpoch.objects.get_or_create(table=table)[0]
        row.epoch += 1
        row.save()
    return row.epoch


def close_batch(
    batch: Batch, kind: str, state: BatchState, *, recovered: bool = False, in_doubt: int = 0
) -> bool:
    """Journal the outcome, the totals and the cursor together. False if someone else already has."""
    outcome = {
        "state": state,
        "recovered": recovered,
        "in_doubt": in_doubt,
        "seconds": batch.seconds,
        "closed_at": timezone.now(),
    }
    closed = update_row(Batch, where={"id": batch.pk, "state": BatchState.OPEN}, values=outcome)
    if closed and state == BatchState.DONE:
        progress = {**_cursor(batch), "retries": 0, "deaths": 0}
        if _held(batch):
            run = Run.objects.only("skips").get(pk=batch.run_id)
            frozen.count_skipped(run, Skip.HELD, _held(batch))
            progress["skips"] = run.skips
        # Adding to an unknown size leaves it unknown.
        totals = {**_totals(batch, kind), "byte_count": batch.byte_count}
        update_row(Run, where={"id": batch.run_id}, values=progress, add=totals)
    elif closed and state == BatchState.ABANDONED and batch.file:
        discard_file(batch.file)
    return closed


def _totals(batch: Batch, kind: str) -> dict[str, int]:
    if kind == RunKind.RESTORE:
        return {"restored": batch.size, "already_present": Intent.read(batch.intent).already_present}
    return {"deleted": batch.size}


def _held(batch: Batch) -> int:
    return len(batch.intent.get("held_ids", ()))


def _cursor(batch: Batch) -> dict[str, Any]:
    return {"position": batch.position} if batch.last_seq is None else {"done_seq": batch.last_seq}


class Journal:
    """One worker's view of one run, for as long as it holds the table's lock."""

    run: Run
    mandate: Mandate
    pacing: Pacing
    history_length: int

    def __init__(self, run_id: int, lease: str, epoch: int) -> None:
        self._run_id, self._lease, self._epoch = run_id, lease, epoch
        # A finished batch is journalled in the next one's transaction, which saves a synced commit a batch.
        self._finished: Batch | None = None
        self._renewed_at = 0.0
        with serialized() as head:
            self._read_rules(head.length)

    @contextmanager
    def checked(self) -> Iterator[None]:
        """A transaction in which this worker still has the table, and the rules are those that it read."""
        with serialized() as head:
            if self._finished:
                close_batch(self._finished, self.run.kind, BatchState.DONE)
            self._check_epoch()
            # Every change to the console adds to the audit history, so one number tells if any was made.
            if head.length != self.history_length:
                earlier = self.mandate
                self._read_rules(head.length)
                if self.mandate != earlier:
                    raise StartAgain
            self._renew_lease()
            yield
        self._finished = None

    def open_batch(self, *, size: int, intent: Intent | None = None, **fields: Any) -> Batch:
        """Inside `checked`."""
        if self.mandate.allowance is not None:
            check_allowance(self.mandate.allowance, size)
        intent = replace(
            intent or Intent(),
            cutoff=self.mandate.reach.cutoff,
            holds=list(self.mandate.coverage.hold_ids),
            holds_at=to_stamp(self.run.clock) if self.run.clock else None,
            **left_to_others(self.mandate.unforeseen),
        )
        return Batch.objects.create(
            run_id=self._run_id,
            epoch=self._epoch,
            entry_id=self.history_length,
            size=size,
            intent=intent.as_json(),
            **fields,
        )

    def carry_out(self, batch: Batch, write: Callable[[], float]) -> Batch:
        """Make the journalled change, which tells its seconds. It is never repeated, whatever happens."""
        try:
            batch.seconds = write()
        except _ROLLED_BACK:
            with serialized():
                close_batch(batch, self.run.kind, BatchState.ABANDONED)
            raise
        self._finished = batch
        for name, rows in _totals(batch, self.run.kind).items():
            setattr(self.run, name, getattr(self.run, name) + rows)
        for name, value in _cursor(batch).items():
            setattr(self.run, name, value)
        frozen.count_skipped(self.run, Skip.HELD, _held(batch))
        return batch

    def flush(self) -> None:
        if self._finished:
            with serialized():
                close_batch(self._finished, self.run.kind, BatchState.DONE)
            self._finished = None

    def _check_epoch(self) -> None:
        if read_value(TableEpoch, "epoch", where={"table": self.run.table}) != self._epoch:
            raise Superseded

    def _read_rules(self, history_length: int) -> None:
        run = Run.objects.select_related("rowset").get(pk=self._run_id)
        if run.lease != self._lease or run.stopping_as:
            raise Superseded
        self.run, self.mandate, self.pacing = run, mandate_for(run), Pacing.current()
        self.history_length = history_length

    def _renew_lease(self) -> None:
        if monotonic() - self._renewed_at < min(1, settings.RETENTION_LEASE_SECONDS / 10):
            return
        if not keep_running(self._run_id, self._lease):
            raise Superseded
        self._renewed_at = monotonic()
