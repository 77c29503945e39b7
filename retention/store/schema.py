"""The rest of the queue's schema: the tables that we never clean, and the indexes that we lean on."""

from typing import NamedTuple

from retention.store.sql.session import Session
from retention.store.tables import JOB_COLUMNS, Column, Kind, Table

# The newest version of the queue's schema that this description matches.
KNOWN_VERSION = 3


class Shape(NamedTuple):
    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]

    def create(self, link: Session) -> str:
        columns = [
            f'"{c.name}" {link.column_type(c)} {"NULL" if c.nullable else "NOT NULL"}' for c in self.columns
        ]
        key = ", ".join(f'"{name}"' for name in self.key)
        return f"CREATE TABLE {link.table(self.name)} ({', '.join(columns)}, PRIMARY KEY ({key}))"


HOT = Shape(
    "JobsHot",
    (
        *JOB_COLUMNS,
        Column("IdempotencyKey", Kind.VARCHAR, 255, nullable=True),
        Column("Priority", Kind.INT),
        Column("Status", Kind.INT),
        Column("HeartbeatUtc", Kind.TIME, 7, nullable=True),
        Column("ScheduledAtUtc", Kind.TIME, 7, nullable=True),
        Column("StartedAtUtc", Kind.TIME, 7, nullable=True),
        Column("LastUpdatedUtc", Kind.TIME, 7),
    ),
    ("Id",),
)
COUNTERS = Shape(
    "StatsSummary",
    (
        Column("Queue", Kind.VARCHAR, 255),
        Column("SucceededTotal", Kind.BIGINT),
        Column("FailedTotal", Kind.BIGINT),
        Column("RetriedTotal", Kind.BIGINT),
        Column("LastActivityUtc", Kind.TIME, 7, nullable=True),
    ),
    ("Queue",),
)
MIGRATIONS = Shape(
    "SchemaMigrations",
    (
        Column("Version", Kind.INT),
        Column("Name", Kind.NVARCHAR, 200),
        Column("Description", Kind.NVARCHAR, 1000, nullable=True),
        Column("AppliedAtUtc", Kind.TIME, 7),
    ),
    ("Version",),
)
ARCHIVE, DLQ, METRICS = (Shape(t.spec.name, t.spec.columns, t.spec.key) for t in Table)
SHAPES = (ARCHIVE, DLQ, METRICS, HOT, COUNTERS, MIGRATIONS)


class Index(NamedTuple):
    table: Shape
    suffix: str
    columns: tuple[str, ...]  # the last is a time, and descends
    included: tuple[str, ...] = ()

    def create(self, link: Session) -> str:
        key = [f'"{name}"' for name in self.columns]
        key[-1] += " DESC"
        included = [f'"{name}"' for name in self.included]
        if not link.indexes_end_with_key:
            key += [f'"{name}"' for name in self.table.key if name not in self.columns]
        if included and not link.indexes_include:
            key, included = key + included, []
        name, table = f"IX_{link.schema}_{self.table.name}_{self.suffix}", link.table(self.table.name)
        include = f" INCLUDE ({', '.join(included)})" if included else ""
        return f'CREATE INDEX "{name}" ON {table} ({", ".join(key)}){include};'


INDEXES = (
    Index(ARCHIVE, "Date", ("FinishedAtUtc",), ("Queue", "Type")),
    Index(ARCHIVE, "Queue", ("Queue", "FinishedAtUtc")),
    Index(DLQ, "Date", ("FailedAtUtc",), ("Queue", "Type", "FailureReason")),
    Index(DLQ, "Queue", ("Queue", "FailedAtUtc")),
    Index(DLQ, "Reason", ("FailureReason", "FailedAtUtc"), ("Queue", "Type")),
    Index(DLQ, "Type", ("Type", "FailedAtUtc"), ("Queue", "FailureReason")),
    Index(METRICS, "Recent", ("BucketStartUtc",)),
)


class Need(NamedTuple):
    action: str
    table: str
    columns: tuple[str, ...] = ()  # none is the whole table

    def __str__(self) -> str:
        return f"{self.action} {self.table}"


TO_READ = (
    *(Need("SELECT", shape.name) for shape in (ARCHIVE, DLQ, METRICS, COUNTERS, MIGRATIONS)),
    # Where a job is, and how late the queue runs. Never what an active job carries.
    Need("SELECT", HOT.name, ("Id", "Status", "ScheduledAtUtc", "CreatedAtUtc")),
)
TO_DELETE = (
    *(Need("DELETE", shape.name) for shape in (ARCHIVE, DLQ, METRICS)),
    Need("UPDATE", COUNTERS.name, ("SucceededTotal", "FailedTotal", "LastActivityUtc")),
)
TO_RESTORE = tuple(Need("INSERT", shape.name) for shape in (ARCHIVE, DLQ, COUNTERS))
# PostgreSQL lets only a login that may update some column ask whether a row is locked.
TO_SEE_LOCKS = (
    Need("UPDATE", ARCHIVE.name, ("AttemptCount",)),
    Need("UPDATE", DLQ.name, ("AttemptCount",)),
    Need("UPDATE", METRICS.name, ("LastUpdatedUtc",)),
)
