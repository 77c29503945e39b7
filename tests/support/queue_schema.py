"""The queue's tables, for `Queue.create`. Written apart from the product's description of them."""

import os
import re
from pathlib import Path

NAMES = {"archive": "JobsArchive", "dlq": "JobsDLQ", "metrics": "MetricBuckets", "hot": "JobsHot"}

_JOB = (
    "Id varchar(50), Queue varchar(255), Type varchar(255), Payload text?, Tags varchar(1000)?,"
    " AttemptCount int, WorkerId varchar(100)?, CreatedBy varchar(100)?, LastModifiedBy varchar(100)?,"
    " CreatedAtUtc time"
)
_TABLES = {
    "JobsArchive": (f"{_JOB}, StartedAtUtc time?, FinishedAtUtc time, DurationMs float?", "Id"),
    "JobsDLQ": (f"{_JOB}, FailureReason int, ErrorDetails text?, FailedAtUtc time", "Id"),
    "JobsHot": (
        f"{_JOB}, IdempotencyKey varchar(255)?, Priority int, Status int, HeartbeatUtc time?,"
        " ScheduledAtUtc time?, StartedAtUtc time?, LastUpdatedUtc time",
        "Id",
    ),
    "MetricBuckets": (
        "BucketStartUtc second, Queue varchar(255), Outcome tinyint, FailureReason int,"
        " CompletedCount bigint, DurationCount bigint, TotalDurationMs float, MaxDurationMs float?,"
        " LastUpdatedUtc time",
        "BucketStartUtc, Queue, Outcome, FailureReason",
    ),
    "StatsSummary": (
        "Queue varchar(255), SucceededTotal bigint, FailedTotal bigint, RetriedTotal bigint,"
        " LastActivityUtc time?",
        "Queue",
    ),
    "SchemaMigrations": ("Version int, Name text, Description text?, AppliedAtUtc time", "Version"),
}
# SQL Server ends every index with the table's key by itself.
_INDEXES = {
    "JobsArchive_Date": "FinishedAtUtc DESC, Id",
    "JobsArchive_Queue": "Queue, FinishedAtUtc DESC, Id",
    "JobsDLQ_Date": "FailedAtUtc DESC, Id",
    "JobsDLQ_Queue": "Queue, FailedAtUtc DESC, Id",
    "JobsDLQ_Reason": "FailureReason, FailedAtUtc DESC, Id",
    "JobsDLQ_Type": "Type, FailedAtUtc DESC, Id",
    "MetricBuckets_Recent": "BucketStartUtc DESC, Queue, Outcome, FailureReason",
}
_TYPES = {
    "sqlite": {"time": "text", "second": "text"},
    "postgres": {"time": "timestamp", "second": "timestamp(0)", "tinyint": "smallint"},
    "tsql": {"time": "datetime2(7)", "second": "datetime2(0)", "text": "nvarchar(max)"},
}

COLUMNS = {table: dict(part.split() for part in text.split(",")) for table, (text, _) in _TABLES.items()}


def _quoted(columns):
    return re.sub(r"\b(?!DESC)(\w+)", r'"\1"', columns)


def statements(dialect, schema, now):
    if dialect == "tsql" and (script := os.environ.get("RETENTION_TEST_MSSQL_SCHEMA_SCRIPT")):
        text = Path(script).read_text(encoding="utf-8-sig").replace("{SCHEMA}", schema)
        yield from filter(str.strip, re.split(r"(?m)^GO\s*$", text))
        return
    prefix = "" if dialect == "sqlite" else f'"{schema}".'
    if prefix:
        yield f'CREATE SCHEMA "{schema}"'
    for table, (_, key) in _TABLES.items():
        columns = ", ".join(
            f'"{name}" {_TYPES[dialect].get(kind.rstrip("?"), kind.rstrip("?"))}'
            f" {'' if '?' in kind else 'NOT '}NULL"
            for name, kind in COLUMNS[table].items()
        )
        yield f'CREATE TABLE {prefix}"{table}" ({columns}, PRIMARY KEY ({_quoted(key)}))'
    for name, columns in _INDEXES.items():
        yield f'CREATE INDEX "IX_{schema}_{name}" ON {prefix}"{name.partition("_")[0]}" ({_quoted(columns)})'
    for version in (1, 2, 3):
        yield f"""INSERT INTO {prefix}"SchemaMigrations" VALUES ({version}, 'Test', NULL, '{now}')"""
