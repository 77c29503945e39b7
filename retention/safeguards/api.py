from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals.models import Request
from retention.accounts.models import Role
from retention.requests.api import RequestSerializer, request_response
from retention.safeguards.models import Safeguards
from retention.safeguards.services import SafeguardsSerializer, change_safeguards
from retention.web.access import actor_of
from retention.web.api.parsing import reason_field, values_and_reason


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
