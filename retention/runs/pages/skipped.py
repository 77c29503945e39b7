"""The rows that a run left alone, and why."""

from typing import Any, NamedTuple

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from retention.runs.models import UNDONE, FrozenRow, Run, RunKind, Skip
from retention.web.paging import keyset_page

_MEANINGS = {
    Skip.CHANGED: _("Edited, or requeued and failed again. The newer version stays."),
    Skip.HELD: _("A hold beats any approval."),
    Skip.MISSING: _("No longer in this table when its turn came."),
    Skip.TOO_YOUNG: _("The minimum retention in force keeps it."),
    Skip.LOCKED: _("Work left undone. Resuming the run tries again."),
    Skip.UNEXPORTABLE: _("Work left undone. Nothing is deleted without its copy."),
    Skip.REFERENCED: _("Work left undone. Remove the references, then resume the run."),
    Skip.IN_DOUBT: _("This run may or may not have deleted them. Any copy is kept, and can be restored."),
}
_IN_A_RESTORE = {
    Skip.MISSING: (_("No export: it cannot be undone"), _("It was deleted without an export.")),
    Skip.UNEXPORTABLE: (_("In a damaged file"), _("Put back a good copy of the file, then resume the run.")),
    Skip.IN_DOUBT: (
        Skip.IN_DOUBT.label,
        _("They are in the job store, and this run may have put them there."),
    ),
}


class Skipped(NamedTuple):
    reason: str
    label: Any
    meaning: Any
    rows: int
    is_undone: bool


def skips_of(run: Run) -> list[Skipped]:
    words = _IN_A_RESTORE if run.kind == RunKind.RESTORE else {}
    skips = []
    for skip in Skip:
        if rows := run.skipped[skip]:
            label, meaning = words.get(skip, (skip.label, _MEANINGS[skip]))
            skips.append(Skipped(skip.value, label, meaning, rows, skip in (*UNDONE, Skip.IN_DOUBT)))
    return skips


@require_safe
def skipped(request: HttpRequest, run_id: int, reason: str) -> HttpResponse:
    run = Run.objects.get(pk=run_id)
    chosen = next((each for each in skips_of(run) if each.reason == reason), None)
    if chosen is None:
        raise Http404
    page = keyset_page(request, FrozenRow.objects.filter(rowset_id=run.rowset_id or 0, skipped=reason))
    return render(request, "runs/skipped.html", {"run": run, "skipped": chosen, "page": page})
