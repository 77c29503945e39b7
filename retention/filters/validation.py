"""Turning a person's filter into a `Filter`. An empty or misspelt part never means "everything"."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from approvals.text import is_storable
from retention.core.errors import invalid
from retention.core.serializers import (
    ListQuery,
    Strict,
    StrictBoolean,
    StrictList,
    StrictSerializer,
)
from retention.filters.spelling import tidy_id, tidy_name
from retention.store.chokaq import FAILURE_REASONS, REASON_NUMBERS
from retention.store.filters import Filter, fold
from retention.store.tables import Table

MAX_IDS = 100_000
MAX_NAMES = 1000
MAX_ID_LENGTH = 50
MAX_NAME_LENGTH = 255
MAX_CAUSES = 1000
_CAUSE_ID = re.compile(r"[0-9a-f]{12}")
_YEARS = range(1900, 3000)
_LIST: dict[str, Any] = {
    "required": False,
    "min_length": 1,
    "problem": _("Give a list of at least one value, or leave this part out."),
}
_TIME: dict[str, Any] = {
    "required": False,
    "problem": _("Write a time with its offset, such as 2026-01-31T00:00:00Z."),
}


class _Names(StrictList):
    child: serializers.CharField
    tidy = staticmethod(tidy_name)

    def clean_item(self, number: int, item: Any) -> str:
        # Not by the child, whose validators are too slow for 100,000 ids.
        if not isinstance(item, str) or not item.strip() or not is_storable(item):
            raise ValidationError(_("Value %(number)d must be text that is not blank.") % {"number": number})
        if len(item) > (longest := self.child.max_length or 0):
            item = self.tidy(item)  # no row has it as written
        if len(item) > longest:
            message = _("Value %(number)d is longer than %(limit)d characters, so it can match nothing.")
            raise ValidationError(message % {"number": number, "limit": longest})
        return item

    def run_validation(self, *data: Any) -> tuple[str, ...]:
        names: dict[str, str] = {}
        for name in super().run_validation(*data):
            names.setdefault(fold(name), name)
        return tuple(names.values())


class _Ids(_Names):
    tidy = staticmethod(tidy_id)


@extend_schema_field(
    {"oneOf": [{"type": "integer", "format": "int32"}, {"type": "string", "enum": list(REASON_NUMBERS)}]}
)
class ReasonField(serializers.Field):
    """A failure reason's number, given as that or as its name in any case."""

    _BY_NAME = {name.lower(): number for name, number in REASON_NUMBERS.items()}

    def __init__(self, *, known_only: bool = False, **options: Any) -> None:
        super().__init__(**options)
        # A newer queue may write a number that we have no name for, and a filter must reach its rows.
        self.numbers = FAILURE_REASONS if known_only else range(-(2**31), 2**31)

    def to_internal_value(self, data: Any) -> int:
        number = self._BY_NAME.get(data.strip().lower()) if isinstance(data, str) else data
        if type(number) is not int or number not in self.numbers:
            message = _("Unknown failure reason. Give one of these, or its number: %(names)s.")
            raise serializers.ValidationError(message % {"names": ", ".join(REASON_NUMBERS)})
        return number

    def to_representation(self, value: int) -> int:
        return value


class _Reasons(StrictList):
    child = ReasonField()
    item_problem = _("Give names or whole numbers, such as Timeout or 7.")


class _Causes(StrictList):
    child = serializers.CharField()

    def clean_item(self, number: int, item: Any) -> str:
        if not isinstance(item, str) or not is_cause_id(cause := item.strip().lower()):
            message = _("Value %(number)d is not a cause's id, which is 12 characters from 0-9 and a-f.")
            raise ValidationError(message % {"number": number})
        return cause


def is_cause_id(text: str) -> bool:
    return bool(_CAUSE_ID.fullmatch(text))


class MomentWithZone(Strict, serializers.DateTimeField):
    def to_internal_value(self, data: Any) -> datetime:
        with suppress(TypeError, ValueError):
            moment = data if isinstance(data, datetime) else datetime.fromisoformat(data)
            if moment.tzinfo and moment.year in _YEARS:
                return moment.astimezone(UTC)
        raise serializers.ValidationError


class FilterSerializer(StrictSerializer):
    unknown = _("Unknown part. The known ones are: %(names)s.")

    queues = _Names(child=serializers.CharField(max_length=MAX_NAME_LENGTH), max_length=MAX_NAMES, **_LIST)
    types = _Names(child=serializers.CharField(max_length=MAX_NAME_LENGTH), max_length=MAX_NAMES, **_LIST)
    ids = _Ids(child=serializers.CharField(max_length=MAX_ID_LENGTH), max_length=MAX_IDS, **_LIST)
    failure_reasons = _Reasons(max_length=MAX_NAMES, **_LIST)
    causes = _Causes(
        max_length=MAX_CAUSES, help_text="Ids from `dlq/causes/`. Holds and restores refuse them.", **_LIST
    )
    after = MomentWithZone(help_text="Inclusive.", **_TIME)
    before = MomentWithZone(help_text="Exclusive.", **_TIME)
    all_queues = StrictBoolean(
        required=False,
        help_text="Needed unless queues, ids or causes are named.",
        problem=_("Write true, or leave it out."),
    )

    def validate_failure_reasons(self, numbers: list[int]) -> tuple[int, ...]:
        if self.context["table"] != Table.DLQ:
            raise ValidationError(_("Only DLQ rows have a failure reason. Leave this part out."))
        return tuple(dict.fromkeys(numbers))

    def validate_causes(self, causes: list[str]) -> tuple[str, ...]:
        if self.context["table"] != Table.DLQ:
            raise ValidationError(_("Only DLQ rows have a cause. Leave this part out."))
        if not self.context["by_cause"]:
            raise ValidationError(
                _("Jobs cannot be chosen by cause here. Leave this part out, and give the jobs' ids instead.")
            )
        return tuple(dict.fromkeys(causes))

    def validate(self, parts: dict[str, Any]) -> Filter:
        everything = parts.pop("all_queues", False)
        chosen = Filter(**parts)
        if everything and chosen.queues:
            raise invalid("all_queues", _("Name some queues or choose all of them, not both."))
        if not (chosen.queues or chosen.ids or chosen.causes or everything):
            raise ValidationError(_('Name queues or ids, or choose all queues ("all_queues": true).'))
        if chosen.after and chosen.before and chosen.after >= chosen.before:
            raise invalid(
                "after", _("This must be earlier than the end of the period, or nothing can match.")
            )
        return chosen


def check_period(after: datetime | None, before: datetime | None) -> None:
    if after and before and before <= after:
        raise invalid("before", _("Write a time that is later than the start of the period."))


class PeriodQuery(ListQuery):
    """For a list that can be narrowed by time."""

    after = MomentWithZone(help_text="Inclusive.", **_TIME)
    before = MomentWithZone(help_text="Exclusive.", **_TIME)

    def validate(self, query: dict[str, Any]) -> dict[str, Any]:
        check_period(query.get("after"), query.get("before"))
        return query


PARTS = tuple(FilterSerializer().fields)


class FilterField(serializers.JSONField):
    """A filter in a body. It reaches the service as sent, since only that knows the table."""


def clean_filter(data: object, table: Table, *, by_cause: bool = False) -> Filter:
    """A refusal is filed under "filter", and begins with the name of the first bad part.

    `causes` is refused unless the caller says that it can choose rows `by_cause`.
    """
    if not isinstance(data, Mapping):
        raise invalid("filter", _('Send an object, such as {"queues": ["mail"]}.'))
    serializer = FilterSerializer(data=data, context={"table": table, "by_cause": by_cause})
    if serializer.is_valid():
        return serializer.validated_data
    part, (message, *_others) = next(iter(serializer.errors.items()))
    raise invalid("filter", f"{part[:50]}: {message}" if part in data else message)


def abridged(chosen: Filter, *, most_ids: int = 20) -> dict[str, Any]:
    """The filter as JSON small enough for terms and audit entries. `id_count` marks a shortened list."""
    data = chosen.as_json()
    if len(chosen.ids) > most_ids:
        data |= {"ids": data["ids"][:most_ids], "id_count": len(chosen.ids)}
    return data
