"""Turning a person's filter into a `Filter`. An empty or misspelt part never means "everything"."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.text import is_storable
from retention.core.errors import invalid
from retention.store.filters import Filter, fold
from retention.store.tables import Table

MAX_IDS = 100_000
MAX_NAMES = 1000
MAX_ID_LENGTH = 50
MAX_NAME_LENGTH = 255
PARTS = ("queues", "types", "ids", "failure_reasons", "after", "before", "all_queues")
_INT32 = range(-(2**31), 2**31)
_YEARS = range(1900, 3000)


def clean_filter(data: object, table: Table) -> Filter:
    if not isinstance(data, Mapping):
        raise invalid("filter", _('Send an object, such as {"queues": ["mail"]}.'))
    if unknown := sorted(map(str, set(data) - set(PARTS))):
        raise _bad(
            unknown[0][:50], _("Unknown part. The known ones are: %(names)s.") % {"names": ", ".join(PARTS)}
        )
    everything = data.get("all_queues", False)
    if not isinstance(everything, bool):
        raise _bad("all_queues", _("Write true, or leave it out."))
    if everything and "queues" in data:
        raise _bad("all_queues", _("Name some queues or choose all of them, not both."))
    if "failure_reasons" in data and table != Table.DLQ:
        raise _bad("failure_reasons", _("Only DLQ rows have a failure reason. Leave this part out."))
    result = Filter(
        queues=_names(data, "queues", MAX_NAMES, MAX_NAME_LENGTH),
        types=_names(data, "types", MAX_NAMES, MAX_NAME_LENGTH),
        ids=_names(data, "ids", MAX_IDS, MAX_ID_LENGTH),
        failure_reasons=_reasons(data),
        after=_moment(data, "after"),
        before=_moment(data, "before"),
    )
    if not (result.queues or result.ids or everything):
        raise invalid("filter", _('Name queues or ids, or choose all queues ("all_queues": true).'))
    if result.after and result.before and result.after >= result.before:
        raise _bad("after", _("This must be earlier than the end of the period, or nothing can match."))
    return result


def abridged(chosen: Filter, *, most_ids: int = 20) -> dict[str, Any]:
    """The filter as JSON small enough for terms and audit entries. `id_count` marks a shortened list."""
    data = chosen.as_json()
    if len(chosen.ids) > most_ids:
        data |= {"ids": data["ids"][:most_ids], "id_count": len(chosen.ids)}
    return data


def _bad(part: str, message: str) -> ValidationError:
    return invalid("filter", f"{part}: {message}")


def _items(data: Mapping[str, Any], part: str, most: int) -> list[Any]:
    if part not in data:
        return []
    items = data[part]
    if not isinstance(items, list | tuple) or not items:
        raise _bad(part, _("Give a list of at least one value, or leave this part out."))
    if len(items) > most:
        raise _bad(part, _("Give at most %(limit)d values.") % {"limit": most})
    return list(items)


def _names(data: Mapping[str, Any], part: str, most: int, longest: int) -> tuple[str, ...]:
    names: dict[str, str] = {}
    for number, name in enumerate(_items(data, part, most), 1):
        if not isinstance(name, str) or not name.strip() or not is_storable(name):
            raise _bad(part, _("Value %(number)d must be text that is not blank.") % {"number": number})
        if len(name) > longest:
            message = _("Value %(number)d is longer than %(limit)d characters, so it can match nothing.")
            raise _bad(part, message % {"number": number, "limit": longest})
        names.setdefault(fold(name), name)
    return tuple(names.values())


def _reasons(data: Mapping[str, Any]) -> tuple[int, ...]:
    numbers = _items(data, "failure_reasons", MAX_NAMES)
    if not all(type(number) is int and number in _INT32 for number in numbers):
        raise _bad("failure_reasons", _("Give whole numbers, such as 7 for Timeout."))
    return tuple(dict.fromkeys(numbers))


def _moment(data: Mapping[str, Any], part: str) -> datetime | None:
    if part not in data:
        return None
    try:
        moment = data[part] if isinstance(data[part], datetime) else datetime.fromisoformat(data[part])
    except (TypeError, ValueError):
        moment = None
    if moment is None or moment.tzinfo is None or moment.year not in _YEARS:
        raise _bad(part, _("Write a time with its offset, such as 2026-01-31T00:00:00Z."))
    return moment.astimezone(UTC)
