"""The pages of runs. They read only the console database, so they open while the job store is down."""

from dataclasses import replace
from typing import Any, NamedTuple

from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from approvals import decisions
from retention.core.errors import refusal_of
from retention.exports.lifetime import undo_of
from retention.policies.rules import Rule, period_in_words
from retention.policies.terms import Terms, as_if_approved
from retention.requests.host import waivers_of
from retention.restores.services import check_restorable
from retention.runs.engine.authority import approval_lasts_until
from retention.runs.errors import Cause, detail_in_words
from retention.runs.forms import RunFilterForm
from retention.runs.models import UNDONE, FrozenRow, Pacing, Rewrite, Run, RunKind, Skip, is_leased
from retention.runs.pacing import next_opening, planned_start
from retention.runs.progress import Progress, progress_of, total_of
from retention.runs.rewrites import rewrites_of
from retention.runs.services import can_resume
from retention.runs.transitions import doubt_in_words
from retention.runs.views.controls import controls_for
from retention.runs.wording import scope_of
from retention.safeguards.models import Safeguards
from retention.web.access import actor_of
from retention.web.charts import Chart, batch_times
from retention.web.paging import keyset_page
from retention.web.regions import is_htmx, reload_page, render_region
from retention.worker.health import is_alive

_POLL_SECONDS = 2
_MOST_FILES_NAMED = 20

_MEANINGS = {
    Skip.CHANGED: gettext_lazy("Edited, or requeued and failed again. The newer version stays."),
    Skip.HELD: gettext_lazy("A hold beats any approval."),
    Skip.MISSING: gettext_lazy("No longer in this table when its turn came."),
    Skip.TOO_YOUNG: gettext_lazy("The minimum retention in force keeps it."),
    Skip.LOCKED: gettext_lazy("Work left undone. Resuming the run tries again."),
    Skip.UNEXPORTABLE: gettext_lazy("Work left undone. Nothing is deleted without its copy."),
    Skip.REFERENCED: gettext_lazy("Work left undone. Remove the references, then resume the run."),
    Skip.IN_DOUBT: gettext_lazy(
        "This run may or may not have deleted them. Any copy is kept, and can be restored."
    ),
    Skip.ERASED: gettext_lazy("An erasure has taken them out of the export, or is approved to."),
}
_RESUME_THE_ERASURE = gettext_lazy("Work left undone. Remove the cause, then resume the erasure.")
_IN_AN_ERASURE = {
    Skip.MISSING: gettext_lazy("No longer in this table when its turn came. The second scan looks for it."),
    Skip.LOCKED: _RESUME_THE_ERASURE,
    Skip.REFERENCED: _RESUME_THE_ERASURE,
    Skip.IN_DOUBT: gettext_lazy("This run may or may not have deleted them. The second scan looks for them."),
}
_IN_A_RESTORE = {
    Skip.MISSING: (
        gettext_lazy("No export: it cannot be undone"),
        gettext_lazy("It was deleted without an export."),
    ),
    Skip.UNEXPORTABLE: (
        gettext_lazy("In a damaged file"),
        gettext_lazy("Put back a good copy of the file, then resume the run."),
    ),
    Skip.IN_DOUBT: (
        Skip.IN_DOUBT.label,
        gettext_lazy("They are in the job store, and this run may have put them there."),
    ),
}


@require_safe
def run_list(request: HttpRequest) -> HttpResponse:
    form = RunFilterForm(request.GET)
    if not form.is_valid():
        return render(request, "runs/list.html", {"form": form}, status=400)
    chosen = {name: value for name, value in form.cleaned_data.items() if value}
    page = keyset_page(request, Run.objects.matching(**chosen).select_related("started_by"))
    rewrites = Rewrite.objects.filter(run__in=[run.pk for run in page])
    files = dict(rewrites.values_list("run").annotate(Count("pk")).order_by())
    rows = [(run, total_of(run), sum(run.skips.values()), files.get(run.pk)) for run in page]
    context = {"form": form, "page": page, "rows": rows, "filtered": bool(chosen or page.first_url)}
    return render(request, "runs/list.html", context)


@require_safe
@never_cache
def detail(request: HttpRequest, run_id: int) -> HttpResponse:
    related = ("started_by", "request__requester", "policy", "policy_approval__requester", "source", "hold")
    run = Run.objects.select_related(*related).get(pk=run_id)
    approval = run.approval
    undo = None if run.kind in (RunKind.RESTORE, RunKind.ERASURE) else undo_of(run)
    context = {
        **_progress_context(request, run),
        "poll_every": _POLL_SECONDS if _is_changing(run) else None,
        "approval": approval,
        "approvers": [vote.decider for vote in decisions.approvals(approval)] if approval else [],
        "waivers": waivers_of(run.terms),
        "keep": _period_of(run),
        "scope": scope_of(run.terms),
        "undo": undo,
        "restorable": refusal_of(check_restorable, run) is None and not (undo and undo.erased.is_everything),
        "restores": run.restores.only("kind", "state", "source").order_by("pk"),
        "has_receipt": run.receipts.exists(),
    }
    return render(request, "runs/detail.html", context)


@require_safe
def progress(request: HttpRequest, run_id: int) -> HttpResponse:
    run = Run.objects.get(pk=run_id)
    if not _is_changing(run):
        # Its receipt, export and history have changed too.
        return reload_page() if is_htmx(request) else redirect(run)
    return render_region(request, "runs/progress.html", _progress_context(request, run), title=str(run))


def _is_changing(run: Run) -> bool:
    return run.is_active or bool(run.stopping_as) or run.needs_wrapping_up


def _progress_context(request: HttpRequest, run: Run) -> dict[str, Any]:
    found, pacing = progress_of(run), Pacing.current()
    lacks_worker = run.is_active and not _is_leased(run) and not is_alive()
    if lacks_worker:
        found = replace(found, rows_per_second=None, seconds_left=None)
    context = {
        "run": run,
        "progress": found,
        "rate_decimals": -1 if (found.rows_per_second or 0) < 10 else 0,
        "batch_chart": _batch_chart(found),
        "skips": skips_of(run),
        "controls": controls_for(actor_of(request), run, pacing),
        "cause": Cause(run.cause).label if run.cause else "",
        "detail": detail_in_words(run.cause, run.cause_detail),
        "doubt": doubt_in_words(run, run.in_doubt) if run.in_doubt and run.cause != Cause.IN_DOUBT else "",
        "lacks_worker": lacks_worker,
        "planned_start": planned_start(run, pacing),
    }
    if (files := rewrites_of(run)) and files.total:
        left = run.rewrites.exclude(problem="").order_by("pk")[:_MOST_FILES_NAMED]
        context |= {"files": files, "files_left": left}
    if run.cause == Cause.WINDOW:
        context["window_opens"] = next_opening(pacing.windows, pacing.time_zone, timezone.now())
    if run.kind == RunKind.PURGE and not run.is_active and can_resume(run):
        context["resume_by"] = approval_lasts_until(run)
    return context


def _is_leased(run: Run) -> bool:
    """`cleanup` works in the foreground, with no worker to write a heartbeat."""
    return Run.objects.filter(is_leased(), pk=run.pk).exists()


def _batch_chart(found: Progress) -> Chart | None:
    times = [sample.seconds * 1000 for sample in found.latest if sample.seconds is not None]
    return batch_times(_("Batch times"), times, first=found.batch_count - len(times) + 1) if times else None


class Skipped(NamedTuple):
    reason: str
    label: Any
    meaning: Any
    rows: int
    is_undone: bool


def skips_of(run: Run) -> list[Skipped]:
    words = _IN_A_RESTORE if run.kind == RunKind.RESTORE else {}
    meanings = _MEANINGS | (_IN_AN_ERASURE if run.kind == RunKind.ERASURE else {})
    skips = []
    for skip in Skip:
        if rows := run.skipped[skip]:
            label, meaning = words.get(skip, (skip.label, meanings[skip]))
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


def _period_of(run: Run) -> str:
    if run.kind != RunKind.CLEANUP:
        return ""
    then = Safeguards(**run.safeguards)
    return period_in_words(Rule(as_if_approved(Terms.read(run.terms), then), then))
