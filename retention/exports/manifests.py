"""The signed list of an export's files, which lets someone check them without the console."""

import json
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.utils.translation import gettext_noop

from retention.exports import names, storage
from retention.exports.models import Export, ExportFile
from retention.keys import signing
from retention.keys.errors import BadSignature, KeyProblem
from retention.storage.errors import DamagedExport, ExportError
from retention.store.tables import Table

FORMAT = "retention-console/export"
VERSION = 1


def listing(file: ExportFile) -> dict[str, Any]:
    return {
        "name": names.base_name(file.name),
        "sha256": file.sha256,
        "size": file.size,
        "row_count": file.row_count,
        "encryption_key": file.encryption_key or None,
    }


def signed_manifest(export: Export, files: list[ExportFile]) -> bytes:
    spec = Table(export.table).spec
    document = {
        "format": FORMAT,
        "version": VERSION,
        "environment": settings.RETENTION_ENVIRONMENT,
        "run": export.run_id,
        "table": export.table,
        "table_name": spec.name,
        "columns": [
            {"name": column.name, "type": column.kind.value, "size": column.size, "nullable": column.nullable}
            for column in spec.columns
        ],
        "written_at": export.written_at.isoformat(),
        "row_count": sum(file.row_count for file in files),
        "size": sum(file.size for file in files),
        "files": [listing(file) for file in files],
    }
    return signed(document)


def signed(document: dict[str, Any]) -> bytes:
    try:
        return json.dumps(signing.sign(document), indent=2).encode() + b"\n"
    except KeyProblem as problem:
        raise ExportError(str(problem)) from problem


def read_manifest(name: str, format: str = FORMAT) -> dict[str, Any]:
    content = storage.read(name)
    try:
        document = signing.verify(json.loads(content))
    except (ValueError, RecursionError):
        raise DamagedExport(gettext_noop("The manifest %(name)s is not JSON.") % {"name": name}) from None
    except BadSignature as problem:
        raise DamagedExport(
            gettext_noop("The manifest %(name)s cannot be trusted. %(problem)s")
            % {"name": name, "problem": problem}
        ) from problem
    except KeyProblem as problem:
        raise ExportError(str(problem)) from problem
    if (document.get("format"), document.get("version")) != (format, VERSION):
        raise DamagedExport(
            gettext_noop("The manifest %(name)s was replaced by a document of another kind.") % {"name": name}
        )
    return document


def files_listed_by(manifest: str) -> set[str]:
    return {f"{names.folder_of_file(manifest)}/{file['name']}" for file in read_manifest(manifest)["files"]}


def listed_files(present: list[str]) -> set[str]:
    """By those of one folder's manifests that can be trusted."""
    listed: set[str] = set()
    for name in filter(names.is_manifest, present):
        with suppress(DamagedExport):
            listed |= files_listed_by(name)
    return listed
