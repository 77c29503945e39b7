"""Looking through the DLQ, at one job, and at what became of one."""

from contextlib import suppress
from datetime import datetime, timedelta
from math import ceil
from typing import Any, get_args

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.core.serializers import StrictSerializer, TextOrNull
from retention.filters.validation import MAX_ID_LENGTH, PARTS, ReasonField
from retention.jobs.services import (
    COUNT_SECONDS,
    MOST_CHARACTERS,
    PAGE_SECONDS,
    Job,
    dlq_page,
    position_of,
    read_job,
    reveal_job,
    search_filter,
)
from retention.jobs.trace import Deletion, NoRestore, Status, trace_job
from retention.policies.outlook import Outlook, Prospect
from retention.store.connection import open_store
from retention.store.filters import Filter, Selection
from retention.store.interface import Dimension
from retention.store.rows import from_stamp
from retention.store.tables import Table
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of

_TABLE = OpenApiParameter("table", str, OpenApiParameter.PATH, enum=["archive", "dlq"])


class StampField(serializers.DateTimeField):
    def to_representation(self, value: Any) -> Any:
        return super().to_representation(from_stamp(value))


class RowSerializer(serializers.Serializer):
    id = serializers.CharField(source="key")
    queue = serializers.CharField()
    type = serializers.CharField(allow_blank=True)
    failure_reason = serializers.IntegerField(source="reason", allow_null=True)
    ended_at = StampField(source="at", help_text="When it failed or, in the archive, when it finished.")


class RowPageSerializer(serializers.Serializer):
    results = RowSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class GroupSerializer(serializers.Serializer):
    """What was not grouped by is null."""

    queue = serializers.CharField(allow_null=True)
    type = serializers.CharField(allow_null=True, allow_blank=True)
    failure_reason = serializers.IntegerField(source="reason", allow_null=True)
    row_count = serializers.IntegerField(source="rows")
    oldest = StampField()
    newest = StampField()


class GroupListSerializer(serializers.Serializer):
    results = GroupSerializer(many=True)
    next = serializers.URLField(allow_null=True, help_text="Always null.")
    truncated = serializers.BooleanField(help_text="There are more groups than the limit.")


class MomentField(serializers.DateTimeField):
    def to_internal_value(self, value: Any) -> datetime:
        # The filter's own check reads it, and refuses a time that has no offset.
        return value


class ReasonInQuery(ReasonField):
    def to_internal_value(self, data: Any) -> int:
        # In an address a number is text too.
        with suppress(serializers.ValidationError):
            data = serializers.IntegerField().to_internal_value(data)
        return super().to_internal_value(data)


def _repeatable(child: serializers.Field) -> serializers.ListField:
    return serializers.ListField(child=child, required=False, help_text="May be repeated.")


class DlqQuery(StrictSerializer):
    queues = _repeatable(serializers.CharField(trim_whitespace=False))
    types = _repeatable(serializers.CharField(trim_whitespace=False))
    ids = _repeatable(serializers.CharField(trim_whitespace=False))
    failure_reasons = _repeatable(ReasonInQuery())
    after = MomentField(required=False, help_text="Inclusive.")
    before = MomentField(required=False, help_text="Exclusive.")
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=100)

    def to_internal_value(self, data: Any) -> Any:
        # As a form, a blank value would be dropped, and the list would not be filtered at all.
        lists = [name for name, field in self.fields.items() if isinstance(field, serializers.ListField)]
        return super().to_internal_value({k: data.getlist(k) if k in lists else data[k] for k in data})


class DlqPageQuery(DlqQuery):
    cursor = serializers.CharField(required=False, trim_whitespace=False, help_text="As given in `next`.")


class DlqGroupQuery(DlqQuery):
    by = serializers.ListField(
        child=serializers.ChoiceField(get_args(Dimension)),
        required=False,
        help_text="May be repeated. Without it, the one result is the total.",
    )


def _asked(request: Request, serializer_class: type[DlqQuery]) -> tuple[Filter, dict[str, Any]]:
    serializer = serializer_class(data=request.query_params)
    serializer.is_valid(raise_exception=True)
    query = serializer.validated_data
    return search_filter({part: query[part] for part in PARTS if part in query}), query


class DlqRows(APIView):
    @extend_schema(operation_id="dlq_list", parameters=[DlqPageQuery], responses=RowPageSerializer)
    def get(self, request: Request) -> Response:
        """Failed jobs, newest first. All given parameters must match."""
        chosen, query = _asked(request, DlqPageQuery)
        position = position_of(query.get("cursor"))
        with open_store(time_limit=PAGE_SECONDS) as store:
            page = dlq_page(store, chosen, size=query["limit"], older=position)
        following = replace_query_param(request.build_absolute_uri(), "cursor", page.older)
        return Response(
            RowPageSerializer({"results": page.rows, "next": following if page.older else None}).data
        )


class DlqGroups(APIView):
    @extend_schema(operation_id="dlq_groups", parameters=[DlqGroupQuery], responses=GroupListSerializer)
    def get(self, request: Request) -> Response:
        """Counts of failed jobs, the largest group first. A count that takes too long answers 503."""
        chosen, query = _asked(request, DlqGroupQuery)
        limit = query["limit"]
        with open_store(time_limit=COUNT_SECONDS) as store:
            groups = store.summarize(Selection(Table.DLQ, chosen), query.get("by", []), limit=limit + 1)
        found = {"results": groups[:limit], "next": None, "truncated": len(groups) > limit}
        return Response(GroupListSerializer(found).data)


class JobIdSerializer(StrictSerializer):
    id = serializers.CharField(max_length=MAX_ID_LENGTH, trim_whitespace=False)


class ExcerptSerializer(serializers.Serializer):
    text = serializers.CharField(
        allow_null=True,
        allow_blank=True,
        help_text=f"Null while hidden. At most the first {MOST_CHARACTERS:,} characters.",
    )
    length = serializers.IntegerField(help_text="Of the whole text.")


class HoldingSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="hold.pk")
    until = serializers.DateTimeField(
        allow_null=True, help_text="When it lets go of this job by itself. Null if it must be released."
    )


class RetentionSerializer(serializers.Serializer):
    status = serializers.CharField(source="prospect", help_text=", ".join(Prospect))
    policies = serializers.SerializerMethodField(help_text="The policies that may delete it, holds aside.")
    overruled = serializers.SerializerMethodField(help_text="Policies that match it, and do not decide.")
    goes_at = serializers.DateTimeField(
        allow_null=True, help_text="When it passes its cutoff, holds aside. Null if no policy deletes it."
    )
    run_at = serializers.DateTimeField(
        allow_null=True, help_text="The first scheduled run after its cutoff and the end of its holds."
    )
    holds = HoldingSerializer(source="holdings", many=True)
    export_keep_days = serializers.SerializerMethodField(
        help_text="How long a cleanup's export of it would stay, rounded up. Null if there would be none."
    )

    def get_policies(self, outlook: Outlook) -> list[int]:
        return sorted(policy.pk for policy in outlook.policies)

    def get_overruled(self, outlook: Outlook) -> list[int]:
        return sorted(each.rule.policy.pk for each in outlook.overruled)

    def get_export_keep_days(self, outlook: Outlook) -> int | None:
        return ceil(outlook.copy_span / timedelta(days=1)) if outlook.copy_span else None


class JobSerializer(RowSerializer):
    created_at = StampField(source="CreatedAtUtc")
    attempts = serializers.IntegerField(source="AttemptCount")
    worker = serializers.CharField(source="WorkerId", allow_null=True, allow_blank=True)
    created_by = serializers.CharField(source="CreatedBy", allow_null=True, allow_blank=True)
    last_modified_by = serializers.CharField(source="LastModifiedBy", allow_null=True, allow_blank=True)
    hidden = serializers.BooleanField(help_text="Whether the three texts are withheld.")
    payload = ExcerptSerializer(source="Payload", allow_null=True)
    tags = ExcerptSerializer(source="Tags", allow_null=True)
    error = ExcerptSerializer(source="ErrorDetails", allow_null=True)
    retention = RetentionSerializer(help_text="Which policy applies to it, and when it will go.")


def _job_response(job: Job) -> Response:
    texts: dict[str, Any] = {
        column: {"text": None if job.hidden else excerpt.text, "length": excerpt.length}
        for column, excerpt in job.detail.sensitive.items()
        if excerpt
    }
    values = {**job.detail.row._asdict(), **job.detail.fields, **texts, "hidden": job.hidden}
    values["retention"] = job.outlook
    return Response(JobSerializer(values).data, headers={"Cache-Control": "no-store"})


class JobDetail(APIView):
    @extend_schema(
        operation_id="jobs_retrieve", parameters=[_TABLE, JobIdSerializer], responses=JobSerializer
    )
    def get(self, request: Request, table: str) -> Response:
        """One job. Its payload, tags and error text are hidden while `sensitive_payloads` is on."""
        return _job_response(read_job(actor_of(request), table, query_of(request, JobIdSerializer)["id"]))


class Reveal(APIView):
    required_roles = {"POST": (Role.PAYLOAD_READER,)}

    @extend_schema(
        operation_id="jobs_reveal", parameters=[_TABLE], request=JobIdSerializer, responses=JobSerializer
    )
    def post(self, request: Request, table: str) -> Response:
        """The job with its payload, tags and error text, for a payload reader. Each call is audited."""
        return _job_response(reveal_job(actor_of(request), table, body_of(request, JobIdSerializer)["id"]))


class TraceQuery(StrictSerializer):
    job_id = serializers.CharField(trim_whitespace=False)


class RestorationSerializer(serializers.Serializer):
    run = serializers.IntegerField(source="run.pk")
    restored_by = serializers.CharField(source="run.started_by.username", allow_null=True)
    restored_at = serializers.DateTimeField(source="at")
    in_doubt = serializers.BooleanField(help_text="A crash hid whether this run brought it back.")


class DeletionSerializer(serializers.Serializer):
    job_id = serializers.CharField(source="row.key")
    table = serializers.CharField(source="run.table")
    queue = serializers.CharField(source="row.queue")
    type = serializers.CharField(source="row.type")
    failure_reason = serializers.IntegerField(source="row.reason", allow_null=True)
    deleted_at = serializers.DateTimeField(source="at")
    recovered = serializers.BooleanField(
        source="batch.recovered", help_text="The deletion was inferred after a crash."
    )
    in_doubt = serializers.BooleanField(help_text="A crash hid whether this run deleted it.")
    run = serializers.IntegerField(source="run.pk")
    kind = serializers.CharField(source="run.kind", help_text="purge or cleanup")
    request = serializers.IntegerField(
        source="request.pk", allow_null=True, help_text="The purge, or the request that approved the policy."
    )
    requested_by = serializers.CharField(source="request.requester.username", allow_null=True)
    approved_by = serializers.ListField(source="approvers", child=serializers.CharField())
    restorable = serializers.SerializerMethodField()
    not_restorable_because = serializers.CharField(
        source="obstacle", allow_null=True, help_text=", ".join(NoRestore.values)
    )
    export_expires_at = serializers.DateTimeField(source="copy_kept_until", allow_null=True)
    restores = serializers.SerializerMethodField(help_text="The runs that restored this job, oldest first.")
    restorations = RestorationSerializer(many=True, help_text="Who restored it and when, or may have.")

    def get_restorable(self, deletion: Deletion) -> bool:
        return deletion.obstacle is None

    def get_restores(self, deletion: Deletion) -> list[int]:
        return [run.pk for run in deletion.restores]


class TraceSerializer(serializers.Serializer):
    job_id = serializers.CharField()
    status = serializers.CharField(help_text=", ".join(Status.values))
    store_problem = TextOrNull(
        help_text="If the job store cannot be asked, why. `status` is then deleted, in_doubt or unknown."
    )
    retention = RetentionSerializer(
        source="outlook", allow_null=True, help_text="Null unless the job is in the archive or the DLQ."
    )
    results = DeletionSerializer(source="deletions", many=True, help_text="Each deletion, newest first.")
    next = serializers.URLField(allow_null=True, help_text="Always null.")


class TraceView(APIView):
    @extend_schema(operation_id="trace", parameters=[TraceQuery], responses=TraceSerializer)
    def get(self, request: Request) -> Response:
        """Where a job is now, and each time that this console deleted it."""
        return Response(TraceSerializer(trace_job(query_of(request, TraceQuery)["job_id"])).data)
