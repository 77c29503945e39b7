"""Strict input: where data is deleted, a misspelt field is never ignored, and "false" or "7" never coerced.

A service checks its input with a serializer of these, and the API describes its body by the same one.
"""

from collections.abc import Callable, Collection, Mapping
from itertools import islice
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers
from rest_framework.fields import empty

MOST_PROBLEMS = 20
# For a list field that names no limit of its own.
_MOST_ITEMS = 1000
_UNKNOWN = _("Unknown field. The known ones are: %(names)s.")
_TOO_LONG = _("Give at most %(limit)d values.")


def cleaned(serializer: serializers.Serializer) -> Any:
    """Its validated data. A refusal is Django's error, which pages, commands and the audit history know."""
    if not serializer.is_valid():
        raise ValidationError({name: list(map(str, texts)) for name, texts in serializer.errors.items()})
    return serializer.validated_data


def refuse_unknown(given: Collection[str], known: Collection[str], message: Any = _UNKNOWN) -> None:
    if unknown := sorted(islice((name for name in given if name not in known), MOST_PROBLEMS)):
        problem = message % {"names": ", ".join(known) or "-"}
        raise serializers.ValidationError({name: [problem] for name in unknown})


class StrictSerializer(serializers.Serializer):
    unknown = _UNKNOWN

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            known = [name for name, field in self.fields.items() if not field.read_only]
            refuse_unknown(data, known, self.unknown)
            self._refuse_long_lists(data)
        return super().to_internal_value(data)

    def _refuse_long_lists(self, data: Mapping[str, Any]) -> None:
        """A ListField words an error for every item before it looks at its length."""
        for name, field in self.fields.items():
            if isinstance(field, serializers.ListField) and isinstance(data.get(name), list | tuple):
                limit = field.max_length or _MOST_ITEMS
                if len(data[name]) > limit:
                    message = getattr(field, "too_long", _TOO_LONG) % {"limit": limit}
                    raise serializers.ValidationError({name: [message]})


class Strict(serializers.Field):
    """Takes a value only if it has one of `types` already. `problem` stands in for DRF's own messages."""

    types: tuple[type, ...]

    def __init__(self, *args: Any, problem: Any = None, **options: Any) -> None:
        super().__init__(*args, **options)
        self.problem = problem

    def run_validation(self, data: Any = empty) -> Any:
        try:
            return super().run_validation(data)
        except serializers.ValidationError as error:
            raise serializers.ValidationError(self.problem or error.detail) from None

    def to_internal_value(self, data: Any) -> Any:
        # To Python, True is an int.
        if not isinstance(data, self.types) or (isinstance(data, bool) and bool not in self.types):
            raise serializers.ValidationError(self.error_messages.get("invalid"))
        return data


class StrictBoolean(Strict, serializers.BooleanField):
    types = (bool,)


class StrictInteger(Strict, serializers.IntegerField):
    types = (int,)


class StrictFloat(Strict, serializers.FloatField):
    types = (int, float)


class StrictPattern(Strict, serializers.RegexField):
    types = (str,)


class StrictList(Strict, serializers.ListField):
    """Stops at the first bad item. `item_problem` may give its %(number)d."""

    types = (list, tuple)
    item_problem: Any = ""

    def to_internal_value(self, data: Any) -> list[Any]:
        return [self.clean_item(n, item) for n, item in enumerate(super().to_internal_value(data), 1)]

    def clean_item(self, number: int, item: Any) -> Any:
        try:
            return self.child.run_validation(item)
        except serializers.ValidationError:
            # Django's error, which `problem` does not replace.
            raise ValidationError(self.item_problem % {"number": number}) from None


class ParsedText(serializers.CharField):
    """Text with a grammar of its own. `parse` gets whatever was sent, and gives the spelling to store."""

    def __init__(self, parse: Callable[[object], str | None], **options: Any) -> None:
        super().__init__(**options)
        self.parse = parse

    def run_validation(self, data: Any = empty) -> Any:
        return super().run_validation(data) if data is empty else self.parse(data)


class ListQuery(StrictSerializer):
    def to_internal_value(self, data: Any) -> Any:
        # As a form, a blank value would be dropped, and the list would not be filtered at all.
        return super().to_internal_value(data.dict())


class TextOrNull(serializers.CharField):
    """In an answer: null where the model keeps an empty string."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, read_only=True, **options)

    def to_representation(self, value: Any) -> Any:
        return str(value) or None
