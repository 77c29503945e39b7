"""Size budgets, and when a table will reach its own."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.utils import timezone

from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import CHANGE_BUDGET, Subject
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.core.errors import invalid
from retention.core.sizes import parse_size, spell_size
from retention.dashboard.models import Budget, TableFigure
from retention.store.tables import Table

# Time enough to agree on a policy, or to order a disk.
_NEAR, _NEARLY_FULL = timedelta(days=30), 0.9
_HORIZON_DAYS = 3653  # a week's growth says nothing of what comes after ten years


@dataclass(frozen=True)
class Outlook:
    table: Table
    figure: TableFigure | None  # None until it has been counted
    budget: int | None

    @property
    def size(self) -> int | None:
        return self.figure.bytes if self.figure else None

    @property
    def growth(self) -> float | None:
        """In bytes a day."""
        return self.figure.growth_bytes if self.figure else None

    @property
    def is_over(self) -> bool:
        return bool(self.budget and self.size and self.size >= self.budget)

    @property
    def reached_at(self) -> datetime | None:
        """Only for a table that is under its budget, and growing towards it."""
        counted_at = self.figure.gathered_at if self.figure else None
        if not (counted_at and self.budget and self.growth) or self.size is None or self.is_over:
            return None
        days = (self.budget - self.size) / self.growth
        return counted_at + timedelta(days=days) if 0 < days <= _HORIZON_DAYS else None

    @property
    def state(self) -> str | None:
        if self.budget is None:
            return None
        if self.size is None:
            return "unknown"
        if self.is_over:
            return "over"
        is_soon = self.reached_at is not None and self.reached_at <= timezone.now() + _NEAR
        return "near" if is_soon or self.size >= self.budget * _NEARLY_FULL else "within"


def outlooks() -> dict[Table, Outlook]:
    figures = TableFigure.objects.exclude(gathered_at=None).in_bulk()
    budgets = dict(Budget.objects.values_list("table", "bytes"))
    return {table: Outlook(table, figures.get(table), budgets.get(table)) for table in Table}


def budget_as_written(table: Table) -> str | None:
    budget = Budget.objects.filter(table=table).first()
    return spell_size(budget.bytes) if budget else None


def set_budget(actor: Actor, table: Table, *, budget: object) -> None:
    """None removes it."""
    subject = Subject("budget", table.value, table.spec.name)
    with change(actor, CHANGE_BUDGET, subject):
        require(actor, Role.OPERATOR)
        before = budget_as_written(table)
        if budget is None:
            Budget.objects.filter(table=table).delete()
        else:
            try:
                size = parse_size(budget)
            except ValidationError as error:
                raise invalid("budget", error.messages[0]) from None
            Budget.objects.update_or_create(table=table, defaults={"bytes": size})
        if (after := budget_as_written(table)) != before:
            record(actor, CHANGE_BUDGET, subject, before={"budget": before}, after={"budget": after})
