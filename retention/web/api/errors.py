"""Errors as the API reports them: {"field": ["message"]} for 400, else {"detail", "code"}."""

from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ObjectDoesNotExist, ValidationError
from django.http import Http404
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.views import exception_handler

from retention.core.errors import Forbidden, Refusal
from retention.core.failures import ExpectedFailure


def answer_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Refusal):
        return Response(
            {"detail": str(error), "code": error.code}, 403 if isinstance(error, Forbidden) else 409
        )
    if isinstance(error, ExpectedFailure):
        return Response({"detail": str(error), "code": error.code}, 503)
    if isinstance(error, ValidationError):
        fields = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        return Response(
            {"body" if name == NON_FIELD_ERRORS else name: texts for name, texts in fields.items()}, 400
        )
    if isinstance(error, exceptions.ParseError):
        return Response({"body": [str(error.detail)]}, 400)
    if isinstance(error, ObjectDoesNotExist | Http404):
        error = exceptions.NotFound()
    response = exception_handler(error, context)
    if response is None:
        return None
    if isinstance(error, exceptions.ValidationError):
        details = error.detail if isinstance(error.detail, dict) else {"body": error.detail}
        response.data = {name: _flatten(detail) for name, detail in details.items()}
    elif isinstance(error, exceptions.APIException):
        response.data = {"detail": str(error.detail), "code": getattr(error.detail, "code", "error")}
    return response


def _flatten(detail: Any) -> list[str]:
    if isinstance(detail, dict):
        return [f"{name}: {message}" for name, inner in detail.items() for message in _flatten(inner)]
    if isinstance(detail, list):
        return [message for inner in detail for message in _flatten(inner)]
    return [str(detail)]
