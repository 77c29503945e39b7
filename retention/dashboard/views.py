"""The overview, and the page that says whether the job store is fit for the console."""

from dataclasses import replace
from datetime import UTC, datetime, time
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from retention.accounts.models import Role
from retention.dashboard.api import table_named
from retention.dashboard.attention import needing_attention
from retention.dashboard.budgets import budget_as_written, outlooks, set_budget
from retention.dashboard.first_steps import first_steps, suggest
from retention.dashboard.forms import BudgetForm
from retention.dashboard.models import TableFigure
from retention.dashboard.tables import Standing, standings
from retention.policies.rules import Rule, period_in_words
from retention.runs.models import ACTIVE_STATES, Pacing, Run, RunKind
from retention.runs.pacing import planned_start
from retention.safeguards.models import Safeguards
from retention.store.connection import examine_store
from retention.store.errors import StoreNotConfigured
from retention.store.grants import grant_script
from retention.store.pin import pinned
from retention.store.rows import Level
from retention.store.tables import Table
from retention.web import charts
from retention.web.access import actor_of, requires
from retention.web.components.times import moment_text
from retention.web.forms import errors_on, status_of
from retention.web.regions import is_htmx, reload_page, render_region
from retention.web.shown import shows

_LOOKS = {
    Level.OK: ("check", "good"),
    Level.WARNING: ("warning", "warning"),
    Level.ERROR: ("close", "failure"),
}


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    tables, steps = standings(), first_steps()
    counted = [each.figure.gathered_at for each in tables if each.figure and each.figure.gathered_at]
    sizes = outlooks()
    context = {
        "attention": needing_attention(actor_of(request), tables, sizes.values()),
        "steps": steps,
        "steps_done": sum(step.done for step in steps),
        "next_step": next((step for step in steps if not step.done), None),
        "suggestions": suggest(tables),
        "tables": [{**_card(standing), "outlook": sizes[standing.table]} for standing in tables],
        "planned_purges": _planned_purges(),
        "counted_at": min(counted, default=None),
        "being_counted": any(not (each.figure or each.problem) for each in tables),
    }
    return render(request, "dashboard/overview.html", context)


@require_safe
def await_figures(request: HttpRequest) -> HttpResponse:
    """Polled by a new installation's overview until the worker has tried every table."""
    if not is_htmx(request):
        return redirect("dashboard:overview")
    return reload_page() if TableFigure.objects.count() == len(Table) else HttpResponse(status=204)


def _planned_purges() -> list[tuple[datetime, Run]]:
    pacing, purges = Pacing.current(), Run.objects.filter(kind=RunKind.PURGE, state__in=ACTIVE_STATES)
    planned = [(start, run) for run in purges if (start := planned_start(run, pacing))]
    return sorted(planned, key=lambda pair: pair[0])


def _card(standing: Standing) -> dict[str, Any]:
    default = standing.default
    keep = period_in_words(Rule(default, Safeguards.current())) if default else ""
    card = {"standing": standing, "keep": keep}
    if not standing.figure:
        return card
    names = {"table": standing.table.label}
    by_age = charts.histogram(_("%(table)s: rows by age") % names, **standing.figure.ages)
    if by_age.cutoff and standing.narrower_policies:
        label = _("The default's cutoff: %(time)s") % {"time": moment_text(standing.figure.ages["cutoff"])}
        by_age = replace(by_age, cutoff=by_age.cutoff._replace(label=label))
    # Noon falls on the same date in nearly every viewer's time zone.
    growth = charts.lines(
        _("%(table)s: rows added and deleted each day") % names,
        [datetime.combine(day.day, time(12), UTC) for day in standing.days],
        charts.Series(_("Added"), [day.added for day in standing.days]),
        charts.Series(_("Deleted"), [day.deleted for day in standing.days]),
    )
    return {**card, "by_age": by_age, "growth": growth}


def _budget_shown(request: HttpRequest, table: str) -> dict[str, str | None]:
    return {_("Size budget"): budget_as_written(table_named(table))}


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_budget_shown)
def budget(request: HttpRequest, table: str) -> HttpResponse:
    chosen, data = table_named(table), request.POST if request.method == "POST" else None
    form = BudgetForm(data, initial={"budget": budget_as_written(chosen)})
    if form.is_valid():
        with errors_on(form):
            size = form.cleaned_data["budget"]
            set_budget(actor_of(request), chosen, budget=size)
            messages.success(
                request, _("The budget is saved.") if size else _("The table has no budget now.")
            )
            return redirect("dashboard:overview")
    context = {"form": form, "outlook": outlooks()[chosen]}
    return render(request, "dashboard/budget.html", context, status=status_of(form))


@require_safe
def store_page(request: HttpRequest) -> HttpResponse:
    try:
        grants = grant_script()
    except StoreNotConfigured:
        grants = ""  # the checks say what is wrong with the address
    context = {"is_set": bool(settings.RETENTION_STORE_URL), "pinned": pinned(), "grants": grants}
    return render(request, "dashboard/store.html", context)


@require_safe
def store_checks(request: HttpRequest) -> HttpResponse:
    fitness = examine_store()
    context = {
        "findings": [(finding, *_LOOKS[finding.level]) for finding in fitness.findings],
        "is_unusable": fitness.level == Level.ERROR,
        "identity": fitness.identity,
        "pinned": pinned(),
    }
    return render_region(request, "dashboard/store_checks.html", context, title=_("Job store"))
