"""Serves the OpenAPI description."""

from functools import cache
from typing import Any

from django.utils import translation
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.renderers import OpenApiJsonRenderer
from rest_framework.authentication import SessionAuthentication
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.authentication import BearerTokenAuthentication


@cache
def description() -> dict[str, Any]:
    with translation.override("en"):
        return SchemaGenerator().get_schema(public=True)


class Description(APIView):
    """The only API route that a browser's session opens."""

    schema = None
    authentication_classes = [BearerTokenAuthentication, SessionAuthentication]
    renderer_classes = [JSONRenderer, OpenApiJsonRenderer]

    def get(self, request: Request) -> Response:
        return Response(description())
