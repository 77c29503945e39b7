"""Prometheus metrics. They come from the console database alone, so a scrape never loads the job store."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from django.db.models import Count, Max, Min, QuerySet
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from approvals.models import Request, State
from retention.alerts.models import Alert
from retention.alerts.services import KINDS
from retention.dashboard.budgets import outlooks
from retention.dashboard.erasures import erasures_needing_attention
from retention.dashboard.models import PolicyFigure
from retention.notifications.models import Delivery
from retention.policies.models import Policy
from retention.runs.models import Run, RunKind, RunState
from retention.store.chokaq import reason_name
from retention.worker.health import last_heartbeat, live_clusters
from retention.worker.models import ChoreTurn

Value = float | datetime | None

_BAD_ENDS = (RunState.FAILED, RunState.INCOMPLETE)


class ConsoleCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from _tables()
        yield from _policies()
        yield from _requests()
        yield from _runs()
        yield _erasures()
        yield from _worker()
        yield _alerts()


def _gauge(name: str, text: str, labels: list[str], samples: Mapping[Any, Value]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"retention_{name}", text, labels=labels)
    for values, value in samples.items():
        if value is not None:
            family.add_metric(list(values), value.timestamp() if isinstance(value, datetime) else value)
    return family


def _counts(rows: QuerySet[Any], *fields: str) -> dict[tuple[str, ...], int]:
    return {row[:-1]: row[-1] for row in rows.order_by().values_list(*fields).annotate(Count("pk"))}


def _labels_of(policy: Policy) -> tuple[str, ...]:
    """To Prometheus an empty label is none, so a policy that names only a queue has its old series."""
    reason = "" if policy.failure_reason is None else reason_name(policy.failure_reason)
    return str(policy.pk), policy.table, policy.queue, policy.type, reason


def _tables() -> Iterator[GaugeMetricFamily]:
    tables = {(table.value,): outlook for table, outlook in outlooks().items()}
    figures = {label: outlook.figure for label, outlook in tables.items() if outlook.figure}

    def gauge(name: str, text: str, source: Mapping[Any, Any], field: str) -> GaugeMetricFamily:
        samples = {label: getattr(each, field) for label, each in source.items()}
        return _gauge(f"table_{name}", text, ["table"], samples)

    yield gauge("rows", "Rows in the table.", figures, "rows")
    yield gauge("bytes", "The size of the table with its indexes.", figures, "bytes")
    yield gauge("counted_timestamp_seconds", "When the table was last counted.", figures, "gathered_at")
    yield gauge("budget_bytes", "The table's size budget.", tables, "budget")
    yield gauge(
        "budget_reached_timestamp_seconds",
        "When its growth will take it to its budget.",
        tables,
        "reached_at",
    )


def _policies() -> Iterator[GaugeMetricFamily]:
    policies = [policy for policy in Policy.objects.all() if policy.deletes]

    def gauge(name: str, text: str, by_policy: Mapping[int, Value]) -> GaugeMetricFamily:
        samples = {_labels_of(one): by_policy.get(one.pk) for one in policies}
        return _gauge(f"policy_{name}", text, ["policy", "table", "queue", "type", "failure_reason"], samples)

    figures = list(PolicyFigure.objects.all())
    # A trial stops early on purpose, so it says nothing of whether the policy keeps up.
    full_runs = Run.objects.filter(policy__isnull=False, max_rows=None).order_by().values_list("policy")
    succeeded = dict(full_runs.filter(state=RunState.SUCCEEDED).annotate(Max("finished_at")))
    ended_badly = dict(full_runs.filter(state__in=_BAD_ENDS).annotate(Max("finished_at")))

    yield gauge(
        "overdue_rows",
        "Rows that the policy should have deleted and that are still there.",
        {figure.policy_id: figure.overdue_rows for figure in figures},
    )
    yield gauge(
        "counted_timestamp_seconds",
        "When the overdue rows were last counted.",
        {figure.policy_id: figure.gathered_at for figure in figures},
    )
    yield gauge("last_success_timestamp_seconds", "When a full run of the policy last succeeded.", succeeded)
    yield gauge(
        "next_run_timestamp_seconds",
        "When the policy's schedule next runs it.",
        {policy.pk: policy.next_run_at for policy in policies},
    )
    failing = {pk for pk, at in ended_badly.items() if at and at >= (succeeded.get(pk) or at)}
    yield gauge(
        "failing",
        "1 if a run has failed or ended incomplete since the policy's last success.",
        {policy.pk: int(policy.pk in failing) for policy in policies},
    )


def _requests() -> Iterator[GaugeMetricFamily]:
    pending = Request.objects.filter(state=State.PENDING, expires_at__gt=timezone.now())
    summary = pending.aggregate(count=Count("pk"), expiry=Min("expires_at"))
    yield _gauge("requests_pending", "Requests that await a decision.", [], {(): summary["count"]})
    yield _gauge(
        "request_next_expiry_timestamp_seconds",
        "When the first of the pending requests expires.",
        [],
        {(): summary["expiry"]},
    )


def _runs() -> Iterator[GaugeMetricFamily]:
    # With every series there from the start, an alert can see the first failure as a rise.
    none = {(kind, state): 0 for kind in RunKind.values for state in RunState.values}
    counts = none | _counts(Run.objects.all(), "kind", "state")
    yield _gauge("runs", "Runs, by kind and state.", ["kind", "state"], counts)


def _erasures() -> GaugeMetricFamily:
    counts = {(why,): erasures.count() for why, erasures in erasures_needing_attention().items()}
    return _gauge("erasures_needing_attention", "Erasures that the overview names, by why.", ["why"], counts)


def _worker() -> Iterator[GaugeMetricFamily]:
    yield _gauge(
        "worker_heartbeat_timestamp_seconds",
        "When any worker last ran its heartbeat task, or 0.",
        [],
        {(): last_heartbeat() or 0},
    )
    yield _gauge("workers", "Workers with a recent heartbeat.", [], {(): live_clusters()})
    chores = {(turn.name,): int(turn.failing) for turn in ChoreTurn.objects.all()}
    yield _gauge("chore_failing", "1 if this periodic task failed the last time it ran.", ["chore"], chores)
    none = {(state,): 0 for state in Delivery.State.values}
    deliveries = none | _counts(Delivery.objects.all(), "state")
    yield _gauge("notifications", "Deliveries in the outbox, by state.", ["state"], deliveries)


def _alerts() -> GaugeMetricFamily:
    counts = {(kind,): 0 for kind in KINDS} | _counts(Alert.objects.all(), "kind")
    return _gauge("alerts", "Problems that the overview names now, by kind.", ["kind"], counts)
