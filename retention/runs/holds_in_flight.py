"""A new hold is still taking effect while a batch that was journalled before it is open."""

from collections.abc import Iterable

from retention.policies.models import Hold
from retention.runs.models import Batch, BatchState, RunKind


def taking_effect(holds: Iterable[Hold]) -> set[int]:
    """The ids of those holds whose rows a batch in flight may still delete."""
    deleting = Batch.objects.filter(state=BatchState.OPEN).exclude(run__kind=RunKind.RESTORE)
    in_flight = list(deleting.values_list("run__table", "entry_id"))
    return {
        hold.pk
        for hold in holds
        if not hold.ended_at and any(table == hold.table and at < hold.entry_id for table, at in in_flight)
    }
