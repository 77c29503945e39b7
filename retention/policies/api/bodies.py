"""The services check each value and word its error, so these serializers only name and describe fields."""

from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.request import Request

from approvals.text import MAX_NOTE_LENGTH
from retention.core.errors import invalid
from retention.web.api.parsing import refuse_unknown


def reason_field(help_text: str, *, required: bool = False) -> serializers.CharField:
    return serializers.CharField(
        max_length=MAX_NOTE_LENGTH, required=required, allow_blank=not required, help_text=help_text
    )


def values_and_reason(request: Request, shape: type[serializers.Serializer]) -> tuple[dict[str, Any], str]:
    """The body exactly as sent. A serializer would read "30" as 30, and "no" as false."""
    values = dict(request.data or {})
    refuse_unknown(values, list(shape().fields))
    reason = values.pop("reason", None)
    if not isinstance(reason, str | None):
        raise invalid("reason", _("Write the reason as text."))
    return values, reason or ""
