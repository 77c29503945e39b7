"""What follows the end of a run: its manifest, its receipt and a checkpoint. Repeated until it succeeds."""

import logging

from retention.audit.checkpoints import write_checkpoint
from retention.audit.recording import serialized
from retention.core.failures import ExpectedFailure
from retention.exports.catalog import write_manifest
from retention.runs.lifecycle import has_batch_in_flight
from retention.runs.models import Run, RunKind
from retention.runs.signals import run_stopped
from retention.store.tables import Table

logger = logging.getLogger(__name__)


def wrap_up(run_id: int) -> None:
    run = Run.objects.filter(pk=run_id, needs_wrapping_up=True).first()
    if run is None or run.is_active or has_batch_in_flight(run):
        return
    try:
        write_manifest(run.pk)
        run_stopped.send(sender=Run, run=run)
        if run.kind == RunKind.PURGE or (run.table == Table.DLQ and run.perhaps_deleted):
            write_checkpoint()
    except ExpectedFailure as failure:
        logger.warning("Run %s will be wrapped up later: %s", run.pk, failure)
        return
    with serialized():
        Run.objects.filter(pk=run.pk, entry_id=run.entry_id).update(needs_wrapping_up=False)
