"""Fields that reach a service exactly as they were sent, so that "false" or "7" is never coerced."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from retention.filters.validation import MAX_ID_LENGTH, MAX_IDS, MAX_NAME_LENGTH, MAX_NAMES


def _names(most: int, longest: int) -> dict[str, Any]:
    name = {"type": "string", "minLength": 1, "maxLength": longest}
    return {"type": "array", "items": name, "minItems": 1, "maxItems": most}


_FILTER = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "queues": _names(MAX_NAMES, MAX_NAME_LENGTH),
        "types": _names(MAX_NAMES, MAX_NAME_LENGTH),
        "ids": _names(MAX_IDS, MAX_ID_LENGTH),
        "failure_reasons": {
            "type": "array",
            "items": {"type": "integer", "format": "int32"},
            "minItems": 1,
            "maxItems": MAX_NAMES,
        },
        "after": {"type": "string", "format": "date-time", "description": "Inclusive."},
        "before": {"type": "string", "format": "date-time", "description": "Exclusive."},
        "all_queues": {"type": "boolean", "description": "Needed unless queues or ids are named."},
    },
}


@extend_schema_field(_FILTER)
class FilterField(serializers.JSONField):
    pass


class StrictBoolean(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            self.fail("invalid")
        return data
