"""Errors as the API reports them: {"field": ["message"]} for 400, else {"detail", "code"}."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ObjectDoesNotExist, ValidationError
from django.http import Http404
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.views import exception_handler

from approvals.errors import Forbidden, Refusal
from retention.core.errors import ExpectedFailure, TooManyRefusals, shortened
from retention.core.serializers import MOST_PROBLEMS
from retention.web.error_pages import RETRY_SECONDS

_LONGEST_NAME = 100
_LONGEST_MESSAGE = 500


def answer_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, TooManyRefusals):
        return _not_now(error, 429, error.retry_after)
    if isinstance(error, Refusal):
        return Response(
            {"detail": str(error), "code": error.code}, 403 if isinstance(error, Forbidden) else 409
        )
    if isinstance(error, ExpectedFailure):
        return _not_now(error, 503, RETRY_SECONDS)
    if isinstance(error, ValidationError):
        fields = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        return _bad_input(
            {"body" if name == NON_FIELD_ERRORS else name: texts for name, texts in fields.items()}
        )
    if isinstance(error, exceptions.ParseError):
        return _bad_input({"body": error.detail})
    if isinstance(error, exceptions.ValidationError):
        return _bad_input(error.detail if isinstance(error.detail, dict) else {"body": error.detail})
    if isinstance(error, ObjectDoesNotExist | Http404):
        error = exceptions.NotFound()
    response = exception_handler(error, context)
    if response is not None and isinstance(error, exceptions.APIException):
        detail = shortened(str(error.detail), _LONGEST_MESSAGE)
        response.data = {"detail": detail, "code": getattr(error.detail, "code", "error")}
    return response


def _not_now(error: TooManyRefusals | ExpectedFailure, status: int, seconds: int) -> Response:
    return Response({"detail": str(error), "code": error.code}, status, headers={"Retry-After": str(seconds)})


def _bad_input(fields: Mapping[Any, Any]) -> Response:
    """The first few problems, each cut short, since names and messages may quote the input."""
    answer = {
        shortened(name, _LONGEST_NAME): [
            shortened(message, _LONGEST_MESSAGE) for message in _flatten(detail)[:MOST_PROBLEMS]
        ]
        for name, detail in islice(fields.items(), MOST_PROBLEMS)
    }
    return Response(answer, 400)


def _flatten(detail: Any) -> list[str]:
    if isinstance(detail, dict):
        return [f"{name}: {message}" for name, inner in detail.items() for message in _flatten(inner)]
    if isinstance(detail, list):
        return [message for inner in detail for message in _flatten(inner)]
    return [str(detail)]
