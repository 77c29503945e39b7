"""Handing an export to a person, one file in memory at a time.

A file is checked before any of it is sent. Damage further on breaks the download off, and both forms show
that: a gzip stream then lacks its end, and a tar falls short of its announced length.
"""

import tarfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _
from django.utils.translation import gettext_noop

from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import BEGIN_DOWNLOAD, DOWNLOAD_EXPORT, Subject
from retention.audit.models import Outcome
from retention.audit.recording import change, record, refusals
from retention.core import shares
from retention.core.actors import Actor
from retention.core.errors import ExpectedFailure
from retention.exports import manifests, names, reading, replacements, storage, writing
from retention.exports.models import Export, ExportFile
from retention.storage.errors import DamagedExport, ExportError

_GZIP_FRAMING = 16 + zlib.MAX_WBITS
_TAR_END = bytes(2 * tarfile.BLOCKSIZE)


class Form(models.TextChoices):
    ROWS = "rows.jsonl.gz", _("Rows, decrypted")
    FILES = "files.tar", _("Files as stored")


@dataclass(frozen=True)
class Download:
    name: str
    content_type: str
    chunks: Iterator[bytes]
    size: int | None = None


def download_export(actor: Actor, run_id: int, *, form: Form) -> Download:
    with refusals(actor, DOWNLOAD_EXPORT, Subject("export", run_id)):
        require(actor, Role.PAYLOAD_READER)
        export = writing.kept_export(run_id)
    shares.DOWNLOADS.take()
    files = list(export.kept_files())
    read = reading.read_lines if form == Form.ROWS else reading.stored_bytes
    name = f"{names.folder_of(run_id)}-{form.value}"
    details = {"form": form.value, "files": len(files), "rows": sum(file.row_count for file in files)}
    try:
        # What is known to be wrong is said now, while there can still be an error page.
        for file in files:
            if file.problem or file is files[0]:
                read(file, actor)
        if form == Form.ROWS:
            download = Download(name, "application/gzip", _rows(actor, files))
        else:
            download = _tar(actor, name, export)
    except ExportError as error:
        _record_end(actor, export, details, str(error))
        raise
    with change(actor, DOWNLOAD_EXPORT, export.subject):
        writing.kept_export(run_id)
        record(actor, BEGIN_DOWNLOAD, export.subject, details=details)
    return replace(download, chunks=_to_the_end(actor, export, details, download.chunks))


def _to_the_end(
    actor: Actor, export: Export, details: dict[str, Any], chunks: Iterator[bytes]
) -> Iterator[bytes]:
    """The history says "downloaded" only once the last byte has been handed over."""
    problem = "The download broke off before its end."
    try:
        yield from chunks
        problem = ""
    except ExpectedFailure as error:
        problem += f" {error}"
        raise
    finally:
        _record_end(actor, export, details, problem)


def _record_end(actor: Actor, export: Export, details: dict[str, Any], problem: str) -> None:
    outcome = Outcome.FAILED if problem else Outcome.OK
    record(actor, DOWNLOAD_EXPORT, export.subject, details=details, reason=problem, outcome=outcome)


def _rows(actor: Actor, files: list[ExportFile]) -> Iterator[bytes]:
    packer = zlib.compressobj(1, wbits=_GZIP_FRAMING)
    for file in files:
        yield packer.compress(reading.read_lines(file, actor))
    yield packer.flush()


def _tar(actor: Actor, name: str, export: Export) -> Download:
    folder = names.folder_of(export.run_id)
    replacements.learn_of_replacements(storage.files_in(folder))  # before any size is announced
    files = list(export.kept_files())

    def header(member: str, size: int) -> bytes:
        info = tarfile.TarInfo(member)
        info.size, info.mode, info.mtime = size, 0o600, int(export.written_at.timestamp())
        return info.tobuf()

    def padding(size: int) -> bytes:
        return bytes(-size % tarfile.BLOCKSIZE)

    def members() -> Iterator[bytes]:
        for file in files:
            announced, content = file.name, reading.stored_bytes(file, actor)
            if file.name != announced:
                message = gettext_noop("An erasure has replaced the export file %(name)s. Download it again.")
                raise ExportError(message % {"name": announced})
            yield header(file.name, file.size) + content + padding(file.size)

    documents = {f"{folder}/manifest.json": manifests.signed_manifest(export, files)}
    for step in replacements.Succession(folder).leading_to(files):
        with suppress(DamagedExport):  # verification reports it, and the files are good without it
            documents[step.record_name] = storage.read(step.record_name)
    start = b"".join(
        header(member, len(text)) + text + padding(len(text)) for member, text in documents.items()
    )
    size = sum(len(header(file.name, file.size)) + file.size + len(padding(file.size)) for file in files)
    return Download(
        name, "application/x-tar", chain([start], members(), [_TAR_END]), len(start) + size + len(_TAR_END)
    )
