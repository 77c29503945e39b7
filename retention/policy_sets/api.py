"""The whole set of policies, as JSON or YAML."""

from typing import IO, Any

import orjson
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals.models import Request
from retention.accounts.models import Role
from retention.core.serializers import StrictSerializer
from retention.policies.api import NewPolicySerializer
from retention.policies.models import Policy
from retention.policy_sets import services
from retention.policy_sets.files import PolicyFile, as_document, as_entry, as_yaml, read_file
from retention.policy_sets.plans import Plan
from retention.policy_sets.syntax import MOST_BYTES
from retention.requests.api import RequestSerializer, request_response
from retention.web.access import actor_of
from retention.web.api.parsing import query_of, reason_field
from retention.web.counting import try_counting

# The registered type, then those that older tools send.
_YAML_TYPES = ("application/yaml", "application/x-yaml", "text/yaml")


class FileParser(BaseParser):
    def __init__(self, media_type: str) -> None:
        self.media_type = media_type

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        return read_file(stream.read(MOST_BYTES + 1), as_json=self.media_type not in _YAML_TYPES)


class YamlRenderer(BaseRenderer):
    format = "yaml"

    def __init__(self, media_type: str) -> None:
        self.media_type = media_type

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> str:
        # By way of JSON, which knows DRF's own kinds of text and list.
        return as_yaml(orjson.loads(JSONRenderer().render(data)))


class PolicyEntrySerializer(NewPolicySerializer):
    """A policy. A field that is left out has its default."""

    reason = None  # type: ignore[assignment]


class PolicySetSerializer(serializers.Serializer):
    policies = PolicyEntrySerializer(many=True)


class NewPolicySetSerializer(PolicySetSerializer):
    reason = reason_field("Required when the set needs approval.")


class EntryChangeSerializer(serializers.Serializer):
    before = PolicyEntrySerializer()
    after = PolicyEntrySerializer()


class PlanSerializer(serializers.Serializer):
    change = EntryChangeSerializer(many=True)
    remove = PolicyEntrySerializer(many=True)
    unmatched = PolicyEntrySerializer(
        many=True,
        allow_null=True,
        help_text="New policies that match no row, so may be misspelt. Null if the job store cannot say.",
    )
    unchanged = serializers.IntegerField(help_text="How many policies stay as they are.")
    needs_approval = serializers.BooleanField()
    warnings = serializers.ListField(
        child=serializers.CharField(), help_text="What the approver would be told."
    )

    def get_fields(self) -> dict[str, Any]:
        # As an attribute, it would hide the serializer's own `create`.
        return {"create": PolicyEntrySerializer(many=True), **super().get_fields()}


class ReasonQuery(StrictSerializer):
    reason = serializers.CharField(allow_blank=True, default="")


def _plan_response(plan: Plan) -> Response:
    unmatched = try_counting(plan.unmatched).get("counted") if plan.created else []
    return Response(
        {
            "create": [as_entry(each.whole) for each in plan.created],
            "change": [
                {"before": as_entry(each.before), "after": as_entry(each.after)}
                for each in plan.changes
                if each.before and each.after
            ],
            "remove": [as_entry(each.whole) for each in plan.removed],
            "unmatched": unmatched and [as_entry(each.whole) for each in unmatched],
            "unchanged": plan.unchanged,
            "needs_approval": plan.needs_approval,
            "warnings": plan.warnings(),
        }
    )


class FileView(APIView):
    def get_parsers(self) -> list[BaseParser]:
        return [FileParser(each) for each in ("application/json", *_YAML_TYPES)]

    def get_renderers(self) -> list[BaseRenderer]:
        return [JSONRenderer(), *map(YamlRenderer, _YAML_TYPES)]

    def file_in(self, request: ApiRequest) -> PolicyFile:
        # DRF calls no parser for an empty body.
        data: Any = request.data
        return data if isinstance(data, PolicyFile) else read_file(b"", as_json=True)


class PolicySet(FileView):
    required_roles = {"PUT": (Role.OPERATOR,)}
    service_methods = ("PUT",)

    @extend_schema(operation_id="policy_set_retrieve", responses=PolicySetSerializer)
    def get(self, request: ApiRequest) -> Response:
        """Every policy, with nothing that is particular to this installation."""
        query_of(request, StrictSerializer)
        return Response(as_document(Policy.objects.all()))

    @extend_schema(
        operation_id="policy_set_update",
        parameters=[
            OpenApiParameter("reason", description="For a body that is sent just as it lies in git.")
        ],
        request=NewPolicySetSerializer,
        responses={
            200: OpenApiResponse(PlanSerializer, "It was applied, or was already so."),
            202: OpenApiResponse(RequestSerializer, "It needs approval. Nothing has changed yet."),
        },
    )
    def put(self, request: ApiRequest) -> Response:
        """Make these the only policies, whole or not at all. While it waits, it gets the same request."""
        in_query, file = query_of(request, ReasonQuery)["reason"], self.file_in(request)
        result = services.put_set(actor_of(request), file, reason=in_query or file.reason)
        return request_response(result) if isinstance(result, Request) else _plan_response(result)


class PolicySetPlan(FileView):
    service_methods = ("POST",)

    @extend_schema(operation_id="policy_set_plan", request=NewPolicySetSerializer, responses=PlanSerializer)
    def post(self, request: ApiRequest) -> Response:
        """What putting this set would do. Changes nothing."""
        query_of(request, ReasonQuery)
        return _plan_response(services.plan_set(actor_of(request), self.file_in(request)))
