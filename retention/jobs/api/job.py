"""One job, with its texts hidden or revealed."""

from datetime import timedelta
from math import ceil
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.core.serializers import StrictSerializer
from retention.filters.validation import MAX_ID_LENGTH
from retention.jobs.api.browser import RowSerializer, StampField
from retention.jobs.services import (
    MOST_CHARACTERS,
    Job,
    read_job,
    reveal_job,
)
from retention.policies.outlook import Outlook, Prospect
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of

_TABLE = OpenApiParameter("table", str, OpenApiParameter.PATH, enum=["archive", "dlq"])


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


class JobCauseSerializer(serializers.Serializer):
    id = serializers.CharField()
    exception = serializers.CharField()
    frame = serializers.CharField(allow_blank=True)


class JobSerializer(RowSerializer):
    cause = JobCauseSerializer(
        allow_null=True, help_text="From its error text as it is now. Null in the archive."
    )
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
    values |= {"retention": job.outlook, "cause": job.cause}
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
