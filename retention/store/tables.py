"""The queue's history tables, described as data so that one runner serves them all."""

from dataclasses import dataclass
from enum import Enum

from django.db import models
from django.utils.translation import gettext_lazy as _

# The queue lets an operator edit the first three. A DBA may move a job, and holds go by the other two.
_EDITABLE = ("Payload", "Tags", "LastModifiedBy", "Queue", "Type")


class Table(models.TextChoices):
    """What can be cleaned. JobsHot has no member, so no code can name it as a target."""

    ARCHIVE = "archive", _("Archive")
    DLQ = "dlq", _("DLQ")
    METRICS = "metrics", _("Metrics")

    @property
    def spec(self) -> "TableSpec":
        return _SPECS[self]


class Kind(Enum):
    VARCHAR = "varchar"
    NVARCHAR = "nvarchar"
    TINYINT = "tinyint"
    INT = "int"
    BIGINT = "bigint"
    FLOAT = "float"
    TIME = "datetime2"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    size: int | None = None  # characters for text (None is unlimited), decimals for a time
    nullable: bool = False


@dataclass(frozen=True)
class TableSpec:
    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    age: str
    type: str | None = None
    reason: str | None = None
    counter: str | None = None  # the StatsSummary column that follows this table's rows
    editable: tuple[str, ...] = ()  # what can change without touching a time


JOB_COLUMNS = (
    Column("Id", Kind.VARCHAR, 50),
    Column("Queue", Kind.VARCHAR, 255),
    Column("Type", Kind.VARCHAR, 255),
    Column("Payload", Kind.NVARCHAR, nullable=True),
    Column("Tags", Kind.VARCHAR, 1000, nullable=True),
    Column("AttemptCount", Kind.INT),
    Column("WorkerId", Kind.VARCHAR, 100, nullable=True),
    Column("CreatedBy", Kind.VARCHAR, 100, nullable=True),
    Column("LastModifiedBy", Kind.VARCHAR, 100, nullable=True),
    Column("CreatedAtUtc", Kind.TIME, 7),
)

_SPECS = {
    Table.ARCHIVE: TableSpec(
        name="JobsArchive",
        columns=(
            *JOB_COLUMNS,
            Column("StartedAtUtc", Kind.TIME, 7, nullable=True),
            Column("FinishedAtUtc", Kind.TIME, 7),
            Column("DurationMs", Kind.FLOAT, nullable=True),
        ),
        key=("Id",),
        age="FinishedAtUtc",
        type="Type",
        counter="SucceededTotal",
        editable=_EDITABLE,
    ),
    Table.DLQ: TableSpec(
        name="JobsDLQ",
        columns=(
            *JOB_COLUMNS,
            Column("FailureReason", Kind.INT),
            Column("ErrorDetails", Kind.NVARCHAR, nullable=True),
            Column("FailedAtUtc", Kind.TIME, 7),
        ),
        key=("Id",),
        age="FailedAtUtc",
        type="Type",
        reason="FailureReason",
        counter="FailedTotal",
        editable=_EDITABLE,
    ),
    Table.METRICS: TableSpec(
        name="MetricBuckets",
        columns=(
            Column("BucketStartUtc", Kind.TIME, 0),
            Column("Queue", Kind.VARCHAR, 255),
            Column("Outcome", Kind.TINYINT),
            Column("FailureReason", Kind.INT),
            Column("CompletedCount", Kind.BIGINT),
            Column("DurationCount", Kind.BIGINT),
            Column("TotalDurationMs", Kind.FLOAT),
            Column("MaxDurationMs", Kind.FLOAT, nullable=True),
            Column("LastUpdatedUtc", Kind.TIME, 7),
        ),
        key=("BucketStartUtc", "Queue", "Outcome", "FailureReason"),
        age="BucketStartUtc",
    ),
}
