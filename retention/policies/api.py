import dataclasses
from copy import copy
from typing import Any

from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals.models import Request
from retention.accounts.models import Role
from retention.core.serializers import StrictSerializer
from retention.policies import services
from retention.policies.models import Policy
from retention.policies.overlaps import overlaps
from retention.policies.previews import Preview, preview
from retention.policies.rules import Rules
from retention.policies.services import reasons_to_renew
from retention.policies.terms import Terms, TermsSerializer
from retention.requests.api import RequestSerializer, request_response
from retention.runs.api.runs import RunSerializer
from retention.runs.services import MOST_ROWS, start_cleanup
from retention.store.connection import open_store
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of, reason_field, values_and_reason

_PREVIEW_SECONDS = 60
_OPERATOR = (Role.OPERATOR,)
_ASKED = OpenApiResponse(RequestSerializer, "It needs approval. Nothing has changed yet.")


class PolicyChangeSerializer(TermsSerializer):
    reason = reason_field("Required when the change needs approval.")


class NewPolicySerializer(PolicyChangeSerializer):
    # Only here, since a client that filled in defaults on a PATCH would enable a disabled policy.
    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for term in dataclasses.fields(Terms):
            if term.default is not dataclasses.MISSING:
                fields[term.name].default, fields[term.name].required = term.default, False
        return fields


class PolicySerializer(TermsSerializer):
    id = serializers.IntegerField()
    approval = serializers.IntegerField(
        source="approval_id",
        allow_null=True,
        help_text="Of a DLQ policy or a waiver: the request that authorised it.",
    )
    waiver_lapsed = serializers.BooleanField(
        help_text="The minimum was raised since its waiver. It follows the minimum until it is renewed."
    )
    reasons_to_renew = serializers.SerializerMethodField(help_text="While there are any, it deletes nothing.")
    next_run_at = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()

    def get_reasons_to_renew(self, policy: Policy) -> list[str]:
        return reasons_to_renew(policy)

    def to_representation(self, instance: Policy) -> dict[str, Any]:
        return {"id": instance.pk} | super().to_representation(instance) | instance.terms()


class PolicyRemovalSerializer(StrictSerializer):
    reason = serializers.CharField(allow_blank=True, default="")


class PolicyRenewalSerializer(StrictSerializer):
    reason = serializers.CharField(allow_blank=True, default="", help_text="Required when it needs approval.")


class QueueRowsSerializer(serializers.Serializer):
    queue = serializers.CharField()
    row_count = serializers.IntegerField()


class OverlapSerializer(PolicySerializer):
    relation = serializers.ChoiceField(
        ("narrower", "crossing", "wider"),
        help_text="narrower has all of this policy's conditions and more, and wider the reverse.",
    )
    wins = serializers.BooleanField(help_text="Whether it takes the rows that both match from this policy.")


class PreviewSerializer(serializers.Serializer):
    row_count = serializers.IntegerField(help_text="What a run would delete now, were the policy enabled.")
    byte_count = serializers.IntegerField(allow_null=True, help_text="About their size. Null if unknown.")
    cutoff = serializers.DateTimeField(allow_null=True, help_text="Null if it keeps rows for ever.")
    held = serializers.IntegerField(help_text="Rows past the cutoff that a hold keeps.")
    by_queue = serializers.SerializerMethodField(help_text="Largest first.")
    overriding = PolicySerializer(many=True, help_text="The policies that take rows away from it.")
    overlaps = serializers.SerializerMethodField(help_text="The others that it meets in some row.")

    @extend_schema_field(OverlapSerializer(many=True))
    def get_overlaps(self, found: Preview) -> Any:
        enabled = copy(self.context["policy"])
        enabled.enabled = True
        rules = Rules.of(enabled.table).including(enabled)
        winners = rules.overriding(own := rules[enabled])
        return [
            PolicySerializer(each.other.policy).data
            | {"relation": each.relation, "wins": each.other in winners}
            for each in overlaps(rules, own)
        ]

    @extend_schema_field(QueueRowsSerializer(many=True))
    def get_by_queue(self, found: Preview) -> Any:
        return [{"queue": queue, "row_count": rows} for queue, rows in found.by_queue]


class CleanupSerializer(StrictSerializer):
    max_rows = serializers.IntegerField(
        min_value=1,
        max_value=MOST_ROWS,
        allow_null=True,
        default=None,
        help_text="For a trial: stop after deleting this many rows.",
    )


def _answer(result: Policy | Request, status: int) -> Response:
    if isinstance(result, Request):
        return request_response(result)
    return Response(PolicySerializer(result).data, status)


class PolicyList(GenericAPIView):
    required_roles = {"POST": _OPERATOR}

    @extend_schema(operation_id="policies_list", responses=PolicySerializer(many=True))
    def get(self, request: ApiRequest) -> Response:
        """Policies, newest first."""
        query_of(request, StrictSerializer)
        page = self.paginate_queryset(Policy.objects.all())
        return self.get_paginated_response(PolicySerializer(page, many=True).data)

    @extend_schema(
        operation_id="policies_create",
        request=NewPolicySerializer,
        responses={201: PolicySerializer, 202: _ASKED},
    )
    def post(self, request: ApiRequest) -> Response:
        """Create a policy. One for the DLQ needs approval, as does a waiver or a shorter copy."""
        terms, reason = values_and_reason(request, NewPolicySerializer)
        return _answer(services.create_policy(actor_of(request), terms=terms, reason=reason), 201)


class PolicyDetail(APIView):
    required_roles = {"PATCH": _OPERATOR, "DELETE": _OPERATOR}

    @extend_schema(operation_id="policies_retrieve", responses=PolicySerializer)
    def get(self, request: ApiRequest, pk: int) -> Response:
        """One policy."""
        return _answer(Policy.objects.get(pk=pk), 200)

    @extend_schema(
        operation_id="policies_update",
        request=PolicyChangeSerializer,
        responses={200: PolicySerializer, 202: _ASKED},
    )
    def patch(self, request: ApiRequest, pk: int) -> Response:
        """Change the given fields. A change that loosens a protection needs approval."""
        terms, reason = values_and_reason(request, PolicyChangeSerializer)
        return _answer(services.change_policy(actor_of(request), pk, terms=terms, reason=reason), 200)

    @extend_schema(
        operation_id="policies_delete",
        parameters=[
            OpenApiParameter(
                "reason", description="Required when it needs approval. A JSON body may carry it instead."
            )
        ],
        responses={204: None, 202: _ASKED},
    )
    def delete(self, request: ApiRequest, pk: int) -> Response:
        """Delete a policy. A DLQ policy with a condition needs approval, as does any loosening."""
        in_query = query_of(request, PolicyRemovalSerializer)["reason"]
        reason = values_and_reason(request, PolicyRemovalSerializer)[1] or in_query
        asked = services.delete_policy(actor_of(request), pk, reason=reason)
        return request_response(asked) if asked else Response(status=204)


class PolicyPreview(APIView):
    @extend_schema(operation_id="policies_preview", responses=PreviewSerializer)
    def get(self, request: ApiRequest, pk: int) -> Response:
        """What a run would delete now. Changes nothing."""
        query_of(request, StrictSerializer)
        policy = Policy.objects.get(pk=pk)
        with open_store(time_limit=_PREVIEW_SECONDS) as store:
            return Response(PreviewSerializer(preview(store, policy), context={"policy": policy}).data)


class PolicyRun(APIView):
    required_roles = {"POST": _OPERATOR}

    @extend_schema(operation_id="policies_run", request=CleanupSerializer, responses={202: RunSerializer})
    def post(self, request: ApiRequest, pk: int) -> Response:
        """Queue a cleanup by this policy."""
        # A trial whose limit is in the address must not become a whole run.
        query_of(request, StrictSerializer)
        run = start_cleanup(actor_of(request), pk, **body_of(request, CleanupSerializer))
        return Response(RunSerializer(run).data, 202)


class PolicyRenewal(APIView):
    required_roles = {"POST": _OPERATOR}

    @extend_schema(
        operation_id="policies_renew",
        request=PolicyRenewalSerializer,
        responses={200: PolicySerializer, 202: _ASKED},
    )
    def post(self, request: ApiRequest, pk: int) -> Response:
        """Agree to it again, for `reasons_to_renew` or `waiver_lapsed`. The DLQ and waivers need approval."""
        body = body_of(request, PolicyRenewalSerializer)
        return _answer(services.renew_policy(actor_of(request), pk, **body), 200)
