from collections import defaultdict
from dataclasses import replace
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.core.serializers import StrictSerializer, TextOrNull
from retention.filters.validation import FilterField
from retention.holds.checking import check_hold
from retention.holds.counting import with_first_count
from retention.holds.models import HeldId, Hold
from retention.holds.services import clean_hold, clean_until, clean_younger_than, place_hold, request_release
from retention.requests.api import RequestSerializer, request_response
from retention.runs.services import taking_effect
from retention.store.filters import Filter
from retention.store.tables import Table
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of, reason_field, values_and_reason
from retention.web.counting import store_for_page

_MOST_IDS_INLINE = 100
_YOUNGER_THAN = "A period, such as 90d or 7y. The hold covers a row only while it is younger than this."
_UNTIL = "When the hold ends by itself: a time to come, with its offset."


class NewHoldSerializer(serializers.Serializer):
    table = serializers.RegexField("^(archive|dlq)$", help_text="archive or dlq.")
    filter = FilterField(help_text="All given parts must match.")
    younger_than = serializers.CharField(required=False, allow_null=True, help_text=_YOUNGER_THAN)
    until = serializers.DateTimeField(required=False, allow_null=True, help_text=_UNTIL)
    reason = reason_field("Why the rows must stay.", required=True)


class ReleaseSerializer(serializers.Serializer):
    reason = reason_field("Why the rows need not stay.", required=True)


class HoldSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    table = serializers.CharField(help_text="archive or dlq.")
    filter = serializers.SerializerMethodField(
        help_text=f"More than {_MOST_IDS_INLINE} ids are left out: see `id_count` and holds/{{id}}/ids/."
    )
    younger_than = serializers.SerializerMethodField(help_text=_YOUNGER_THAN)
    until = serializers.DateTimeField(
        source="lapses_at", allow_null=True, help_text="When it ends by itself."
    )
    reason = serializers.CharField()
    state = serializers.SerializerMethodField(
        help_text="active, released or lapsed; taking_effect while a batch from before the hold is in flight."
    )
    id_count = serializers.IntegerField(help_text="Distinct ids that it names.")
    covered_rows = serializers.IntegerField(allow_null=True, help_text="At the last count, which is daily.")
    unmatched_ids = serializers.SerializerMethodField(help_text="Ids that matched no row at that count.")
    counted_at = serializers.DateTimeField(allow_null=True)
    fell_by = serializers.IntegerField(help_text="The latest fall of `covered_rows`.")
    fell_at = serializers.DateTimeField(allow_null=True)
    placed_by = TextOrNull(
        source="placed_by.username", help_text="Null if the worker placed it for a restore."
    )
    placed_at = serializers.DateTimeField()
    lapses_at = serializers.DateTimeField(allow_null=True, help_text="The same as `until`.")
    released_at = serializers.DateTimeField(allow_null=True)
    release = serializers.IntegerField(
        source="release_id", allow_null=True, help_text="The request that released it."
    )

    @extend_schema_field(FilterField)
    def get_filter(self, hold: Hold) -> Any:
        data = replace(Filter.from_json(hold.conditions), ids=tuple(self.context["ids"][hold.pk])).as_json()
        if hold.id_count > _MOST_IDS_INLINE:
            data.pop("all_queues", None)
        return data

    def get_younger_than(self, hold: Hold) -> str | None:
        return hold.younger_than or None

    def get_state(self, hold: Hold) -> str:
        if hold.ended_at:
            return "released" if hold.released_at else "lapsed"
        return "taking_effect" if hold.pk in self.context["taking_effect"] else "active"

    def get_unmatched_ids(self, hold: Hold) -> int | None:
        return None if hold.covered_rows is None else max(hold.id_count - hold.covered_rows, 0)


def _described(holds: list[Hold]) -> Any:
    short = [hold.pk for hold in holds if 0 < hold.id_count <= _MOST_IDS_INLINE]
    ids = defaultdict(list)
    for hold_id, key in HeldId.objects.filter(hold__in=short).order_by("pk").values_list("hold", "key"):
        ids[hold_id].append(key)
    return HoldSerializer(holds, many=True, context={"ids": ids, "taking_effect": taking_effect(holds)}).data


class HoldList(GenericAPIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="holds_list", responses=HoldSerializer(many=True))
    def get(self, request: ApiRequest) -> Response:
        """Holds, newest first, those that have ended included."""
        query_of(request, StrictSerializer)
        page = self.paginate_queryset(Hold.objects.select_related("placed_by"))
        return self.get_paginated_response(_described(list(page or ())))

    @extend_schema(operation_id="holds_create", request=NewHoldSerializer, responses={201: HoldSerializer})
    def post(self, request: ApiRequest) -> Response:
        """Place a hold. It applies at once, even while the job store is down; its counts are then null."""
        body, reason = values_and_reason(request, NewHoldSerializer)
        hold = place_hold(
            actor_of(request),
            table=body.get("table", ""),
            filter=body.get("filter"),
            reason=reason,
            younger_than=body.get("younger_than"),
            until=body.get("until"),
        )
        return Response(_described([with_first_count(hold)])[0], 201)


class HoldPartsSerializer(StrictSerializer):
    table = serializers.RegexField("^(archive|dlq)$", help_text="archive or dlq.")
    filter = FilterField(help_text="All given parts must match.")
    younger_than = serializers.CharField(required=False, allow_null=True, help_text=_YOUNGER_THAN)
    until = serializers.CharField(required=False, allow_null=True, help_text=_UNTIL)


class HoldCheckSerializer(serializers.Serializer):
    matches_a_row = serializers.BooleanField()
    unmatched_ids = serializers.IntegerField(
        source="unmatched.__len__", help_text="How many of the filter's ids match no row."
    )
    unmatched_sample = serializers.ListField(
        source="unmatched.listed", child=serializers.CharField(), help_text="The first of them."
    )
    warnings = serializers.ListField(child=serializers.CharField(), help_text="As the page gives them.")


class HoldPreview(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="holds_preview", request=HoldPartsSerializer, responses=HoldCheckSerializer)
    def post(self, request: ApiRequest) -> Response:
        """What a hold would fail to match, and the likely cause. It changes nothing."""
        body = body_of(request, HoldPartsSerializer)
        chosen = clean_hold(body["table"], body["filter"])
        younger_than = clean_younger_than(body.get("younger_than"))
        clean_until(body.get("until"))
        with store_for_page() as store:
            check = check_hold(store, Table(body["table"]), chosen, younger_than)
        return Response(HoldCheckSerializer(check).data)


class HoldDetail(APIView):
    @extend_schema(operation_id="holds_retrieve", responses=HoldSerializer)
    def get(self, request: ApiRequest, pk: int) -> Response:
        """One hold."""
        return Response(_described([Hold.objects.get(pk=pk)])[0])


class HeldIdSerializer(serializers.Serializer):
    job_id = serializers.CharField(source="key")


class HoldIds(GenericAPIView):
    @extend_schema(operation_id="holds_ids_list", responses=HeldIdSerializer(many=True))
    def get(self, request: ApiRequest, pk: int) -> Response:
        """The ids that a hold names, last first."""
        query_of(request, StrictSerializer)
        page = self.paginate_queryset(Hold.objects.get(pk=pk).ids.all())
        return self.get_paginated_response(HeldIdSerializer(page, many=True).data)


class HoldRelease(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(
        operation_id="holds_release", request=ReleaseSerializer, responses={202: RequestSerializer}
    )
    def post(self, request: ApiRequest, pk: int) -> Response:
        """Ask for a hold to be released. It stays in force until that is approved."""
        reason = values_and_reason(request, ReleaseSerializer)[1]
        return request_response(request_release(actor_of(request), pk, reason=reason))
