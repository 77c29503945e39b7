"""Reading policies: the list, the rules in effect, and one policy's page."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from retention.accounts.models import Role
from retention.accounts.roles import roles_of
from retention.audit.actions import DELETE_POLICY
from retention.audit.models import Entry, Outcome
from retention.policies.conditions import Conditions
from retention.policies.forms import PolicySearchForm
from retention.policies.models import Policy
from retention.policies.overlaps import overlaps
from retention.policies.previews import Preview, preview, unheld_by_age
from retention.policies.protection import protection_of
from retention.policies.rules import Fate, Rule, Rules
from retention.policies.schedules import times_after
from retention.policies.services import reasons_to_renew
from retention.policies.views.facts import protection_facts
from retention.requests.review import pending
from retention.runs.models import UNFINISHED_STATES, Run
from retention.safeguards.models import Safeguards
from retention.store.filters import fold
from retention.store.interface import JobStore
from retention.store.rows import from_stamp, to_stamp
from retention.store.tables import Table
from retention.web.access import actor_of
from retention.web.charts import Chart, histogram
from retention.web.counting import store_for_page, try_counting
from retention.web.forms import status_of
from retention.web.paging import keyset_page
from retention.web.regions import render_region
from retention.web.shown import shows

_RUNS_A_PAGE = 10
_FEW_POLICIES = 12  # a list this short needs no search
_EXCEPTIONS_SHOWN = 3

_STEPS = [timedelta(hours=hours) for hours in (1, 6, 24, 48, 7 * 24, 14 * 24, 30 * 24, 91 * 24)]
_MOST_BARS = 40


def preview_context(store: JobStore, policy: Policy) -> dict[str, Any]:
    found = preview(store, policy)
    return {"policy": policy, "preview": found, "chart": age_chart(store, found)}


def timetable_of(schedule: str, time_zone: str) -> dict[str, Any]:
    times = islice(times_after(schedule, time_zone, timezone.now()), 3) if schedule else ()
    return {"schedule": schedule, "time_zone": time_zone, "times": list(times)}


@require_safe
def policy_list(request: HttpRequest) -> HttpResponse:
    latest = Run.objects.filter(policy__isnull=False).values("policy").annotate(last=Max("pk")).values("last")
    last_runs = {run.policy_id: run for run in Run.objects.filter(pk__in=latest).defer("terms")}
    safeguards = Safeguards.current()
    everything, search = list(Policy.objects.all()), PolicySearchForm(request.GET)
    search.is_valid()
    context = {
        "rows": [
            (policy, Rule(policy, safeguards), last_runs.get(policy.pk))
            for policy in filter(search.matches, everything)
        ],
        "has_any": bool(everything),
        "search": search if search.has_changed() or len(everything) > _FEW_POLICIES else None,
        "pending": pending("policy") + pending("policy_set"),
    }
    return render(request, "policies/list.html", context, status=status_of(search))


@require_safe
def rules(request: HttpRequest) -> HttpResponse:
    queues = try_counting(lambda store: store.queues())
    context = {
        "rows": _rules_by_queue(queues.get("counted", ())),
        "count_failure": queues.get("count_failure"),
        "tables": list(Table),
        "may_edit": Role.OPERATOR in roles_of(actor_of(request).user),
    }
    return render_region(request, "policies/rules.html", context, title=_("The rule for each queue"))


class _Cell(NamedTuple):
    table: Table
    rule: Rule | None
    exceptions: list[tuple[Conditions, Fate]]  # types and reasons that stay for another time
    has_more: bool


def _rules_by_queue(queues: Iterable[str]) -> list[tuple[str, list[_Cell]]]:
    """For these queues and those that policies name. First comes "", for any other."""
    tables = [Rules.of(table) for table in Table]
    named = (rule.policy.queue for rules in tables for rule in rules)
    names = {fold(name): name for name in (*named, *queues, "")}
    return [(name, [_cell(rules, name) for rules in tables]) for _folded, name in sorted(names.items())]


def _cell(rules: Rules, queue: str) -> _Cell:
    usual, own = rules.fate(Conditions(queue or None)), fold(queue) or None
    parts = {
        rule.conditions[1:]: rule.policy.conditions._replace(queue=None)
        for rule in rules
        if rule.conditions.queue in (None, own) and rule.conditions[1:] != (None, None)
    }
    fates = ((part, rules.fate(part._replace(queue=own))) for part in parts.values())
    found = list(islice((pair for pair in fates if pair[1].span != usual.span), _EXCEPTIONS_SHOWN + 1))
    rule = next(iter(usual.deciding), None)
    return _Cell(rules.table, rule, found[:_EXCEPTIONS_SHOWN], len(found) > _EXCEPTIONS_SHOWN)


@require_safe
@shows(protection_facts)
def policy_detail(request: HttpRequest, pk: int) -> HttpResponse:
    if Entry.objects.filter(subject=f"policy:{pk}", action=DELETE_POLICY.code, outcome=Outcome.OK).exists():
        title = _("Deleted policy %(number)d") % {"number": pk}
        return render(request, "policies/deleted.html", {"title": title, "number": pk})
    policy = Policy.objects.get(pk=pk)
    table_rules = Rules.of(policy.table).including(policy)
    context = {
        "policy": policy,
        "rule": table_rules[policy],
        "overlaps": overlaps(table_rules, table_rules[policy]),
        "protection": protection_of(table_rules, policy),
        "reasons_to_renew": reasons_to_renew(policy),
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


def age_chart(store: JobStore, found: Preview, *, lasting_only: bool = False) -> Chart | None:
    """None if the policy has no rows of any age."""
    selection = found.reach
    if not (oldest := store.scan(selection, limit=1)):
        return None
    edges, cutoff = _edges(from_stamp(oldest[0].at)), found.cutoff
    stamps = [to_stamp(edge) for edge in edges]
    going = cutoff and unheld_by_age(
        store, replace(selection, cutoff=to_stamp(cutoff)), stamps, lasting_only=lasting_only
    )
    counts = store.histogram(selection, stamps)
    # Rows may leave between the two counts.
    expired = list(map(min, going, counts)) if going else None
    return histogram(_("Rows by age"), edges, counts, cutoff=cutoff, expired=expired)


def _edges(oldest: datetime) -> list[datetime]:
    """On the viewer's hours or midnights. Rows older than the widest chart share its first bar."""
    now = timezone.localtime()
    span = max(now - oldest, timedelta(days=1))
    step = next((step for step in _STEPS if span / step <= _MOST_BARS), _STEPS[-1])
    last = now.replace(minute=0, second=0, microsecond=0)
    if step >= timedelta(days=1):
        last = last.replace(hour=0) + timedelta(days=1) - step
    edges = (last - step * back for back in range(min((last - now + span) // step + 1, _MOST_BARS) + 1))
    # A clock change can make two local times one moment.
    return sorted({from_stamp(to_stamp(edge)) for edge in edges})
