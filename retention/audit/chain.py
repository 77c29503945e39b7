"""How an entry is hashed."""

from datetime import UTC

from approvals.canonical import digest_of
from retention.audit.models import Entry

_HASHED = (
    "id",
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


def hash_of(entry: Entry) -> str:
    content = {name: getattr(entry, name) for name in _HASHED}
    return digest_of({**content, "at": entry.at.astimezone(UTC).isoformat(timespec="microseconds")})
