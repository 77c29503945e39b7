"""A certificate as a page and as a file."""

import json

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from retention.erasures.certificates import certificate_of
from retention.erasures.models import Erasure
from retention.erasures.review import totals_of
from retention.receipts.views.receipt import doubt_about
from retention.runs.models import RunState

_MOST_PRINTED = 25  # replaced files; the signed file has them all


@require_safe
def page(request: HttpRequest, pk: int, edition: int | None = None) -> HttpResponse:
    """Shows the signed file itself, never the records that it was made from."""
    stored = certificate_of(get_object_or_404(Erasure, pk=pk), edition)
    signed = json.loads(stored.text)
    document = signed["document"]
    context = {
        "stored": stored,
        "file_name": stored.file_name,
        "certificate": document,
        "signature": signed["signature"],
        "doubt": doubt_about(signed),
        "editions": sorted(stored.erasure.certificates.values_list("edition", flat=True)),
        "state": RunState(document["state"]).label,
        "erased": sum(document["erased"].values()),
        "totals": totals_of(document["found"], document["erased"]),
        "rows_read_again": sum((document["second_scan"] or {}).get("rows_read", {}).values()),
        "replacements": [
            each | {"folder": each["record"].partition("/")[0]}
            for each in document["replacements"][:_MOST_PRINTED]
        ],
        "more_replacements": len(document["replacements"][_MOST_PRINTED:]),
    }
    return render(request, "erasures/certificate.html", context)


@require_safe
def file(request: HttpRequest, pk: int, edition: int) -> HttpResponse:
    stored = certificate_of(get_object_or_404(Erasure, pk=pk), edition)
    disposition = content_disposition_header(True, stored.file_name) or ""
    return HttpResponse(stored.text, "application/json", headers={"Content-Disposition": disposition})
