from typing import Any

from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals.models import Request
from retention.accounts.models import Role
from retention.requests.api import RequestSerializer, request_response
from retention.safeguards.models import Safeguards
from retention.safeguards.services import SAFEGUARDS, Safeguard, change_safeguards
from retention.web.access import actor_of
from retention.web.api.parsing import reason_field, values_and_reason


def _field_for(safeguard: Safeguard) -> serializers.Field:
    if safeguard.allowed is None:
        return serializers.BooleanField(help_text=safeguard.label)
    return serializers.IntegerField(
        min_value=safeguard.allowed[0], max_value=safeguard.allowed[-1], help_text=safeguard.label
    )


class SafeguardsSerializer(serializers.Serializer):
    def get_fields(self) -> dict[str, Any]:
        return {name: _field_for(safeguard) for name, safeguard in SAFEGUARDS.items()} | super().get_fields()


class SafeguardsChangeSerializer(SafeguardsSerializer):
    reason = reason_field("Required when any value is looser than now.")


class SafeguardsView(APIView):
    required_roles = {"PATCH": (Role.OPERATOR,)}

    @extend_schema(operation_id="safeguards_retrieve", responses=SafeguardsSerializer)
    def get(self, request: ApiRequest) -> Response:
        """The safeguards in force."""
        return Response(SafeguardsSerializer(Safeguards.current()).data)

    @extend_schema(
        operation_id="safeguards_update",
        request=SafeguardsChangeSerializer,
        responses={
            200: SafeguardsSerializer,
            202: OpenApiResponse(RequestSerializer, "It loosens one of them. Nothing has changed yet."),
        },
    )
    def patch(self, request: ApiRequest) -> Response:
        """Change the given fields. If any is looser than now, the whole change needs approval."""
        values, reason = values_and_reason(request, SafeguardsChangeSerializer)
        result = change_safeguards(actor_of(request), values=values, reason=reason)
        if isinstance(result, Request):
            return request_response(result)
        return Response(SafeguardsSerializer(result).data)
