"""How an erasure's run has fared with the export files that it was given."""

from dataclasses import dataclass

from django.db.models import Count, Q

from retention.exports.replacements import switched
from retention.runs.models import Rewrite, Run, RunKind


@dataclass(frozen=True)
class Rewrites:
    total: int
    done: int  # it has dealt with these, which includes those that it left
    left: int  # could not be replaced or removed
    replaced: int
    erased_rows: int  # that the replaced files had, and their replacements lack


def rewrites_of(run: Run) -> Rewrites | None:
    if run.kind != RunKind.ERASURE:
        return None
    counts = run.rewrites.aggregate(
        total=Count("pk"), done=Count("pk", filter=Q(is_done=True)), left=Count("pk", filter=~Q(problem=""))
    )
    names = run.rewrites.filter(is_done=True, problem="").values("name")
    replaced = switched().filter(request_id=run.erasure_id, old_name__in=names)
    # A file that a hold kept from this run may have been replaced by a later one.
    later = Rewrite.objects.filter(run__erasure=run.erasure_id, run__gt=run.pk).values("name")
    replaced = replaced.exclude(old_name__in=later)
    rows = [each.erased_rows for each in replaced]
    return Rewrites(**counts, replaced=len(rows), erased_rows=sum(rows))
