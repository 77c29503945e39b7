"""A run's page. It reads only the console database, so it opens while the job store is down."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from approvals import standing
from approvals.review import refusal_of
from retention.policies.approval_host import waivers_of
from retention.policies.keep import keep_in_words
from retention.policies.models import Safeguards
from retention.policies.safeguards import stricter
from retention.purges.undoing import undo_of
from retention.runs.causes import Cause
from retention.runs.control import can_resume
from retention.runs.lifecycle import doubt_in_words
from retention.runs.models import Pacing, Run, RunKind, is_leased
from retention.runs.pages.controls import controls_for
from retention.runs.pages.skipped import skips_of
from retention.runs.progress import Progress, progress_of
from retention.runs.starting import check_restorable
from retention.runs.windows import next_opening
from retention.web.access import actor_of
from retention.web.charts import Chart, batch_times
from retention.web.regions import is_htmx, reload_page, render_region
from retention.worker.health import is_alive

_POLL_SECONDS = 2


@require_safe
@never_cache
def detail(request: HttpRequest, run_id: int) -> HttpResponse:
    related = ("started_by", "request__requester", "policy", "policy_approval__requester", "source", "hold")
    run = Run.objects.select_related(*related).get(pk=run_id)
    approval = run.request or run.policy_approval
    context = {
        **_standing(request, run),
        "poll_every": _POLL_SECONDS if _is_changing(run) else None,
        "approval": approval,
        "approvers": [vote.decider for vote in standing.approvals(approval)] if approval else [],
        "waivers": waivers_of(run.terms),
        "keep": keep_in_words(run.terms["keep"]) if run.kind == RunKind.CLEANUP else "",
        "undo": None if run.kind == RunKind.RESTORE else undo_of(run),
        "restorable": refusal_of(check_restorable, run) is None,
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
    return render_region(request, "runs/progress.html", _standing(request, run), title=str(run))


def _is_changing(run: Run) -> bool:
    return run.is_active or bool(run.stopping_as) or run.needs_wrapping_up


def _standing(request: HttpRequest, run: Run) -> dict[str, Any]:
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
        "doubt": doubt_in_words(run, run.in_doubt) if run.in_doubt and run.cause != Cause.IN_DOUBT else "",
        "lacks_worker": lacks_worker,
    }
    if run.cause == Cause.WINDOW:
        context["window_opens"] = next_opening(pacing.windows, pacing.time_zone, timezone.now())
    if run.kind == RunKind.PURGE and not run.is_active and can_resume(run):
        hours = stricter(run.safeguards, Safeguards.current()).request_expiry_hours
        context["resume_by"] = run.attended_at + timedelta(hours=hours)
    return context


def _is_leased(run: Run) -> bool:
    """`cleanup` works in the foreground, with no worker to write a heartbeat."""
    return Run.objects.filter(is_leased(), pk=run.pk).exists()


def _batch_chart(found: Progress) -> Chart | None:
    times = [sample.seconds * 1000 for sample in found.latest if sample.seconds is not None]
    return batch_times(_("Batch times"), times, first=found.batch_count - len(times) + 1) if times else None
