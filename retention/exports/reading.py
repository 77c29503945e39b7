"""Reading an export. Nothing is handed on before it matches the checksum taken when it was written.

Damage to a known file is recorded here, as found by `actor`. Read outside any transaction, or the error
would roll that record back.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.utils.translation import gettext_noop
from pyrage.x25519 import Identity

from retention.core.actors import WORKER, Actor
from retention.exports import codec, damage, replacements, storage
from retention.exports.models import ExportFile
from retention.keys import files as key_files
from retention.keys.errors import KeyProblem
from retention.storage.errors import DamagedExport, ExportError


def read_file(file: ExportFile, actor: Actor = WORKER) -> list[dict[str, Any]]:
    """Each row's columns, exactly as they were. This is the whole check of a file."""
    lines = read_lines(file, actor)
    with _noting_damage(file, actor), _unpacking(file.name):
        rows = codec.decode_rows(lines)
        if len(rows) != file.row_count:
            raise DamagedExport(
                gettext_noop("The export file %(name)s holds %(found)s rows, not %(expected)s.")
                % {"name": file, "found": f"{len(rows):,}", "expected": f"{file.row_count:,}"}
            )
    damage.note_intact(file)
    return rows


def read_lines(file: ExportFile, actor: Actor = WORKER) -> bytes:
    content = stored_bytes(file, actor)
    with _noting_damage(file, actor), _unpacking(file.name):
        return codec.unpack(content, _keys_for(file))


def stored_bytes(file: ExportFile, actor: Actor = WORKER) -> bytes:
    """The file as it is stored, still compressed and encrypted."""
    with _noting_damage(file, actor):
        return _checked_content(file)


def _checked_content(file: ExportFile) -> bytes:
    try:
        content = storage.read(file.name)
    except DamagedExport:
        if not replacements.follow(file):
            raise
        return _checked_content(file)
    if len(content) != file.size:
        raise DamagedExport(
            gettext_noop(
                "The export file %(name)s has %(found)s bytes, not %(expected)s: "
                "it was truncated or replaced."
            )
            % {"name": file, "found": f"{len(content):,}", "expected": f"{file.size:,}"}
        )
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise DamagedExport(
            gettext_noop("The export file %(name)s does not match its checksum: it was damaged or replaced.")
            % {"name": file}
        )
    return content


def read_unknown_file(name: str) -> list[dict[str, Any]]:
    """A file that the console has no checksum for. Good for judging the file, never for a restore."""
    return open_any_file(name, None).rows


class Opened(NamedTuple):
    content: bytes  # as stored
    lines: bytes
    rows: list[dict[str, Any]]


def open_any_file(name: str, known: ExportFile | None) -> Opened:
    """A batch's file, whether or not the console has a record of it."""
    if known:
        content, keys = stored_bytes(known), _keys_for(known)
    else:
        content, keys = storage.read(name), list(_held_keys().values()) if name.endswith(".age") else None
    with _unpacking(name):
        lines = codec.unpack(content, keys)
        rows = codec.decode_rows(lines)
    if known and len(rows) == known.row_count:
        damage.note_intact(known)
    return Opened(content, lines, rows)


@contextmanager
def _noting_damage(file: ExportFile, actor: Actor) -> Iterator[None]:
    try:
        yield
    except DamagedExport as problem:
        damage.note_damaged(actor, file, str(problem))
        raise


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except codec.UNREADABLE:
        # Without the cause, which may quote the content.
        raise DamagedExport(
            gettext_noop("The export file %(name)s cannot be unpacked.") % {"name": name}
        ) from None


def _keys_for(file: ExportFile) -> list[Identity] | None:
    if not file.encryption_key:
        return None
    if (key := _held_keys().get(file.encryption_key)) is None:
        raise ExportError(
            gettext_noop("The export file %(name)s needs the key %(key)s, which is not in %(path)s.")
            % {
                "name": file,
                "key": file.encryption_key,
                "path": key_files.folder() / key_files.ENCRYPTION_FILE,
            }
        )
    return [key]


def _held_keys() -> dict[str, Identity]:
    try:
        return key_files.load().encryption
    except KeyProblem as problem:
        raise ExportError(str(problem)) from problem
