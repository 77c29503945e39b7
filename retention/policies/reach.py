"""Which rows a policy reaches, and a preview of them that changes nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from django.utils import timezone

from retention.policies.coverage import Coverage, filters_of
from retention.policies.keep import FOREVER
from retention.policies.models import Hold, Policy, Safeguards
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.stamps import to_stamp
from retention.store.tables import Table

_SCAN_SIZE = 4000


def safe_now(store: JobStore) -> datetime:
    """The earlier of two clocks, so that one running fast cannot make rows look older."""
    return min(store.now(), timezone.now())


def overriding(policy: Policy) -> list[Policy]:
    """The queue policies that shield their queues from this default, disabled ones included."""
    if policy.queue:
        return []
    return list(Policy.objects.filter(table=policy.table).exclude(folded_queue=""))


def scope(table: str, queue: str | None, shielded: Iterable[str]) -> Selection:
    """A policy's rows of any age."""
    if queue:
        return Selection(Table(table), Filter(queues=(queue,)))
    queues = tuple(sorted(set(shielded)))
    return Selection(Table(table), excluding=(Filter(queues=queues),) if queues else ())


def cutoff_of(policy: Policy, now: datetime) -> datetime | None:
    if policy.keep == FOREVER:
        return None
    return now - max(policy.span, Safeguards.current().minimum_for(policy.table))


@dataclass(frozen=True)
class Preview:
    cutoff: datetime | None  # None when the policy keeps rows for ever
    row_count: int
    by_queue: list[tuple[str, int]]  # largest first
    held: int  # old enough, but under a hold
    overriding: list[Policy]


def preview(store: JobStore, policy: Policy) -> Preview:
    """What a run would delete now, were the policy enabled. The policy need not be saved."""
    others = overriding(policy)
    cutoff = cutoff_of(policy, safe_now(store))
    if cutoff is None:
        return Preview(None, 0, [], 0, others)
    expired = replace(scope(policy.table, policy.queue, (p.queue for p in others)), cutoff=to_stamp(cutoff))
    by_queue, held = unheld_by_queue(store, expired)
    return Preview(cutoff, sum(rows for _, rows in by_queue), by_queue, held, others)


def unheld_by_queue(store: JobStore, selection: Selection) -> tuple[list[tuple[str, int]], int]:
    """The selected rows that no hold covers, by queue, and how many the holds keep."""
    coverage = Coverage.of(selection.table)
    unheld = replace(selection, excluding=selection.excluding + coverage.filters)
    groups = store.summarize(unheld, ["queue"], limit=100_000)
    counts = {fold(group.queue or ""): group.rows for group in groups}
    held = max(0, store.count(selection) - sum(counts.values())) if coverage.filters else 0
    for queue in _held_by_id(store, unheld).values():
        if counts.get(queue):
            counts[queue] -= 1
            held += 1
    by_queue = [(group.queue or "", counts[fold(group.queue or "")]) for group in groups]
    return sorted((pair for pair in by_queue if pair[1]), key=lambda pair: -pair[1]), held


def _held_by_id(store: JobStore, selection: Selection) -> dict[str, str]:
    """Key and folded queue of each selected row that a hold names. Holds overlap, so counts would not do."""
    found = {}
    for hold in Hold.objects.in_force().filter(table=selection.table, id_count__gt=0):
        for part in filters_of(hold, most_ids=_SCAN_SIZE):
            for row in store.scan(replace(selection, filter=part), limit=2 * _SCAN_SIZE):
                if selection.filter.matches(row):
                    found[row.key] = fold(row.queue)
    return found
