"""The OpenAPI description, with the errors that every route shares, and the route that serves it."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.utils import translation
from drf_spectacular.extensions import OpenApiSerializerFieldExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.renderers import OpenApiJsonRenderer
from rest_framework.authentication import SessionAuthentication
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.authentication import BearerTokenAuthentication
from retention.filters.validation import FilterField, FilterSerializer
from retention.web.reloads import wants_page

_FIELD_ERRORS = {"type": "object", "additionalProperties": {"type": "array", "items": {"type": "string"}}}
_PROBLEM = {
    "type": "object",
    "required": ["detail", "code"],
    "properties": {"detail": {"type": "string"}, "code": {"type": "string"}},
}
_ERRORS = {
    "400": ("Bad input, by field.", _FIELD_ERRORS),
    "401": ("No valid token.", _PROBLEM),
    "403": ("Not you: a missing role, or your own request.", _PROBLEM),
    "404": ("No such object.", _PROBLEM),
    "409": ("Not now: the state does not allow it.", _PROBLEM),
    "429": ("Refused, as too many calls like it were. See Retry-After.", _PROBLEM),
    "503": ("The job store or the export storage cannot be reached, or is busy. See Retry-After.", _PROBLEM),
}


class ConsoleSchema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            for status, (description, schema) in _ERRORS.items():
                operation["responses"].setdefault(
                    status, {"description": description, "content": {"application/json": {"schema": schema}}}
                )
        return operation


class FilterSchema(OpenApiSerializerFieldExtension):
    target_class = FilterField

    def map_serializer_field(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        return auto_schema._map_serializer(FilterSerializer, "request") | {"additionalProperties": False}


@cache
def description() -> dict[str, Any]:
    with translation.override("en"):
        return SchemaGenerator().get_schema(public=True)


class Description(APIView):
    """The only API route that a browser's session opens. A browser is shown it as a page."""

    schema = None
    authentication_classes = [BearerTokenAuthentication, SessionAuthentication]
    renderer_classes = [JSONRenderer, OpenApiJsonRenderer]

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if wants_page(request) and "download" not in request.GET:
            return redirect("web:api")
        return super().dispatch(request, *args, **kwargs)

    def get(self, request: Request) -> Response:
        return Response(description())
