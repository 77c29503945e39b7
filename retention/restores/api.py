from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals.text import MAX_NOTE_LENGTH
from retention.accounts.models import Role
from retention.core.serializers import StrictSerializer
from retention.filters.validation import FilterField, clean_filter
from retention.jobs.api.browser import RowSerializer
from retention.jobs.services import COUNT_SECONDS
from retention.requests.api import RequestSerializer, request_response
from retention.restores.services import check_restorable, preview_restore, start_restore
from retention.runs.api.runs import RunSerializer, run_response
from retention.runs.models import Run
from retention.store.connection import open_store
from retention.store.filters import Filter
from retention.store.tables import Table
from retention.web.access import actor_of
from retention.web.api.parsing import body_of

_QUEUED = PolymorphicProxySerializer(
    "RunOrRequest", [RunSerializer, RequestSerializer], resource_type_field_name=None
)


class RestorePartSerializer(StrictSerializer):
    filter = FilterField(required=False, help_text="Leave it out for all that the run deleted.")


class RestoreSerializer(RestorePartSerializer):
    reason = serializers.CharField(max_length=MAX_NOTE_LENGTH)


class RestorePreviewSerializer(serializers.Serializer):
    row_count = serializers.IntegerField(help_text="Deleted by the run, matching the filter, and not erased.")
    erased = serializers.IntegerField(help_text="Matching too, but erased or approved for erasure.")
    checked = serializers.IntegerField(help_text="How many of the first were looked for in the job store.")
    already_present = serializers.IntegerField(
        help_text="Of those checked, in a job table now. A restore leaves them alone."
    )
    sample = RowSerializer(many=True)
    unmatched_ids = serializers.IntegerField(
        source="unmatched.__len__", help_text="How many of the filter's ids match no exported row."
    )
    unmatched_sample = serializers.ListField(
        source="unmatched.listed", child=serializers.CharField(), help_text="The first of them."
    )


class Restore(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="runs_restore", request=RestoreSerializer, responses={202: _QUEUED})
    def post(self, request: Request, pk: int) -> Response:
        """Bring back what a run deleted, from its export. It overwrites nothing.

        It needs approval only if the rows were deleted from another job store.
        """
        started = start_restore(actor_of(request), pk, **body_of(request, RestoreSerializer))
        return run_response(started) if isinstance(started, Run) else request_response(started)


class RestorePreview(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(
        operation_id="runs_restore_preview", request=RestorePartSerializer, responses=RestorePreviewSerializer
    )
    def post(self, request: Request, pk: int) -> Response:
        """What a restore would bring back. It changes nothing, and is a POST because a filter may be long."""
        source, body = Run.objects.get(pk=pk), body_of(request, RestorePartSerializer)
        chosen = clean_filter(body["filter"], Table(source.table)) if "filter" in body else Filter()
        check_restorable(source)
        with open_store(time_limit=COUNT_SECONDS) as store:
            return Response(RestorePreviewSerializer(preview_restore(store, source, chosen)).data)
