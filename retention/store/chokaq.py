"""All that we know of ChokaQ's tables. The SQL is built from these names, and spells none of its own.

A second queue's schema would be a module beside this one, with the same names in it.
"""

from retention.store.schema import Column, Index, Kind, Need, Shape, TableSpec

# The newest version of the queue's schema that this description matches.
KNOWN_VERSION = 3

# The columns that statements name, by what they mean to us.
ID, QUEUE, TYPE, CREATED_AT = "Id", "Queue", "Type", "CreatedAtUtc"
ERROR = "ErrorDetails"
SENSITIVE = ("Payload", "Tags", ERROR)
TEXT_COLUMNS = (*SENSITIVE, "CreatedBy")  # where a person's data can be
OUTCOME, REASON = "Outcome", "FailureReason"  # of a metric bucket
STATUS, SCHEDULED_AT = "Status", "ScheduledAtUtc"  # of an active job
TOTALS, LAST_ACTIVITY = ("SucceededTotal", "FailedTotal", "RetriedTotal"), "LastActivityUtc"  # the counters
VERSION, APPLIED_AT = "Version", "AppliedAtUtc"  # of a migration

PENDING, PROCESSING = 0, 2  # a Status
SUCCEEDED, FAILED = 0, 1  # an Outcome
NO_REASON = -1  # the FailureReason of a bucket of successes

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
# The queue lets an operator edit the first three. A DBA may move a job, and holds go by the other two.
_EDITABLE = ("Payload", "Tags", "LastModifiedBy", "Queue", "Type")

ARCHIVE = TableSpec(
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
)
DLQ = TableSpec(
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
)
METRICS = TableSpec(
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
)

# The tables that we never clean.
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
SHAPES = (ARCHIVE, DLQ, METRICS, HOT, COUNTERS, MIGRATIONS)

# The indexes that we lean on, and how the queue names them.
INDEX_NAME = "IX_{schema}_{table}_{suffix}"
INDEXES = (
    Index(ARCHIVE, "Date", ("FinishedAtUtc",), ("Queue", "Type")),
    Index(ARCHIVE, "Queue", ("Queue", "FinishedAtUtc")),
    Index(DLQ, "Date", ("FailedAtUtc",), ("Queue", "Type", "FailureReason")),
    Index(DLQ, "Queue", ("Queue", "FailedAtUtc")),
    Index(DLQ, "Reason", ("FailureReason", "FailedAtUtc"), ("Queue", "Type")),
    Index(DLQ, "Type", ("Type", "FailedAtUtc"), ("Queue", "FailureReason")),
    Index(METRICS, "Recent", ("BucketStartUtc",)),
)

# The least that the console's login needs.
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

FAILURE_REASONS = {
    0: "MaxRetriesExceeded",
    1: "Cancelled",
    2: "Zombie",
    3: "CircuitBreakerOpen",
    4: "Rejected",
    5: "Throttled",
    6: "FatalError",
    7: "Timeout",
    8: "Transient",
    9: "HeartbeatFailure",
    10: "RetryLifetimeExpired",
}
REASON_NUMBERS = {name: number for number, name in FAILURE_REASONS.items()}


def reason_name(number: int) -> str:
    """The queue adds reasons over time, so an unknown number still gets a name."""
    return FAILURE_REASONS.get(number, f"#{number}")
