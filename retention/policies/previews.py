"""Which rows a policy reaches, and which a change or a hold's release would leave open to deletion."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from retention.clocks.services import safe_now
from retention.holds.coverage import Coverage, filters_of
from retention.holds.models import Hold
from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.policies.rules import Rules
from retention.policies.terms import Terms, with_terms
from retention.safeguards.models import Safeguards
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.rows import Row, Stamp, to_stamp
from retention.store.tables import Table

_SCAN_SIZE = 4000

_IDS_AT_ONCE = 4000


@dataclass(frozen=True)
class Preview:
    cutoff: datetime | None  # None when the policy keeps rows for ever
    row_count: int
    by_queue: list[tuple[str, int]]  # largest first
    held: int  # old enough, but under a hold
    overriding: list[Policy]  # those that take rows away from it
    reach: Selection  # its rows of any age
    safeguards: Safeguards = field(default_factory=Safeguards.current)


def preview(store: JobStore, policy: Policy, *, no_later_than: datetime | None = None) -> Preview:
    """What a run would delete now, were the policy enabled. The policy need not be saved."""
    enabled = copy(policy)
    enabled.enabled = True
    rules = Rules.of(policy.table).including(enabled)
    rule = rules[enabled]
    reach, others = rules.reach(rule), [other.policy for other in rules.overriding(rule)]
    if (cutoff := rule.cutoff(safe_now(store))) is None:
        return Preview(None, 0, [], 0, others, reach)
    cutoff = min(cutoff, no_later_than or cutoff)
    by_queue, held = unheld_by_queue(store, replace(reach, cutoff=to_stamp(cutoff)))
    return Preview(cutoff, sum(rows for _, rows in by_queue), by_queue, held, others, reach)


def unheld_by_queue(store: JobStore, selection: Selection) -> tuple[list[tuple[str, int]], int]:
    """The selected rows that no hold covers, by queue, and how many the holds keep."""
    coverage = Coverage.of(selection.table)
    unheld = replace(selection, excluding=selection.excluding + coverage.filters)
    groups = store.summarize(unheld, ["queue"], limit=100_000)
    counts = {fold(group.queue or ""): group.rows for group in groups}
    held = max(0, store.count(selection) - sum(counts.values())) if coverage.filters else 0
    for row in _held_by_id(store, unheld):
        if counts.get(queue := fold(row.queue)):
            counts[queue] -= 1
            held += 1
    by_queue = [(group.queue or "", counts[fold(group.queue or "")]) for group in groups]
    return sorted((pair for pair in by_queue if pair[1]), key=lambda pair: -pair[1]), held


def unheld_by_age(store: JobStore, selection: Selection, edges: Sequence[Stamp]) -> list[int]:
    """As `JobStore.histogram`, less the rows that a hold covers."""
    unheld = replace(selection, excluding=selection.excluding + Coverage.of(selection.table).filters)
    counts = store.histogram(unheld, edges)
    for row in _held_by_id(store, unheld) if any(counts) else ():
        bar = bisect_right(edges, row.at)
        counts[bar] = max(counts[bar] - 1, 0)
    return counts


def _held_by_id(store: JobStore, selection: Selection) -> Iterable[Row]:
    """Each selected row that a hold names. Holds overlap, so counts would not do."""
    found = {}
    for hold in Hold.objects.in_force().filter(table=selection.table, id_count__gt=0):
        for part in filters_of(hold, most_ids=_SCAN_SIZE):
            for row in store.scan(replace(selection, filter=part), limit=2 * _SCAN_SIZE):
                if selection.filter.matches(row):
                    found[row.key] = row
    return found.values()


@dataclass(frozen=True)
class PolicyExposure:
    policy: Policy | None  # what would decide these rows afterwards; unsaved
    preview: Preview | None
    rows_before: int  # that a cleanup may delete as things stand

    @property
    def rows_after(self) -> int:
        return self.preview.row_count if self.preview else 0

    @property
    def newly_exposed(self) -> int:
        return max(self.rows_after - self.rows_before, 0)


def deciding(table: str, queue: str | None, terms: Terms | None) -> Policy | None:
    """An unsaved policy with these terms. With none, the table's default as it would apply to this queue."""
    if terms is None and queue:
        default = Policy.objects.with_conditions(table, Conditions()).first()
        terms = replace(Terms.of(default), queue=queue) if default else None
    return with_terms(Policy(), terms) if terms else None


def deciding_around(before: Terms | None, after: Terms | None) -> tuple[Policy | None, Policy | None]:
    """`before` is None for a new policy, and `after` for a deleted one."""
    if not (terms := before or after):
        return None, None
    return deciding(terms.table, terms.queue, before), deciding(terms.table, terms.queue, after)


def policy_exposure(store: JobStore, before: Terms | None, after: Terms | None) -> PolicyExposure:
    old, new = deciding_around(before, after)
    return PolicyExposure(
        policy=new,
        preview=preview(store, new) if new else None,
        rows_before=preview(store, old).row_count if old and old.deletes else 0,
    )


def rows_between(store: JobStore, table: Table, *, youngest_days: int, oldest_days: int) -> int:
    """The rows that a minimum of `oldest_days` protects and one of `youngest_days` does not."""
    now = safe_now(store)
    period = Filter(after=now - timedelta(days=oldest_days), before=now - timedelta(days=youngest_days))
    return store.count(Selection(table, period))


@dataclass(frozen=True)
class ReleaseExposure:
    covered: int
    expired: int  # of those, past the cutoff of an enabled policy; another hold may still keep some


def release_exposure(store: JobStore, hold: Hold) -> ReleaseExposure:
    table, now = Table(hold.table), safe_now(store)
    policies = {policy.folded_queue: policy for policy in Policy.objects.filter(table=table)}
    minimum = Safeguards.current().minimum_for(table)
    others = list(Coverage.of(table).filters)
    if not hold.id_count and (own := Filter.from_json(hold.conditions)) in others:
        others.remove(own)
    covered = expired = 0
    for part in filters_of(hold, most_ids=_IDS_AT_ONCE):
        queues_by_cutoff: dict[datetime, list[str]] = defaultdict(list)
        for group in store.summarize(Selection(table, part), ["queue"], limit=100_000):
            covered += group.rows
            policy = policies.get(fold(group.queue or "")) or policies.get("")
            if policy and policy.deletes:
                queues_by_cutoff[now - max(policy.span, minimum)].append(group.queue or "")
        for cutoff, queues in queues_by_cutoff.items():
            within = replace(part, queues=tuple(queues))
            expired += store.count(Selection(table, within, to_stamp(cutoff), tuple(others)))
    return ReleaseExposure(covered, expired)
