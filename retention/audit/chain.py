"""How an entry is hashed. docs/reference/audit-format.md promises this for ever."""

from datetime import UTC
from typing import Any

from approvals.canonical import digest_of
from retention.audit.models import Entry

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


def content_of(entry: Entry) -> dict[str, Any]:
    content = {name: getattr(entry, name) for name in HASHED}
    return {**content, "at": entry.at.astimezone(UTC).isoformat(timespec="microseconds")}


def hash_of(entry: Entry) -> str:
    return digest_of(content_of(entry))
