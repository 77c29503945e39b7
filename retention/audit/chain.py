"""How an entry is stored and hashed. docs/reference/audit-format.md promises this for ever."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, date
from enum import Enum
from typing import Any

from approvals.canonical import digest_of
from retention.audit.models import Entry

# PostgreSQL refuses NUL, and no engine can store half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

HASHED = (
    "id",
    "at",
    "actor",
    "channel",
    "address",
    "action",
    "subject",
    "subject_label",
    "thread",
    "before",
    "after",
    "details",
    "reason",
    "outcome",
    "previous_hash",
)


def storable_text(value: object, limit: int | None = None) -> str:
    text = _UNSTORABLE.sub("\ufffd", str(value))
    if limit is None:
        return text
    # SQL Server measures a column in UTF-16 units, of which an emoji takes two.
    return text.encode("utf-16-le")[: 2 * limit].decode("utf-16-le", "ignore")


def storable_json(value: Any) -> Any:
    match value:
        case Enum():
            return storable_json(value.value)
        case None | int():
            return value
        case float() if math.isfinite(value):
            # PostgreSQL would return 1e+16 as an integer, and -0.0 without its sign.
            return int(value) if value.is_integer() else value
        case Mapping():
            return {storable_text(storable_json(key)): storable_json(inner) for key, inner in value.items()}
        case list() | tuple():
            return [storable_json(inner) for inner in value]
        case set() | frozenset():
            return sorted((storable_json(inner) for inner in value), key=str)
        case date():
            return value.isoformat()
        case _:
            return storable_text(value)


def content_of(entry: Entry) -> dict[str, Any]:
    content = {name: getattr(entry, name) for name in HASHED}
    return {**content, "at": entry.at and entry.at.astimezone(UTC).isoformat(timespec="microseconds")}


def document_of(entry: Entry) -> dict[str, Any]:
    return {**content_of(entry), "hash": entry.hash}


def hash_of(entry: Entry) -> str:
    return digest_of(content_of(entry))
