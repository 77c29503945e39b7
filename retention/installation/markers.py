"""The file that tells our export storage from an empty mount point, and from another console's."""

import json
import secrets
from typing import NamedTuple

from django.apps import apps

from retention.audit.checkpoint_files import DataFolder, stored_names
from retention.audit.models import Verification
from retention.installation.models import Console
from retention.storage import calls

NAME = "retention-console.json"
FORMAT, VERSION = "retention-console/storage", 1
_MAX_BYTES = 4096


class Marker(NamedTuple):
    environment: str
    # A marker that was once left on the bare mount point must not pass for the share's.
    id: str


def read() -> Marker | None:
    try:
        found = json.loads(calls.read(NAME, most=_MAX_BYTES) or b"null")
    except (ValueError, RecursionError):
        return None
    match found:
        case {"environment": str(environment), "id": str(marker_id)} if len(marker_id) == 32:
            return Marker(environment, marker_id)
    return None


def write(environment: str) -> Marker:
    marker = Marker(environment, secrets.token_hex(16))
    document = {"format": FORMAT, "version": VERSION, **marker._asdict()}
    calls.save(NAME, f"{json.dumps(document, indent=2)}\n".encode())
    return marker


def is_our_storage(console: Console, marker: Marker | None) -> bool:
    """It has our marker; or else the newest file that we know; or we know none."""
    if marker and marker.id == console.marker:
        return True
    # By name, since exports are written through this app.
    files = apps.get_model("exports", "ExportFile").objects
    kept = files.filter(discarded_at=None, cleared_at=None, export__removed_at=None, problem="")
    if newest := kept.order_by("-pk").values_list("name", flat=True).first():
        return calls.exists(newest)
    # Earlier releases wrote to the data folder first, so its very newest may never have reached the storage.
    known = max([console.checkpoint, *DataFolder().names()[-2:][:1]])
    if known or Verification.objects.filter(checkpoints__gt=0).exists():
        return any(name >= known for name in stored_names())
    return True
