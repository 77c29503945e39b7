"""A receipt as a page and as a file."""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from retention.core.periods import keep_in_words
from retention.exports.models import ExportFile, Replacement
from retention.keys.errors import BadSignature
from retention.keys.signing import verify
from retention.receipts.models import Receipt
from retention.receipts.services import receipt_of
from retention.requests.host import waivers_of
from retention.runs.erased_copies import Erased, replacements_behind
from retention.runs.models import RunKind, RunState, Skip
from retention.runs.wording import scope_of

# What fits on a sheet or two. The file has them all, and the page prints a digest of the whole list.
_MOST_PRINTED = 25


@require_safe
def receipt_page(request: HttpRequest, run_id: int, edition: int | None = None) -> HttpResponse:
    """Shows the signed file itself, never the records that it was made from. Erasures are set apart."""
    stored = receipt_of(run_id, edition)
    signed = json.loads(stored.text)
    receipt = signed["document"]
    files, queues = (receipt["export"] or {}).get("files", []), receipt["totals"]["queues"]
    replaced = _replaced_since(run_id, files)
    since = [step for steps in replaced.values() for step in steps]
    latest = {name: steps[-1] for name, steps in replaced.items()}
    context = {
        "stored": stored,
        "receipt": receipt,
        "signature": signed["signature"],
        "doubt": doubt_about(signed),
        "editions": list(stored.run.receipts.order_by("edition").values_list("edition", flat=True)),
        "kind": RunKind(receipt["run"]["kind"]).label,
        "state": RunState(receipt["run"]["state"]).label,
        "waivers": waivers_of(receipt["terms"]),
        "keep": keep_in_words(receipt["terms"]["keep"]) if "keep" in receipt["terms"] else "",
        "scope": scope_of(receipt["terms"]),
        "skipped": [(Skip(why).label, rows) for why, rows in receipt["totals"]["skipped"].items() if rows],
        "not_reached": _not_reached(receipt),
        "files": [(file, latest.get(file["name"])) for file in files[:_MOST_PRINTED]],
        "erased": Erased(
            rows=sum(step.erased_rows for step in since),
            erasures=tuple(sorted({step.request_id for step in since if step.request_id})),
        ),
        "more_files": len(files[_MOST_PRINTED:]),
        "queues": queues[:_MOST_PRINTED],
        "rows_in_other_queues": sum(queue["rows"] for queue in queues[_MOST_PRINTED:]),
    }
    return render(request, "receipts/receipt.html", context)


def doubt_about(signed: dict[str, Any]) -> str:
    """Why a stored document's signature cannot be trusted, if it cannot."""
    try:
        verify(signed)
    except BadSignature as problem:
        return str(problem)
    return ""


def _replaced_since(run_id: int, files: list[dict[str, Any]]) -> dict[str, list[Replacement]]:
    """By the name under which the receipt lists a file: the steps from that to today's."""
    listed = {file["name"] for file in files}
    return {
        step.old["name"]: steps[at:]
        for steps in replacements_behind(ExportFile.objects.filter(export__run_id=run_id)).values()
        for at, step in enumerate(steps)
        if step.old["name"] in listed
    }


def _not_reached(receipt: dict[str, Any]) -> int | None:
    """Worked out from the signed figures, since receipts of earlier releases do not state it."""
    totals = receipt["totals"]
    if receipt["run"]["kind"] == RunKind.ERASURE:  # its request counts the rows of other places too
        return totals["not_reached"]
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
