"""What a purge would cover if it were asked for now. Only its request freezes the exact rows."""

from dataclasses import dataclass, replace

from django.db.models import Count

from approvals.models import Request
from retention.core.chunks import PARAMETERS_PER_QUERY, chunks
from retention.policies.models import Safeguards
from retention.policies.reach import safe_now, unheld_by_queue
from retention.purges.purge_review import pending_purges
from retention.runs.models import FrozenRow
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.rows import Row
from retention.store.stamps import from_stamp, to_stamp
from retention.store.tables import Table


@dataclass(frozen=True)
class Estimate:
    row_count: int
    held: int
    too_young: int


def estimate(store: JobStore, chosen: Filter, *, waive_minimum: bool) -> Estimate:
    if waive_minimum:
        cutoff, too_young = None, 0
    else:
        youngest = safe_now(store) - Safeguards.current().minimum_for(Table.DLQ)
        young = replace(chosen, after=max(chosen.after or youngest, youngest))
        cutoff, too_young = to_stamp(youngest), store.count(Selection(Table.DLQ, young))
    by_queue, held = unheld_by_queue(store, Selection(Table.DLQ, chosen, cutoff))
    return Estimate(sum(rows for _, rows in by_queue), held, too_young)


def overlapping(chosen: Filter) -> list[tuple[Request, int]]:
    """The pending purges that have frozen rows which match, each with how many."""
    requests = pending_purges().select_related("requester", "rowset").order_by("pk")
    return [(request, rows) for request in requests if (rows := _frozen_matches(request, chosen))]


def _frozen_matches(request: Request, chosen: Filter) -> int:
    if _is_plainly_apart(request, chosen):
        return 0
    rows = FrozenRow.objects.filter(rowset_id=request.rowset.pk)
    if chosen.after:
        rows = rows.filter(at__gte=to_stamp(chosen.after))
    if chosen.before:
        rows = rows.filter(at__lt=to_stamp(chosen.before))
    parts = [rows.filter(folded_key__in=keys) for keys in chunks(map(fold, chosen.ids), PARAMETERS_PER_QUERY)]
    # The three engines fold names differently, so they only count, and the filter itself compares.
    names = replace(chosen, ids=(), after=None, before=None)
    return sum(
        count
        for part in parts or [rows]
        for queue, type, reason, count in part.values_list("queue", "type", "reason").annotate(Count("seq"))
        if names.matches(Row("", "", queue, type, reason))
    )


def _is_plainly_apart(request: Request, chosen: Filter) -> bool:
    """Spares reading what may be millions of frozen rows."""
    found = request.findings
    theirs = {fold(each["queue"]) for each in found["queues"]}
    return bool(
        (chosen.queues and theirs.isdisjoint(map(fold, chosen.queues)))
        or (chosen.after and chosen.after > from_stamp(found["newest"]))
        or (chosen.before and chosen.before <= from_stamp(found["oldest"]))
    )
