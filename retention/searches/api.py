from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from retention.accounts.models import Role
from retention.core.serializers import StrictSerializer, TextOrNull
from retention.filters.validation import FilterField
from retention.jobs.api.browser import RowSerializer
from retention.searches import services
from retention.searches.models import Match, Obstacle
from retention.searches.tasks import MOST_KEPT
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of, values_and_reason

_NAMES = {"Payload": "payload", "Tags": "tags", "ErrorDetails": "error", "CreatedBy": "created_by"}


class NewSearchSerializer(serializers.Serializer):
    table = serializers.RegexField("^(archive|dlq)$", help_text="archive or dlq.")
    text = serializers.CharField(
        max_length=services.LONGEST_TEXT,
        help_text=f"At least {services.SHORTEST_TEXT} characters. None is special, and spaces count.",
    )
    filter = FilterField(required=False, allow_null=True, help_text="Without it, the whole table.")


class SearchSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    table = serializers.CharField(help_text="archive or dlq.")
    filter = FilterField(
        source="filter_summary", help_text="`id_count` marks a list of ids that is cut short."
    )
    state = serializers.CharField(
        help_text="queued, running or waiting; then succeeded, incomplete, failed or cancelled."
    )
    cause = TextOrNull(help_text=f"Why it waits or did not succeed: {', '.join(Obstacle.values)}.")
    cause_detail = TextOrNull(source="detail")
    row_count = serializers.IntegerField(help_text="Jobs that match, so far.")
    rows_kept = serializers.IntegerField(
        help_text=f"Those of them that are listed: the oldest {MOST_KEPT:,}."
    )
    rows_read = serializers.IntegerField()
    rows_expected = serializers.IntegerField(allow_null=True, help_text="About how many there are to read.")
    rows_unsearched = serializers.IntegerField(help_text="Jobs with too much text to read.")
    unsearched_sample = serializers.ListField(
        child=serializers.CharField(), help_text="The first ids of those."
    )
    started_by = TextOrNull(source="started_by.username")
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)
    expires_at = serializers.DateTimeField(
        allow_null=True, help_text="When it and its results are forgotten."
    )


class MatchSerializer(RowSerializer):
    matched = serializers.SerializerMethodField(help_text=f"Where the text is: {', '.join(_NAMES.values())}.")

    def get_matched(self, match: Match) -> list[str]:
        return [_NAMES[column] for column in match.columns]


class _ForPayloadReaders(GenericAPIView):
    required_roles = dict.fromkeys(("GET", "POST"), (Role.PAYLOAD_READER,))


class SearchList(_ForPayloadReaders):
    @extend_schema(operation_id="searches_list", responses=SearchSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Everyone's recent searches, newest first. No answer has the text that was searched for."""
        query_of(request, StrictSerializer)
        page = self.paginate_queryset(services.searches_for(actor_of(request)))
        return self.get_paginated_response(SearchSerializer(page, many=True).data)

    @extend_schema(
        operation_id="searches_create", request=NewSearchSerializer, responses={202: SearchSerializer}
    )
    def post(self, request: Request) -> Response:
        """Have the worker look for a text in payloads, tags, error text and creators, in any case."""
        body = values_and_reason(request, NewSearchSerializer)[0]
        search = services.start_search(
            actor_of(request),
            table=body.get("table", ""),
            text=body.get("text", ""),
            filter=body.get("filter"),
        )
        return Response(SearchSerializer(search).data, 202)


class SearchDetail(_ForPayloadReaders):
    @extend_schema(operation_id="searches_retrieve", responses=SearchSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """One search, and how far it has come."""
        return Response(SearchSerializer(services.searches_for(actor_of(request)).get(pk=pk)).data)


class SearchJobs(_ForPayloadReaders):
    @extend_schema(operation_id="searches_jobs_list", responses=MatchSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The jobs that it has found so far, newest first, as they were when it read them."""
        query_of(request, StrictSerializer)
        search = services.searches_for(actor_of(request)).get(pk=pk)
        page = self.paginate_queryset(services.matches_of(search))
        return self.get_paginated_response(MatchSerializer(page, many=True).data)


class SearchCancel(_ForPayloadReaders):
    @extend_schema(operation_id="searches_cancel", request=None, responses=SearchSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Stop a search for good. What it has found stays."""
        body_of(request, StrictSerializer)
        return Response(SearchSerializer(services.cancel_search(actor_of(request), pk)).data)
