from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.purges.trace import Deletion, NoRestore, Status, Trace, trace_job
from retention.web.api.parsing import StrictSerializer, query_of


class TraceQuery(StrictSerializer):
    job_id = serializers.CharField(trim_whitespace=False)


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
    restores = serializers.SerializerMethodField(help_text="The restore runs that take in this row.")

    def get_restorable(self, deletion: Deletion) -> bool:
        return deletion.obstacle is None

    def get_restores(self, deletion: Deletion) -> list[int]:
        return [run.pk for run in deletion.restores]


class TraceSerializer(serializers.Serializer):
    job_id = serializers.CharField()
    status = serializers.CharField(help_text=", ".join(Status.values))
    store_problem = serializers.SerializerMethodField(
        help_text="If the job store cannot be asked, why. `status` is then deleted, in_doubt or unknown."
    )
    results = DeletionSerializer(source="deletions", many=True, help_text="Each deletion, newest first.")
    next = serializers.URLField(allow_null=True, help_text="Always null.")

    def get_store_problem(self, trace: Trace) -> str | None:
        return trace.store_problem or None


class TraceView(APIView):
    @extend_schema(operation_id="trace", parameters=[TraceQuery], responses=TraceSerializer)
    def get(self, request: Request) -> Response:
        """Where a job is now, and each time that this console deleted it."""
        return Response(TraceSerializer(trace_job(query_of(request, TraceQuery)["job_id"])).data)
