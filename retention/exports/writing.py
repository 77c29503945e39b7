"""Writing one batch's copy, before the batch is deleted."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from django.conf import settings
from django.utils import timezone
from pyrage.x25519 import Identity

from retention.core.failures import ExpectedFailure
from retention.exports import codec, names, storage
from retention.exports.errors import DamagedExport, ExportError
from retention.exports.removal import remove_file
from retention.keys import keyring
from retention.keys.errors import KeyProblem
from retention.store.rows import WholeRow
from retention.store.tables import Table


@dataclass(frozen=True)
class WrittenFile:
    name: str = ""  # empty if no row could be written
    sha256: str = ""
    size: int = 0
    row_count: int = 0
    unexportable: set[str] = field(default_factory=set)  # keys of the rows left out
    encryption_key: str = ""
    written_at: datetime = field(default_factory=timezone.now)


def write_batch(*, run_id: int, table: Table, rows: Sequence[WholeRow]) -> WrittenFile:
    """On return the file is durable and has been read back. Writes nothing to the console database."""
    lines, unexportable = [], set()
    for whole in rows:
        if (line := codec.encode_row(whole.values)) is None:
            unexportable.add(whole.row.key)
        else:
            lines.append(line)
    if not lines:
        return WrittenFile(unexportable=unexportable)

    key = _key()
    started_at = timezone.now()
    name = names.new_batch_name(run_id, table, encrypted=key is not None)
    row_count, plain = len(lines), b"".join(lines)
    del lines  # a batch can be tens of megabytes
    content = codec.pack(plain, key)
    storage.save(name, content)
    if not _reads_back(name, content, plain, key):
        with suppress(ExpectedFailure):
            remove_file(name, rows=[whole.values for whole in rows if whole.row.key not in unexportable])
        raise ExportError(f"The export file {name} did not read back as it was written.")
    return WrittenFile(
        name=name,
        sha256=hashlib.sha256(content).hexdigest(),
        size=len(content),
        row_count=row_count,
        unexportable=unexportable,
        encryption_key=str(key.to_public()) if key else "",
        written_at=started_at,
    )


def abandon(written: WrittenFile) -> None:
    """For a file that is certainly named by no intent. One that stays is judged again later, as a stray."""
    with suppress(ExpectedFailure):
        remove_file(written.name)


def _key() -> Identity | None:
    if settings.RETENTION_EXPORT_ENCRYPTION == "none":
        return None
    try:
        return keyring.encryption_key()
    except KeyProblem as problem:
        raise ExportError(str(problem)) from problem


def _reads_back(name: str, content: bytes, plain: bytes, key: Identity | None) -> bool:
    try:
        stored = storage.read(name)
        return stored == content and codec.unpack(stored, [key] if key else None) == plain
    except (DamagedExport, *codec.UNREADABLE):
        return False
