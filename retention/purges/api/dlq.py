"""Looking through the DLQ. Nothing here is sensitive."""

from datetime import datetime
from typing import Any, get_args

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from retention.policies.filter_input import PARTS
from retention.purges.browsing import COUNT_SECONDS, PAGE_SECONDS, dlq_page, position_of, search_filter
from retention.store.connection import open_store
from retention.store.filters import Filter, Selection
from retention.store.interface import Dimension
from retention.store.stamps import from_stamp
from retention.store.tables import Table
from retention.web.api.parsing import StrictSerializer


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


def _repeatable(child: serializers.Field) -> serializers.ListField:
    return serializers.ListField(child=child, required=False, help_text="May be repeated.")


class DlqQuery(StrictSerializer):
    queues = _repeatable(serializers.CharField(trim_whitespace=False))
    types = _repeatable(serializers.CharField(trim_whitespace=False))
    ids = _repeatable(serializers.CharField(trim_whitespace=False))
    failure_reasons = _repeatable(serializers.IntegerField())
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
