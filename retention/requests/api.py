"""Requests for approval. Other routes answer 202 with one through `request_response`."""

from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals import decisions, services
from approvals.host import Rules, host
from approvals.kinds import all_kinds, kind_of, warnings_of
from approvals.models import Comment, Request, State
from approvals.text import MAX_NOTE_LENGTH
from retention.core.serializers import ListQuery, StrictSerializer, TextOrNull
from retention.filters.validation import check_period
from retention.purges.causes import Concern, breakdowns_of
from retention.runs.terms import not_before_in
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of

KINDS = sorted(kind.name for kind in all_kinds())


class LeftOutSerializer(serializers.Serializer):
    """Rows that match a purge or an erasure, and are not part of it."""

    held = serializers.IntegerField()
    too_young = serializers.IntegerField(required=False, help_text="Of a purge.")
    excepted = serializers.IntegerField(required=False, help_text="Of an erasure: by its `except_ids`.")


class PlacesSerializer(serializers.Serializer):
    """Rows, by where they are."""

    dlq = serializers.IntegerField()
    archive = serializers.IntegerField()
    exports = serializers.IntegerField()


class CauseShareSerializer(serializers.Serializer):
    id = serializers.CharField(source="cause.pk")
    exception = serializers.CharField(source="cause.exception")
    frame = serializers.CharField(source="cause.frame", allow_blank=True)
    row_count = serializers.IntegerField(help_text="Of the frozen rows.")
    trend = TextOrNull(help_text="Now, in the whole DLQ. Null if the index has no row of this cause.")
    concern = serializers.CharField(allow_null=True, help_text=", ".join(Concern.values))


class ApprovalSerializer(serializers.Serializer):
    approver = serializers.CharField(source="decider.username")
    comment = serializers.CharField(allow_blank=True)
    created_at = serializers.DateTimeField()


class RequestSummarySerializer(serializers.Serializer):
    id = serializers.IntegerField()
    kind = serializers.CharField(help_text=", ".join(KINDS))
    state = serializers.CharField(help_text=", ".join(State.values))
    title = serializers.SerializerMethodField()
    requester = serializers.CharField(source="requester.username")
    reason = serializers.CharField()
    warnings = serializers.SerializerMethodField(help_text="What an approver must not overlook.")
    digest = serializers.SerializerMethodField(help_text="An approval must name it. Null while preparing.")
    row_count = serializers.SerializerMethodField(help_text="Of a purge or an erasure, once it is prepared.")
    found = serializers.SerializerMethodField(help_text="Of an erasure, once it is prepared.")
    byte_count = serializers.SerializerMethodField(help_text="About the size of those rows. Null if unknown.")
    left_out = serializers.SerializerMethodField()
    not_before = serializers.SerializerMethodField(help_text="Of a purge: its earliest start.")
    run = serializers.SerializerMethodField(help_text="The run that carries it out.")
    approvals_required = serializers.SerializerMethodField()
    approvals = serializers.SerializerMethodField(help_text="Those that count.")
    failure = TextOrNull(help_text="Why it could not be prepared.")
    cause = TextOrNull(help_text="Why the console cancelled it.")
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True)
    closed_at = serializers.DateTimeField(allow_null=True)

    @cached_property
    def _rules(self) -> Rules:
        """Read once for a whole list, whose rows share one serializer."""
        return host().rules()

    @cached_property
    def _warnings(self) -> dict[int, list[str]]:
        return warnings_of(self.parent.instance if self.parent else [self.instance])  # type: ignore[arg-type,list-item]

    def get_title(self, request: Request) -> str:
        return kind_of(request).title(request)

    def get_warnings(self, request: Request) -> list[str]:
        return self._warnings[request.pk]

    def get_digest(self, request: Request) -> str | None:
        return decisions.digest(request, self._rules)

    def get_row_count(self, request: Request) -> int | None:
        return _frozen(request).get("row_count")

    @extend_schema_field(PlacesSerializer(allow_null=True))
    def get_found(self, request: Request) -> Any:
        return _frozen(request).get("found")

    def get_byte_count(self, request: Request) -> int | None:
        return _frozen(request).get("byte_count")

    def get_not_before(self, request: Request) -> datetime | None:
        return not_before_in(request.terms)

    @extend_schema_field(LeftOutSerializer(allow_null=True))
    def get_left_out(self, request: Request) -> Any:
        return _frozen(request).get("left_out")

    def get_run(self, request: Request) -> int | None:
        return run.pk if (run := getattr(request, "run", None)) else None

    def get_approvals_required(self, request: Request) -> int:
        return decisions.quorum(request, self._rules)

    @extend_schema_field(ApprovalSerializer(many=True))
    def get_approvals(self, request: Request) -> Any:
        return ApprovalSerializer(decisions.approvals(request, self._rules), many=True).data


class RequestSerializer(RequestSummarySerializer):
    # Not in lists: one purge's terms may name 100,000 ids.
    terms = serializers.DictField(help_text="What is asked. Its keys depend on the kind.")
    confirmation = serializers.SerializerMethodField(help_text="What an approver states by approving.")
    causes = serializers.SerializerMethodField(
        help_text="Of a purge, once it is prepared: why its jobs failed. The largest first, and at most 200."
    )

    @extend_schema_field(CauseShareSerializer(many=True, allow_null=True))
    def get_causes(self, request: Request) -> Any:
        breakdown = breakdowns_of([request]).get(request.pk)
        return breakdown and CauseShareSerializer(breakdown.shares, many=True).data

    def get_confirmation(self, request: Request) -> str | None:
        return (request.state == State.PENDING and kind_of(request).confirmation(request)) or None


class CommentSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    author = serializers.CharField(source="author.username")
    comment = serializers.CharField(source="text")
    created_at = serializers.DateTimeField()


class RequestFilterSerializer(ListQuery):
    state = serializers.ChoiceField(State.values, required=False)
    kind = serializers.ChoiceField(KINDS, required=False)
    after = serializers.DateTimeField(
        source="created_at__gte", required=False, help_text="Made at this time or later."
    )
    before = serializers.DateTimeField(
        source="created_at__lt", required=False, help_text="Made before this time."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        check_period(attrs.get("created_at__gte"), attrs.get("created_at__lt"))
        return attrs


class DecisionSerializer(StrictSerializer):
    # The service asks for a missing digest, after it has checked who is asking.
    digest = serializers.CharField(
        max_length=200,
        allow_blank=True,
        allow_null=True,
        default="",
        help_text="The request's, as you reviewed it. Only approving needs it.",
    )
    comment = serializers.CharField(max_length=MAX_NOTE_LENGTH, allow_blank=True, default="")


class NewCommentSerializer(StrictSerializer):
    comment = serializers.CharField(max_length=MAX_NOTE_LENGTH)


def request_response(request: Request, status: int = 202) -> Response:
    return Response(RequestSerializer(_requests().get(pk=request.pk)).data, status)


def _requests() -> QuerySet[Request]:
    return Request.objects.select_related("requester", "run").prefetch_related("decisions__decider")


def _frozen(request: Request) -> dict[str, Any]:
    return (
        request.findings if request.kind in ("purge", "erasure") and request.state != State.PREPARING else {}
    )


def _found(pk: int) -> Request:
    return Request.objects.only("pk").get(pk=pk)


class RequestList(GenericAPIView):
    @extend_schema(
        operation_id="requests_list",
        parameters=[RequestFilterSerializer],
        responses=RequestSummarySerializer(many=True),
    )
    def get(self, request: ApiRequest) -> Response:
        """Requests, newest first."""
        filters = query_of(request, RequestFilterSerializer)
        services.expire_due()
        page = self.paginate_queryset(_requests().filter(**filters))
        return self.get_paginated_response(RequestSummarySerializer(page, many=True).data)


class RequestDetail(APIView):
    @extend_schema(operation_id="requests_retrieve", responses=RequestSerializer)
    def get(self, request: ApiRequest, pk: int) -> Response:
        """One request, with its terms."""
        services.expire_due()
        return request_response(_found(pk), 200)


class Approve(APIView):
    @extend_schema(operation_id="requests_approve", request=DecisionSerializer, responses=RequestSerializer)
    def post(self, request: ApiRequest, pk: int) -> Response:
        """Approve someone else's request. The last approval carries it out."""
        body = body_of(request, DecisionSerializer)
        return request_response(services.approve(actor_of(request), _found(pk).pk, **body), 200)


class Reject(APIView):
    @extend_schema(operation_id="requests_reject", request=DecisionSerializer, responses=RequestSerializer)
    def post(self, request: ApiRequest, pk: int) -> Response:
        """Reject someone else's request. One rejection is final."""
        comment = body_of(request, DecisionSerializer)["comment"]
        return request_response(services.reject(actor_of(request), _found(pk).pk, comment=comment), 200)


class Cancel(APIView):
    @extend_schema(operation_id="requests_cancel", request=DecisionSerializer, responses=RequestSerializer)
    def post(self, request: ApiRequest, pk: int) -> Response:
        """Cancel your own request."""
        comment = body_of(request, DecisionSerializer)["comment"]
        return request_response(services.cancel(actor_of(request), _found(pk).pk, comment=comment), 200)


class Comments(GenericAPIView):
    @extend_schema(operation_id="requests_comments_list", responses=CommentSerializer(many=True))
    def get(self, request: ApiRequest, pk: int) -> Response:
        """A request's comments, newest first."""
        query_of(request, StrictSerializer)
        page = self.paginate_queryset(Comment.objects.filter(request=_found(pk)).select_related("author"))
        return self.get_paginated_response(CommentSerializer(page, many=True).data)

    @extend_schema(
        operation_id="requests_comments_create",
        request=NewCommentSerializer,
        responses={201: CommentSerializer},
    )
    def post(self, request: ApiRequest, pk: int) -> Response:
        """Comment on a request, as an operator, approver or admin."""
        text = body_of(request, NewCommentSerializer)["comment"]
        comment = services.add_comment(actor_of(request), _found(pk).pk, text=text)
        return Response(CommentSerializer(comment).data, 201)
