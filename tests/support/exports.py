"""Exports made without a run."""

from datetime import timedelta

from retention.exports import writing
from retention.exports.writing import write_batch
from retention.store.rows import Row, WholeRow
from retention.store.tables import Table
from tests.support.factories import ExportedRowFactory


def dlq_row(key="job-1", **columns):
    values = ExportedRowFactory(**{"Id": key, **columns})
    return WholeRow(Row(key, values["FailedAtUtc"], values["Queue"]), values)


def exported(*rows, run_id=1, keep_days=365):
    written = write_batch(run_id=run_id, table=Table.DLQ, rows=rows or [dlq_row()])
    return writing.register_file(
        run_id=run_id, table=Table.DLQ, written=written, life=writing.Life(timedelta(days=keep_days))
    )
