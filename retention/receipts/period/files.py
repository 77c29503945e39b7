"""The report as a signed file, and its deletions as CSV. The history records each file that is given out."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from retention.audit.actions import HISTORY, ISSUE_REPORT
from retention.audit.recording import record, refusals
from retention.core import spreadsheets
from retention.core.actors import Actor
from retention.keys.signing import sign
from retention.receipts.period.document import period_report
from retention.receipts.period.periods import Period

_COLUMNS = (
    "run",
    "kind",
    "table",
    "deleted",
    "in_doubt",
    "requested_by",
    "approved_by",
    "waivers",
    "copy",
    "state",
    "queued_at",
    "ended_at",
    "request",
    "policy",
    "queue",
    "started_by",
    "deleted_earlier",
    "reason",
    "not_before",
    "type",
    "failure_reason",
    "copy_kept_until",
    "reference",
    "erased_from_exports",
)


def _signed(report: dict[str, Any]) -> bytes:
    # ASCII only, so that no editor or mail program can change it by re-encoding.
    return json.dumps(sign(report), indent=2).encode() + b"\n"


def _csv(report: dict[str, Any]) -> bytes:
    history = "intact" if report["verification"]["intact"] else "damaged"
    references = {each["request"]: each["reference"] for each in report["erasures"]}
    lines = [{**each, "reference": references.get(each["request"])} for each in report["deletions"]]
    lines += map(_line_of_erasure, report["erasures"])
    rows = ([history, *(_plain(line.get(name)) for name in _COLUMNS)] for line in lines)
    return spreadsheets.heading(["history", *_COLUMNS]) + spreadsheets.rows(rows)


def _line_of_erasure(erasure: dict[str, Any]) -> dict[str, Any]:
    """Its runs have lines of their own, so it adds nothing to the sum of `deleted`."""
    own = {"kind": "erasure", "table": "exports", "copy": "none", "queued_at": erasure["approved_at"]}
    counts = {"deleted": 0, "in_doubt": 0, "deleted_earlier": 0}
    return {**erasure, **own, **counts, "erased_from_exports": erasure["erased"]["exports"]}


def _plain(value: Any) -> Any:
    return ", ".join(value) if isinstance(value, list) else value


_FORMS: dict[str, tuple[Callable[[dict[str, Any]], bytes], str]] = {
    "json": (_signed, "application/json"),
    "csv": (_csv, spreadsheets.CONTENT_TYPE),
}


def download(actor: Actor, period: Period, extension: str) -> HttpResponse:
    write, content_type = _FORMS[extension]
    with refusals(actor, ISSUE_REPORT, HISTORY):
        report = period_report(actor, period)
    content = write(report)
    details = {"format": extension, **vars(period), "sha256": hashlib.sha256(content).hexdigest()}
    record(actor, ISSUE_REPORT, HISTORY, details=details)
    warning = "" if report["verification"]["intact"] else "DAMAGED-HISTORY-"
    name = f"{warning}report-{period.after:%Y%m%dT%H%MZ}-{period.before:%Y%m%dT%H%MZ}.{extension}"
    headers = {"Content-Disposition": content_disposition_header(True, name), "Cache-Control": "no-store"}
    return HttpResponse(content, content_type=content_type, headers=headers)
