"""Reading a call's body and query string, within limits."""

from typing import IO, Any

import orjson
from django.conf import settings
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser
from rest_framework.request import Request

from approvals.text import MAX_NOTE_LENGTH
from retention.core.errors import invalid
from retention.core.serializers import StrictSerializer, refuse_unknown

# Twice the longest filter. Parsed, a body of small values takes up to a hundred times its size.
MOST_VALUES = 200_000
# The deepest body that the API takes has four levels.
MOST_LEVELS = 16


class ObjectParser(JSONParser):
    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        body = stream.read(limit + 1)
        if len(body) > limit:
            raise ParseError(_("Send at most %(limit)d bytes.") % {"limit": limit})
        if _has_too_many_values(body):
            raise ParseError(_("Send at most %(limit)d values in one body.") % {"limit": MOST_VALUES})
        try:
            data = orjson.loads(body.decode("utf-8-sig"))
        except ValueError as error:
            raise ParseError(_("This is not valid JSON: %(cause)s") % {"cause": error}) from None
        if not isinstance(data, dict):
            raise ParseError(_("Send a JSON object."))
        if _is_too_deep(data):
            raise ParseError(_("Nest lists and objects at most %(limit)d deep.") % {"limit": MOST_LEVELS})
        return data


def _has_too_many_values(body: bytes) -> bool:
    """Judged before parsing, by the commas and brackets that lie outside strings."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * MOST_VALUES:  # a value and its name have two each
        return True
    structure = b"".join(unescaped.split(b'"')[::2])
    return sum(map(structure.count, (b",", b"[", b"{"))) > MOST_VALUES


def _is_too_deep(data: dict[str, Any]) -> bool:
    level: list[Any] = [data]
    for _depth in range(MOST_LEVELS):
        members = (outer.values() if isinstance(outer, dict) else outer for outer in level)
        level = [inner for values in members for inner in values if isinstance(inner, dict | list)]
    return bool(level)


def body_of(request: Request, serializer_class: type[StrictSerializer], *, partial: bool = False) -> Any:
    serializer = serializer_class(data=request.data or {}, partial=partial)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


def query_of(request: Request, serializer_class: type[StrictSerializer]) -> Any:
    """The query string, less the paging parameters."""
    query = request.query_params.copy()
    for name in ("cursor", "limit"):
        query.pop(name, None)
    serializer = serializer_class(data=query)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


def reason_field(help_text: str, *, required: bool = False) -> serializers.CharField:
    return serializers.CharField(
        max_length=MAX_NOTE_LENGTH, required=required, allow_blank=not required, help_text=help_text
    )


def values_and_reason(request: Request, shape: type[serializers.Serializer]) -> tuple[dict[str, Any], str]:
    """The body as sent, for a service that validates it and audits a refusal."""
    values = dict(request.data or {})
    refuse_unknown(values, list(shape().fields))
    reason = values.pop("reason", None)
    if not isinstance(reason, str | None):
        raise invalid("reason", _("Write the reason as text."))
    return values, reason or ""
