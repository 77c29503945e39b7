"""Whether a hold covers any row in a run's export, judged from the run's frozen rows."""

from dataclasses import replace
from functools import cache

from django.db.models import QuerySet

from retention.policies.models import Hold
from retention.runs import frozen
from retention.runs.models import FrozenRow, Run
from retention.store.filters import Filter
from retention.store.rows import Row
from retention.store.stamps import to_stamp


def holds_in_force(table: str) -> set[tuple[int, int]]:
    """Equal for as long as the holds cover the same rows."""
    return set(Hold.objects.in_force().filter(table=table).values_list("pk", "id_count"))


def hold_over(run: Run) -> Hold | None:
    @cache
    def kinds_between(period: Filter) -> list[Row]:
        return _kinds(_within(frozen.taken_rows(run), period))

    for hold in Hold.objects.in_force().filter(table=run.table).order_by("pk"):
        if run.rowset is None or run.rowset.pruned_at:  # nothing shows that it does not
            return hold
        conditions = Filter.from_json(hold.conditions)
        period = Filter(after=conditions.after, before=conditions.before)
        if hold.id_count:
            named = frozen.taken_rows(run).filter(folded_key__in=hold.ids.values("folded_key"))
            kinds = _kinds(_within(named, period))
        else:
            kinds = kinds_between(period)
        # Names are compared here, because only Python folds them as a hold does.
        if any(map(replace(conditions, after=None, before=None).matches, kinds)):
            return hold
    return None


def _within(rows: QuerySet[FrozenRow], period: Filter) -> QuerySet[FrozenRow]:
    if period.after:
        rows = rows.filter(at__gte=to_stamp(period.after))
    return rows.filter(at__lt=to_stamp(period.before)) if period.before else rows


def _kinds(rows: QuerySet[FrozenRow]) -> list[Row]:
    """One stand-in for each combination of queue, type and reason."""
    return [Row("", "", *kind) for kind in rows.values_list("queue", "type", "reason").distinct()]
