"""What became of one job."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.core.serializers import StrictSerializer, TextOrNull
from retention.jobs.api.job import RetentionSerializer
from retention.jobs.trace import Deletion, ErasureState, NoRestore, Status, trace_job
from retention.web.access import actor_of
from retention.web.api.parsing import query_of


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
    kind = serializers.CharField(source="run.kind", help_text="purge, cleanup or erasure")
    request = serializers.IntegerField(
        source="request.pk",
        allow_null=True,
        help_text="The purge or the erasure, or the request that approved the policy.",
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


class ErasedFromSerializer(serializers.Serializer):
    place = serializers.CharField(help_text="dlq, archive or exports")
    run = serializers.IntegerField(source="run.pk", help_text="The erasure's own, or whose export it was.")
    erased_at = serializers.DateTimeField(source="at")


class TracedErasureSerializer(serializers.Serializer):
    request = serializers.IntegerField(source="request.pk")
    reference = serializers.CharField()
    state = serializers.CharField(help_text=f"For this job: {', '.join(ErasureState.values)}")
    requested_by = serializers.CharField(source="request.requester.username")
    approved_by = serializers.ListField(source="approvers", child=serializers.CharField())
    approved_at = serializers.DateTimeField(allow_null=True)
    erased_from = ErasedFromSerializer(many=True)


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
    erasures = TracedErasureSerializer(
        many=True,
        help_text="Each that lists this job, newest first. A pending one only if you may see its matches.",
    )
    next = serializers.URLField(allow_null=True, help_text="Always null.")


class TraceView(APIView):
    @extend_schema(operation_id="trace", parameters=[TraceQuery], responses=TraceSerializer)
    def get(self, request: Request) -> Response:
        """Where a job is now, and each time that this console deleted it."""
        trace = trace_job(query_of(request, TraceQuery)["job_id"], actor_of(request))
        return Response(TraceSerializer(trace).data)
