"""A filtered view of the history as a file, streamed."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from approvals.canonical import canonical
from retention.audit.access import require_auditor
from retention.audit.actions import EXPORT, HISTORY
from retention.audit.chain import HASHED, content_of
from retention.audit.models import Entry
from retention.audit.recording import change, record
from retention.audit.search import Query, every_match
from retention.core import shares
from retention.core.actors import Actor

CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/x-ndjson"}
# With their full-width forms, which some spreadsheets also evaluate.
_SIGNS = "=+-@\uff1d\uff0b\uff0d\uff20"
# A spreadsheet set to split at semicolons or tabs ignores our quotes, and starts a cell after each of these.
_FORMULA_START = re.compile(rf"""(^|[;\t\r\n])(?=[\s"]*[{re.escape(_SIGNS)}])""")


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


def document_of(entry: Entry) -> dict[str, Any]:
    return {**content_of(entry), "hash": entry.hash}


def _json_lines(chunks: Iterator[list[Entry]]) -> Iterator[bytes]:
    for entries in chunks:
        yield b"".join(canonical(document_of(entry)) + b"\n" for entry in entries)


def _csv(chunks: Iterator[list[Entry]]) -> Iterator[bytes]:
    # Without the mark, Excel reads UTF-8 as the local code page.
    yield codecs.BOM_UTF8 + _rows([[*HASHED, "hash"]])
    for entries in chunks:
        yield _rows([_cell(value) for value in document_of(entry).values()] for entry in entries)


def _rows(rows: Iterable[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _cell(value: Any) -> str:
    if value is None:
        return ""
    text = json.dumps(value, ensure_ascii=False, sort_keys=True) if isinstance(value, dict) else str(value)
    text = _FORMULA_START.sub(r"\1'", text)
    return f"'{text}" if text.startswith(("\t", "\r", "\n")) else text
