"""Writing a batch's copy before the batch is deleted, and recording which files make up each export."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from pyrage.x25519 import Identity

from approvals.errors import Conflict
from retention.clocks.services import latest_now
from retention.core.errors import ExpectedFailure
from retention.exports import codec, manifests, names, storage
from retention.exports.models import Export, ExportFile
from retention.exports.removal import Values, remove_file
from retention.keys import keyring
from retention.keys.errors import KeyProblem
from retention.storage.errors import DamagedExport, ExportError
from retention.store.rows import WholeRow
from retention.store.tables import Table

# A file that is not registered this soon never will be. That is what makes it safe to clear strays later.
REGISTER_WITHIN = timedelta(hours=1)


class Life(NamedTuple):
    """How long the copy of some rows must stay."""

    span: timedelta
    follows_safeguard: bool = True  # whether a longer `export_keep_days` would keep it longer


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

    key = key_for_new_file()
    started_at = timezone.now()
    name = names.new_batch_name(run_id, table, encrypted=key is not None)
    row_count, plain = len(lines), b"".join(lines)
    del lines  # a batch can be tens of megabytes
    content = codec.pack(plain, key)
    written = [whole.values for whole in rows if whole.row.key not in unexportable]
    save_and_read_back(name, content, plain, key, rows=written)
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


def key_for_new_file(*, must_encrypt: bool = False) -> Identity | None:
    if settings.RETENTION_EXPORT_ENCRYPTION == "none" and not must_encrypt:
        return None
    try:
        return keyring.encryption_key()
    except KeyProblem as problem:
        raise ExportError(str(problem)) from problem


def save_and_read_back(
    name: str, content: bytes, plain: bytes, key: Identity | None, *, rows: Sequence[Values] | None = None
) -> None:
    storage.save(name, content)
    if not _reads_back(name, content, plain, key):
        with suppress(ExpectedFailure):
            remove_file(name, rows=rows)
        raise ExportError(
            gettext_noop("The export file %(name)s did not read back as it was written.") % {"name": name}
        )


def _reads_back(name: str, content: bytes, plain: bytes, key: Identity | None) -> bool:
    try:
        stored = storage.read(name)
        return stored == content and codec.unpack(stored, [key] if key else None) == plain
    except (DamagedExport, *codec.UNREADABLE):
        return False


class StaleFile(ExportError):
    """Its worker stood still, or the clock jumped. Writing the batch again cures it."""


def kept_export(run_id: int) -> Export:
    export = Export.objects.get(run_id=run_id)
    if export.removed_at:
        message = _("The export of run %(run)s was removed on %(date)s.")
        raise Conflict(message % {"run": run_id, "date": export.removed_at.date()}, "export_removed")
    return export


def register_file(*, run_id: int, table: Table, written: WrittenFile, life: Life) -> ExportFile:
    """Call in the transaction that journals the batch's intent. An export's life only ever lengthens."""
    if timezone.now() - written.written_at > REGISTER_WITHIN:
        raise StaleFile(
            gettext_noop("The export file %(name)s was written too long ago to be relied on.")
            % {"name": written.name}
        )
    now = latest_now()
    first = {"created_at": now, "written_at": now, "expires_at": now, "follows_safeguard": False}
    export, _created = Export.objects.get_or_create(run_id=run_id, defaults={"table": table, **first})
    if export.removed_at:
        raise ExportError(
            gettext_noop("The export of run %(run)s was removed, so this run cannot go on. Start another.")
            % {"run": run_id}
        )
    export.written_at, export.expires_at = (
        max(export.written_at, now),
        max(export.expires_at, now + life.span),
    )
    export.follows_safeguard |= life.follows_safeguard
    export.revision = F("revision") + 1
    export.save(update_fields=["written_at", "expires_at", "follows_safeguard", "revision"])
    return ExportFile.objects.create(
        export_id=export.pk,
        name=written.name,
        sha256=written.sha256,
        size=written.size,
        row_count=written.row_count,
        encryption_key=written.encryption_key,
    )


@transaction.atomic
def discard_file(file: ExportFile) -> None:
    """The batch deleted nothing, so its file no longer counts. A chore removes it once that is safe."""
    now = timezone.now()
    if ExportFile.objects.filter(pk=file.pk, discarded_at=None).update(discarded_at=now):
        Export.objects.filter(pk=file.export_id).update(revision=F("revision") + 1)
        file.discarded_at = now


def write_manifest(run_id: int) -> None:
    """Bring the run's manifest up to date, if it has an export. Call outside any transaction."""
    export = Export.objects.filter(run_id=run_id, removed_at=None).first()
    if export is None or export.manifest_revision == export.revision:
        return
    name = names.new_manifest_name(run_id)
    storage.save(name, manifests.signed_manifest(export, list(export.kept_files())))
    unchanged = Export.objects.filter(
        pk=export.pk, revision=export.revision, manifest_name=export.manifest_name, removed_at=None
    )
    ours_counts = unchanged.update(manifest_name=name, manifest_revision=export.revision)
    if superseded := export.manifest_name if ours_counts else name:
        with suppress(ExportError):  # a spare manifest does no harm
            remove_file(superseded)
