from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.dispatch import receiver

from retention.holds.counting import counting_erased
from retention.holds.models import Hold
from retention.runs import frozen
from retention.runs.models import Batch, BatchState, FrozenRow, RunKind


@receiver(counting_erased)
def count_erased(hold: Hold, **kwargs: Any) -> int:
    since = hold.counted_at or hold.placed_at  # a restore clears the first whenever it adds ids
    batches = Batch.objects.filter(
        Q(closed_at=None) | Q(closed_at__gt=since), run__kind=RunKind.ERASURE, run__table=hold.table
    ).exclude(state=BatchState.ABANDONED)
    own = batches.filter(
        run__rowset=OuterRef("rowset"), first_seq__lte=OuterRef("seq"), last_seq__gte=OuterRef("seq")
    )
    rows = FrozenRow.objects.filter(Exists(own), rowset__in=batches.values("run__rowset"))
    return rows.filter(skipped__in=frozen.TAKEN, folded_key__in=hold.ids.values("folded_key")).count()
