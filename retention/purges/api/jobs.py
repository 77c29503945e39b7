"""One job, and the audited reveal of its payload."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.policies.filter_input import MAX_ID_LENGTH
from retention.purges.api.dlq import RowSerializer, StampField
from retention.purges.payloads import MOST_CHARACTERS, Job, read_job, reveal_job
from retention.web.access import actor_of
from retention.web.api.parsing import StrictSerializer, body_of, query_of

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


def _job_response(job: Job) -> Response:
    texts: dict[str, Any] = {
        column: {"text": None if job.hidden else excerpt.text, "length": excerpt.length}
        for column, excerpt in job.detail.sensitive.items()
        if excerpt
    }
    values = {**job.detail.row._asdict(), **job.detail.fields, **texts, "hidden": job.hidden}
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
