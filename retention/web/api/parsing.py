"""Strict input: in an API that deletes data, a misspelt field must never be ignored."""

from collections.abc import Collection, Mapping
from typing import IO, Any

import orjson
from django.conf import settings
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser
from rest_framework.request import Request


class ObjectParser(JSONParser):
    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        body = stream.read(limit + 1)
        if len(body) > limit:
            raise ParseError(_("Send at most %(limit)d bytes.") % {"limit": limit})
        try:
            data = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError as error:
            raise ParseError(_("This is not valid JSON: %(cause)s") % {"cause": error}) from None
        if not isinstance(data, dict):
            raise ParseError(_("Send a JSON object."))
        return data


def refuse_unknown(given: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(given) - set(known)):
        message = _("Unknown field. The known ones are: %(names)s.") % {"names": ", ".join(known) or "-"}
        raise serializers.ValidationError({name: [message] for name in unknown})


class StrictSerializer(serializers.Serializer):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            refuse_unknown(data, [name for name, field in self.fields.items() if not field.read_only])
        return super().to_internal_value(data)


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
