"""A filtered view of the history as a file, streamed."""

from collections.abc import Iterator
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from approvals.canonical import canonical
from retention.audit.access import require_auditor
from retention.audit.actions import EXPORT, HISTORY
from retention.audit.chain import HASHED, document_of
from retention.audit.lines import Line, lines_of
from retention.audit.models import Entry
from retention.audit.recording import change, record
from retention.audit.search import Query, every_match
from retention.core import shares, spreadsheets
from retention.core.actors import Actor

CONTENT_TYPES = {"csv": spreadsheets.CONTENT_TYPE, "jsonl": "application/x-ndjson"}


def download(actor: Actor, *, query: Query, extension: str) -> StreamingHttpResponse:
    """The matches up to the entry that records this export, which is written before anything is sent."""
    shares.DOWNLOADS.take()
    with change(actor, EXPORT, HISTORY):
        require_auditor(actor)
        filters = {name: value for name, value in vars(query).items() if value}
        own = record(actor, EXPORT, HISTORY, details={"format": extension, "filter": filters})
    chunks = every_match(query, below=own.id + 1)
    name = f"audit-{own.at:%Y%m%d-%H%M%S}.{extension}"
    return StreamingHttpResponse(
        _csv(chunks) if extension == "csv" else _json_lines(chunks),
        content_type=CONTENT_TYPES[extension],
        headers={"Content-Disposition": content_disposition_header(True, name), "Cache-Control": "no-store"},
    )


def _json_lines(chunks: Iterator[list[Entry]]) -> Iterator[bytes]:
    for entries in chunks:
        yield b"".join(canonical(document_of(entry)) + b"\n" for entry in entries)


def _csv(chunks: Iterator[list[Entry]]) -> Iterator[bytes]:
    yield spreadsheets.heading([*HASHED, "hash", "requested_by", "approved_by", "copy", "altered"])
    for entries in chunks:
        yield spreadsheets.rows(map(_values, lines_of(entries)))


def _values(line: Line) -> list[Any]:
    found = line.provenance
    derived = [
        found.requested_by,
        ", ".join(found.approved_by),
        found.copy,
        "yes" if line.is_doubtful else "",
    ]
    return [*document_of(line.entry).values(), *derived]
