"""Looking through the DLQ and the archive: rows, counts and CSV files."""

from contextlib import suppress
from datetime import datetime
from typing import Any, get_args

from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from retention.audit.api import AlwaysJsonErrors
from retention.causes.reads import lag
from retention.core.serializers import StrictSerializer
from retention.filters.validation import PARTS, ReasonField
from retention.jobs.downloads import download_rows
from retention.jobs.services import (
    COUNT_SECONDS,
    PAGE_SECONDS,
    looking,
    position_of,
    row_page,
    search_filter,
)
from retention.store.filters import Selection
from retention.store.interface import Dimension, JobStore
from retention.store.rows import from_stamp
from retention.store.tables import Table
from retention.web.access import actor_of


class StampField(serializers.DateTimeField):
    def to_representation(self, value: Any) -> Any:
        return super().to_representation(from_stamp(value))


class RowSerializer(serializers.Serializer):
    id = serializers.CharField(source="key")
    queue = serializers.CharField()
    type = serializers.CharField(allow_blank=True)
    failure_reason = serializers.IntegerField(source="reason", allow_null=True)
    ended_at = StampField(source="at", help_text="When it failed or, in the archive, when it finished.")


class _ByCause(serializers.Serializer):
    complete = serializers.BooleanField(
        required=False, help_text="Only with `causes`. False until the index has caught up with the DLQ."
    )
    unindexed = serializers.IntegerField(
        required=False, help_text="Only with `causes`. Rows of the whole DLQ that have no cause yet."
    )


class RowPageSerializer(_ByCause):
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


class GroupListSerializer(_ByCause):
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


class ArchiveQuery(StrictSerializer):
    queues = _repeatable(serializers.CharField(trim_whitespace=False))
    types = _repeatable(serializers.CharField(trim_whitespace=False))
    ids = _repeatable(serializers.CharField(trim_whitespace=False))
    after = MomentField(required=False, help_text="Inclusive.")
    before = MomentField(required=False, help_text="Exclusive.")

    def to_internal_value(self, data: Any) -> Any:
        # As a form, a blank value would be dropped, and the list would not be filtered at all.
        lists = [name for name, field in self.fields.items() if isinstance(field, serializers.ListField)]
        return super().to_internal_value({k: data.getlist(k) if k in lists else data[k] for k in data})


class DlqQuery(ArchiveQuery):
    failure_reasons = _repeatable(ReasonInQuery())
    causes = _repeatable(serializers.CharField(trim_whitespace=False))


class _Limited(StrictSerializer):
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=100)


class ArchivePageQuery(ArchiveQuery, _Limited):
    cursor = serializers.CharField(required=False, trim_whitespace=False, help_text="As given in `next`.")


class DlqPageQuery(DlqQuery, ArchivePageQuery):
    pass


def _by(*dimensions: Dimension) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.ChoiceField(dimensions),
        required=False,
        help_text="May be repeated. Without it, the one result is the total.",
    )


class ArchiveGroupQuery(ArchiveQuery, _Limited):
    by = _by("queue", "type")


class DlqGroupQuery(DlqQuery, _Limited):
    by = _by(*get_args(Dimension))


def selection_asked(
    request: Request, table: Table, serializer_class: type[ArchiveQuery]
) -> tuple[Selection, dict[str, Any]]:
    serializer = serializer_class(data=request.query_params)
    serializer.is_valid(raise_exception=True)
    query = serializer.validated_data
    chosen = search_filter({part: query[part] for part in PARTS if part in query}, table)
    return Selection(table, chosen), query


def _completeness(store: JobStore, selection: Selection) -> dict[str, Any]:
    if not selection.filter.causes:
        return {}
    behind = lag(store)
    return {"complete": behind.is_complete, "unindexed": behind.unindexed}


def _rows(request: Request, selection: Selection, query: dict[str, Any]) -> Response:
    position = position_of(query.get("cursor"))
    with looking(PAGE_SECONDS) as store:
        found = _completeness(store, selection)
        page = row_page(store, selection, size=query["limit"], older=position)
    following = replace_query_param(request.build_absolute_uri(), "cursor", page.older)
    found |= {"results": page.rows, "next": following if page.older else None}
    return Response(RowPageSerializer(found).data)


def _groups(selection: Selection, query: dict[str, Any]) -> Response:
    limit = query["limit"]
    with looking(COUNT_SECONDS) as store:
        found = _completeness(store, selection)
        groups = store.summarize(selection, query.get("by", []), limit=limit + 1)
    found |= {"results": groups[:limit], "next": None, "truncated": len(groups) > limit}
    return Response(GroupListSerializer(found).data)


class DlqRows(APIView):
    @extend_schema(operation_id="dlq_list", parameters=[DlqPageQuery], responses=RowPageSerializer)
    def get(self, request: Request) -> Response:
        """Failed jobs, newest first. All given parameters must match."""
        return _rows(request, *selection_asked(request, Table.DLQ, DlqPageQuery))


class ArchiveRows(APIView):
    @extend_schema(operation_id="archive_list", parameters=[ArchivePageQuery], responses=RowPageSerializer)
    def get(self, request: Request) -> Response:
        """Archived jobs, newest first. Types have no index here, so give a queue or a period with one."""
        return _rows(request, *selection_asked(request, Table.ARCHIVE, ArchivePageQuery))


class DlqGroups(APIView):
    @extend_schema(operation_id="dlq_groups", parameters=[DlqGroupQuery], responses=GroupListSerializer)
    def get(self, request: Request) -> Response:
        """Counts of failed jobs, the largest group first. A count that takes too long answers 503."""
        return _groups(*selection_asked(request, Table.DLQ, DlqGroupQuery))


class ArchiveGroups(APIView):
    @extend_schema(
        operation_id="archive_groups", parameters=[ArchiveGroupQuery], responses=GroupListSerializer
    )
    def get(self, request: Request) -> Response:
        """Counts of archived jobs, the largest group first. A count that takes too long answers 503."""
        return _groups(*selection_asked(request, Table.ARCHIVE, ArchiveGroupQuery))


class DlqCsv(APIView):
    content_negotiation_class = AlwaysJsonErrors

    @extend_schema(operation_id="dlq_export_csv", parameters=[DlqQuery], responses={(200, "text/csv"): str})
    def get(self, request: Request) -> StreamingHttpResponse:
        """Every matching failed job, newest first, less what is sensitive.

        With `causes`, the header `Unindexed-Rows` counts the jobs that have no cause yet and are left out.
        """
        return download_rows(actor_of(request), selection_asked(request, Table.DLQ, DlqQuery)[0])


class ArchiveCsv(APIView):
    content_negotiation_class = AlwaysJsonErrors

    @extend_schema(
        operation_id="archive_export_csv", parameters=[ArchiveQuery], responses={(200, "text/csv"): str}
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        """Every matching archived job, newest first, less what is sensitive."""
        return download_rows(actor_of(request), selection_asked(request, Table.ARCHIVE, ArchiveQuery)[0])
