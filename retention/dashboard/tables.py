"""How each table stands, from the console database alone and in a fixed number of queries."""

from dataclasses import dataclass
from datetime import datetime

from retention.dashboard.models import DayFigure, PolicyFigure, TableFigure
from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.runs.errors import Cause
from retention.runs.models import Run, RunKind
from retention.store.filters import fold
from retention.store.tables import Table


@dataclass
class Standing:
    table: Table
    figure: TableFigure | None  # None until it has been counted
    problem: str  # why the last attempt to count it failed
    days: list[DayFigure]
    policies: list[Policy]
    expired_rows: int
    overdue_rows: int
    last_run: Run | None

    @property
    def default(self) -> Policy | None:
        return next((policy for policy in self.policies if policy.conditions.are_none), None)

    @property
    def narrower_policies(self) -> list[Policy]:
        return [policy for policy in self.policies if not policy.conditions.are_none]

    @property
    def queue_policies(self) -> list[Policy]:
        """Those for a whole queue. One that names a type or a reason leaves the queue's other rows open."""
        return [each for each in self.narrower_policies if each.conditions == Conditions(each.queue)]

    @property
    def next_run_at(self) -> datetime | None:
        return min((policy.next_run_at for policy in self.policies if policy.next_run_at), default=None)

    @property
    def has_deleting_policy(self) -> bool:
        return any(policy.deletes for policy in self.policies)

    @property
    def queues_without_policy(self) -> list[str]:
        """Those with rows that nothing bounds. Keeping for ever is a choice, and a disabled policy is not."""
        own = {policy.folded_queue: policy for policy in self.queue_policies}
        names = [name for name, _rows in self.figure.queues] if self.figure else []
        default = self.default
        return [name for name in names if not ((rule := own.get(fold(name), default)) and rule.enabled)]

    @property
    def rows_per_day(self) -> int:
        """The mean of the last seven whole days."""
        week = self.days[-8:-1]
        return round(sum(day.added for day in week) / len(week)) if week else 0


def standings() -> list[Standing]:
    figures = TableFigure.objects.in_bulk()
    days = list(DayFigure.objects.order_by("day"))
    policies = list(Policy.objects.all())
    by_policy = {figure.policy_id: figure for figure in PolicyFigure.objects.all()}
    deletions = Run.objects.exclude(kind=RunKind.RESTORE).exclude(cause=Cause.NOT_BEFORE).order_by("-pk")
    result = []
    for table in Table:
        figure = figures.get(table)
        own = [policy for policy in policies if policy.table == table]
        behind = [by_policy[policy.pk] for policy in own if policy.deletes and policy.pk in by_policy]
        result.append(
            Standing(
                table=table,
                figure=figure if figure and figure.gathered_at else None,
                problem=figure.problem if figure else "",
                days=[day for day in days if day.table == table],
                policies=own,
                expired_rows=sum(each.expired_rows for each in behind),
                overdue_rows=sum(each.overdue_rows for each in behind),
                last_run=deletions.filter(table=table).first(),
            )
        )
    return result
