"""What the files of an export are called.

Each name is unique and written once. A console restored from a backup hands out run ids a second time, so
even a manifest must not take the name of another.
"""

import re
import secrets
from datetime import UTC, datetime

from django.utils import timezone

from retention.core.durable import PARTIAL_SUFFIX
from retention.store.tables import Table

_TIME = "%Y%m%dT%H%M%S%fZ"
_FOLDER = re.compile(r"run-(\d{1,18})", re.ASCII)
_BATCH = re.compile(
    rf"run-\d+/(?P<table>{'|'.join(Table.values)})-(?P<time>\d{{8}}T\d{{12}}Z)-[0-9a-f]{{16}}\.v1\.jsonl\.gz"
    r"(?:\.age)?(?:\.\w+\.partial)?",
    re.ASCII,
)
_PARTIAL_DOCUMENT = re.compile(
    r"run-\d+/(?:manifest|replacement)-(?P<time>\d{8}T\d{12}Z)-[0-9a-f]{16}\.json\.\w+\.partial", re.ASCII
)


def folder_of(run_id: int) -> str:
    return f"run-{run_id}"


def run_of(folder: str) -> int | None:
    return int(found[1]) if (found := _FOLDER.fullmatch(folder)) else None


def new_batch_name(run_id: int, table: Table, *, encrypted: bool) -> str:
    return f"{folder_of(run_id)}/{table}-{_unique()}.v1.jsonl.gz{'.age' if encrypted else ''}"


def new_manifest_name(run_id: int) -> str:
    return f"{folder_of(run_id)}/manifest-{_unique()}.json"


def new_record_name(run_id: int) -> str:
    return f"{folder_of(run_id)}/replacement-{_unique()}.json"


def folder_of_file(name: str) -> str:
    return name.partition("/")[0]


def run_of_file(name: str) -> int:
    return run_of(folder_of_file(name)) or 0


def is_record(name: str) -> bool:
    return base_name(name).startswith("replacement-") and name.endswith(".json")


def base_name(name: str) -> str:
    return name.rpartition("/")[2]


def is_manifest(name: str) -> bool:
    return base_name(name).startswith("manifest-") and name.endswith(".json")


def is_partial(name: str) -> bool:
    return name.endswith(PARTIAL_SUFFIX)


def is_partial_document(name: str, *, before: datetime | None = None) -> bool:
    """Part of a manifest or of a record."""
    found = _PARTIAL_DOCUMENT.fullmatch(name)
    return bool(found and (before is None or found["time"] < before.astimezone(UTC).strftime(_TIME)))


def batch_facts(name: str) -> tuple[Table, datetime] | None:
    """The table and the time in the name of a batch's file, whole or partly written."""
    if not (found := _BATCH.fullmatch(name)):
        return None
    try:
        return Table(found["table"]), datetime.strptime(found["time"], _TIME).replace(tzinfo=UTC)
    except ValueError:
        return None


def _unique() -> str:
    return f"{timezone.now().astimezone(UTC).strftime(_TIME)}-{secrets.token_hex(8)}"
