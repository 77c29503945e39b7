"""Is history under control?"""

from dataclasses import replace
from datetime import UTC, datetime, time
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from retention.dashboard.attention import needing_attention
from retention.dashboard.checklist import first_steps
from retention.dashboard.models import TableFigure
from retention.dashboard.standing import Standing, standings
from retention.dashboard.suggestions import suggest
from retention.policies.periods import keep_in_words
from retention.store.tables import Table
from retention.web import charts
from retention.web.access import actor_of
from retention.web.components.times import moment_text
from retention.web.regions import is_htmx, reload_page


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    tables, steps = standings(), first_steps()
    counted = [each.figure.gathered_at for each in tables if each.figure and each.figure.gathered_at]
    context = {
        "attention": needing_attention(actor_of(request), tables),
        "steps": steps,
        "steps_done": sum(step.done for step in steps),
        "next_step": next((step for step in steps if not step.done), None),
        "suggestions": suggest(tables),
        "tables": [_card(standing) for standing in tables],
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


def _card(standing: Standing) -> dict[str, Any]:
    default = standing.default
    card = {"standing": standing, "keep": keep_in_words(default.keep) if default else ""}
    if not standing.figure:
        return card
    names = {"table": standing.table.label}
    by_age = charts.histogram(_("%(table)s: rows by age") % names, **standing.figure.ages)
    if by_age.cutoff and standing.queue_policies:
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
