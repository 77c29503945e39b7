"""Reading policies: the list, the rules in effect, and one policy's page."""

from itertools import islice
from typing import Any

from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from retention.accounts.models import Role
from retention.accounts.roles import roles_of
from retention.policies.models import Policy, Safeguards
from retention.policies.pages.age_chart import age_chart
from retention.policies.pages.asking import pending
from retention.policies.pages.counting import store_for_page, try_counting
from retention.policies.reach import preview
from retention.policies.renewal import is_exported, reasons_to_renew
from retention.policies.rules import rule_of, rules_by_queue
from retention.policies.schedules import times_after
from retention.runs.models import UNFINISHED_STATES, Run
from retention.store.interface import JobStore
from retention.store.tables import Table
from retention.web.access import actor_of
from retention.web.paging import keyset_page
from retention.web.regions import render_region

_RUNS_A_PAGE = 10


def preview_context(store: JobStore, policy: Policy) -> dict[str, Any]:
    found = preview(store, policy)
    return {"policy": policy, "preview": found, "chart": age_chart(store, policy, found)}


def timetable_of(schedule: str, time_zone: str) -> dict[str, Any]:
    times = islice(times_after(schedule, time_zone, timezone.now()), 3) if schedule else ()
    return {"schedule": schedule, "time_zone": time_zone, "times": list(times)}


@require_safe
def policy_list(request: HttpRequest) -> HttpResponse:
    latest = Run.objects.filter(policy__isnull=False).values("policy").annotate(last=Max("pk")).values("last")
    last_runs = {run.policy_id: run for run in Run.objects.filter(pk__in=latest).defer("terms")}
    safeguards = Safeguards.current()
    rows = [
        (policy, rule_of(policy.table, policy, safeguards), last_runs.get(policy.pk))
        for policy in Policy.objects.all()
    ]
    return render(request, "policies/list.html", {"rows": rows, "pending": pending("policy")})


@require_safe
def rules(request: HttpRequest) -> HttpResponse:
    queues = try_counting(lambda store: store.queues())
    context = {
        "rows": rules_by_queue(queues.get("counted", ())),
        "count_failure": queues.get("count_failure"),
        "tables": list(Table),
        "may_edit": Role.OPERATOR in roles_of(actor_of(request).user),
    }
    return render_region(request, "policies/rules.html", context, title=_("The rule for each queue"))


@require_safe
def policy_detail(request: HttpRequest, pk: int) -> HttpResponse:
    policy = Policy.objects.get(pk=pk)
    context = {
        "policy": policy,
        "rule": rule_of(policy.table, policy, Safeguards.current()),
        "reasons_to_renew": reasons_to_renew(policy),
        "exported": is_exported(policy),
        "timetable": timetable_of(policy.schedule, policy.time_zone)
        | ({} if policy.deletes else {"times": []}),
        "pending": pending("policy", policy=pk),
        "unfinished": policy.runs.filter(state__in=UNFINISHED_STATES).first(),
        "runs": keyset_page(request, policy.runs.select_related("started_by"), _RUNS_A_PAGE),
    }
    return render(request, "policies/detail.html", context)


@require_safe
def policy_preview(request: HttpRequest, pk: int) -> HttpResponse:
    policy = Policy.objects.get(pk=pk)
    with store_for_page() as store:
        context = preview_context(store, policy)
    return render_region(request, "policies/preview.html", context, title=_("Preview"))
