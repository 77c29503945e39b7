"""Exports made without a run."""

from retention.exports import writing
from retention.exports.writing import write_batch
from retention.store.rows import Row, WholeRow
from retention.store.tables import Table


def dlq_row(key="job-1", **columns):
    values = {
        "Id": key,
        "Queue": "mail",
        "Type": "SendMail",
        "Payload": '{"to": "secret@example.com"}',
        "Tags": None,
        "AttemptCount": 3,
        "WorkerId": "",
        "CreatedBy": None,
        "LastModifiedBy": None,
        "CreatedAtUtc": "2025-01-31 23:59:58.0000001",
        "FailureReason": 7,
        "ErrorDetails": "Timed out\r\n   at Send()",
        "FailedAtUtc": "2025-01-31 23:59:59.1234567",
        **columns,
    }
    return WholeRow(Row(key, values["FailedAtUtc"], values["Queue"]), values)


def exported(*rows, run_id=1, keep_days=365):
    written = write_batch(run_id=run_id, table=Table.DLQ, rows=rows or [dlq_row()])
    return writing.register_file(run_id=run_id, table=Table.DLQ, written=written, keep_days=keep_days)
