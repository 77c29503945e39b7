"""The state of verification, and the checkpoints."""

from contextlib import suppress
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.audit.breaks import accepted_breaks
from retention.audit.checkpoint_files import NAME, BadCheckpoint, Place, places
from retention.audit.models import ChainHead
from retention.audit.verifications import findings_of, latest_result, request_verification, unfinished
from retention.core import shares
from retention.core.errors import ExpectedFailure
from retention.web.access import actor_of, requires
from retention.web.regions import is_htmx, render_region
from retention.worker.health import is_alive

_LISTED = 10


@require_safe
@requires(Role.AUDITOR)
def proof(request: HttpRequest) -> HttpResponse:
    # In this order, a verification that ends in between is seen as running and is polled once more.
    running, result = unfinished(), latest_result()
    context = {
        "running": running,
        "worker_is_silent": running is not None and not is_alive(),
        "verification": result,
        "findings": findings_of(result) if result else [],
        "breaks": accepted_breaks(),
        "head": ChainHead.objects.first() or ChainHead(),
    }
    if is_htmx(request):
        return render_region(request, "audit/proof_state.html", context, stop=running is None)
    return render(request, "audit/proof.html", context)


@require_POST
@requires(Role.AUDITOR)
def verify(request: HttpRequest) -> HttpResponse:
    request_verification(actor_of(request))
    return redirect("audit:proof")


@require_safe
@requires(Role.AUDITOR)
def checkpoints(request: HttpRequest) -> HttpResponse:
    """A region of its own, since the export storage may be slow to answer."""
    shares.STORAGE.take()  # here, or a busy storage would be listed as missing its copies
    contents: list[set[str]] = []
    rows: dict[str, dict[str, Any]] = {}
    problems = []
    for index, place in enumerate(places()):
        try:
            names = place.names()
            contents.append(set(names))
            for name in names[-_LISTED:]:
                row = rows.setdefault(name, {"name": name, "copies": ["missing", "missing"]})
                row["copies"][index] = _examine(place, name, row)
        except ExpectedFailure as error:
            problems.append(str(error))
    context = {
        "rows": [rows[name] for name in sorted(rows, reverse=True)[:_LISTED]],
        "total": len(set().union(*contents)),
        "problems": problems,
    }
    return render_region(request, "audit/checkpoints.html", context, title=_("Checkpoints"))


def _examine(place: Place, name: str, row: dict[str, Any]) -> str:
    try:
        row["checkpoint"] = place.read(name)
    except BadCheckpoint:
        return "damaged"
    return "genuine"


@require_safe
@requires(Role.AUDITOR)
def checkpoint(request: HttpRequest, name: str) -> HttpResponse:
    for place in places() if NAME.fullmatch(name) else ():
        with suppress(BadCheckpoint):
            if place.has(name):
                headers = {"Content-Disposition": content_disposition_header(True, f"checkpoint-{name}")}
                return HttpResponse(place.read(name).content, "application/json", headers=headers)
    raise Http404
