"""A receipt as a page and as a file."""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from retention.core.periods import keep_in_words
from retention.keys.errors import BadSignature
from retention.keys.signing import verify
from retention.receipts.models import Receipt
from retention.receipts.services import receipt_of
from retention.requests.host import waivers_of
from retention.runs.models import RunKind, RunState, Skip
from retention.runs.wording import scope_of

# What fits on a sheet or two. The file has them all, and the page prints a digest of the whole list.
_MOST_PRINTED = 25


@require_safe
def receipt_page(request: HttpRequest, run_id: int, edition: int | None = None) -> HttpResponse:
    """Shows the signed file itself, never the records that it was made from."""
    stored = receipt_of(run_id, edition)
    signed = json.loads(stored.text)
    try:
        verify(signed)
        doubt = ""
    except BadSignature as problem:
        doubt = str(problem)
    receipt = signed["document"]
    files, queues = (receipt["export"] or {}).get("files", []), receipt["totals"]["queues"]
    context = {
        "stored": stored,
        "receipt": receipt,
        "signature": signed["signature"],
        "doubt": doubt,
        "editions": list(stored.run.receipts.order_by("edition").values_list("edition", flat=True)),
        "kind": RunKind(receipt["run"]["kind"]).label,
        "state": RunState(receipt["run"]["state"]).label,
        "waivers": waivers_of(receipt["terms"]),
        "keep": keep_in_words(receipt["terms"]["keep"]) if "keep" in receipt["terms"] else "",
        "scope": scope_of(receipt["terms"]),
        "skipped": [(Skip(why).label, rows) for why, rows in receipt["totals"]["skipped"].items() if rows],
        "not_reached": _not_reached(receipt),
        "files": files[:_MOST_PRINTED],
        "more_files": len(files[_MOST_PRINTED:]),
        "queues": queues[:_MOST_PRINTED],
        "rows_in_other_queues": sum(queue["rows"] for queue in queues[_MOST_PRINTED:]),
    }
    return render(request, "receipts/receipt.html", context)


def _not_reached(receipt: dict[str, Any]) -> int | None:
    """Worked out from the signed figures, since receipts of earlier releases do not state it."""
    totals = receipt["totals"]
    if receipt["run"]["kind"] != RunKind.PURGE:
        return None
    return receipt["request"]["row_count"] - totals["deleted"] - sum(totals["skipped"].values())


@require_safe
def receipt_file(request: HttpRequest, run_id: int, edition: int) -> HttpResponse:
    return receipt_response(receipt_of(run_id, edition))


def receipt_response(receipt: Receipt) -> HttpResponse:
    response = HttpResponse(receipt.text, content_type="application/json")
    response["Content-Disposition"] = content_disposition_header(True, receipt.file_name) or ""
    return response
