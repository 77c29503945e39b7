"""The tests' data: the queue's rows as dictionaries, and the console's models.

A model's factory skips the services, so nothing is checked or audited. work.py goes through them.
"""

import uuid
from datetime import timedelta

from django.utils import timezone
from factory import DictFactory, LazyAttribute, LazyFunction, SelfAttribute, Sequence, post_generation
from factory.django import DjangoModelFactory, Password

from tests.support.installation import PASSWORD


def new_id():
    return str(uuid.uuid4())


def whole_second(stamp):
    return f"{stamp[:19]}.0000000"


class RowFactory(DictFactory):
    class Params:
        at = "2025-01-31 23:59:59.1234567"  # every time that the row has
        type = "SendMail"
        reason = 0

    Queue = "mail"


class JobRowFactory(RowFactory):
    Id = LazyFunction(new_id)
    Type = SelfAttribute("type")
    Payload = '{"to": "someone@example.com"}'
    AttemptCount = 1
    CreatedAtUtc = SelfAttribute("at")
    Tags = WorkerId = CreatedBy = LastModifiedBy = None


class ArchiveRowFactory(JobRowFactory):
    StartedAtUtc = FinishedAtUtc = SelfAttribute("at")
    DurationMs = 12.5


class DlqRowFactory(JobRowFactory):
    FailureReason = SelfAttribute("reason")
    ErrorDetails = "System.TimeoutException: no answer"
    FailedAtUtc = SelfAttribute("at")


class ExportedRowFactory(DlqRowFactory):
    """With values that a careless export would change."""

    Payload = '{"to": "secret@example.com"}'
    AttemptCount = 3
    WorkerId = ""
    CreatedAtUtc = "2025-01-31 23:59:58.0000001"
    FailureReason = 7
    ErrorDetails = "Timed out\r\n   at Send()"


class HotRowFactory(JobRowFactory):
    Priority = 10
    Status = 0
    LastUpdatedUtc = SelfAttribute("at")
    IdempotencyKey = HeartbeatUtc = ScheduledAtUtc = StartedAtUtc = None


class MetricRowFactory(RowFactory):
    BucketStartUtc = LazyAttribute(lambda row: whole_second(row.at))
    Outcome = LazyAttribute(lambda row: int(row.reason > 0))
    FailureReason = LazyAttribute(lambda row: row.reason or -1)
    CompletedCount = DurationCount = 3
    TotalDurationMs = 37.5
    MaxDurationMs = 20.25
    LastUpdatedUtc = SelfAttribute("at")


ROWS = {"archive": ArchiveRowFactory, "dlq": DlqRowFactory, "hot": HotRowFactory, "metrics": MetricRowFactory}


class UserFactory(DjangoModelFactory):
    class Meta:
        model = "accounts.User"
        skip_postgeneration_save = True

    username = Sequence(lambda n: f"user{n}")
    email = LazyAttribute(lambda user: f"{user.username}@example.com")
    password = Password(PASSWORD)

    @post_generation
    def roles(self, create, roles, **kwargs):
        for role in roles or ():
            RoleGrantFactory(user=self, role=role, granted_at=timezone.now() - timedelta(days=1))


class RoleGrantFactory(DjangoModelFactory):
    class Meta:
        model = "accounts.RoleGrant"


class RequestFactory(DjangoModelFactory):
    class Meta:
        model = "approvals.Request"

    kind = "sample"
    terms = LazyFunction(dict)


class PolicyFactory(DjangoModelFactory):
    class Meta:
        model = "policies.Policy"

    keep = "30d"
    queue = ""


class PolicyFigureFactory(DjangoModelFactory):
    class Meta:
        model = "dashboard.PolicyFigure"

    gathered_at = LazyFunction(timezone.now)


class StorePinFactory(DjangoModelFactory):
    class Meta:
        model = "store.StorePin"

    pk = 1
    identity = {"host": "elsewhere", "database": "a", "schema": "b", "created_at": "2020"}


class BatchFactory(DjangoModelFactory):
    class Meta:
        model = "runs.Batch"

    epoch = entry_id = 1
    intent = LazyFunction(dict)


class VerificationFactory(DjangoModelFactory):
    class Meta:
        model = "audit.Verification"


class MessageFactory(DjangoModelFactory):
    class Meta:
        model = "notifications.Message"

    event = "run.failed"
    title = "Run 1 failed"
    path = "/"


class FailedTaskFactory(DjangoModelFactory):
    class Meta:
        model = "django_q.Task"

    id = Sequence(str)
    stopped = LazyFunction(timezone.now)
    started = SelfAttribute("stopped")
    success = False
