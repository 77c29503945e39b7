"""Which rows a change would leave open to deletion. Nothing here changes anything."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from retention.policies.coverage import Coverage, filters_of
from retention.policies.models import Hold, Policy, Safeguards
from retention.policies.policy_input import Terms, with_terms
from retention.policies.reach import Preview, preview, safe_now
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.stamps import to_stamp
from retention.store.tables import Table

_IDS_AT_ONCE = 4000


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
        default = Policy.objects.filter(table=table, folded_queue="").first()
        terms = default.terms() | {"queue": queue} if default else None
    return with_terms(Policy(), terms) if terms else None


def deciding_around(before: Terms | None, after: Terms | None) -> tuple[Policy | None, Policy | None]:
    """`before` is None for a new policy, and `after` for a deleted one."""
    terms = before or after or {}
    return deciding(terms["table"], terms["queue"], before), deciding(terms["table"], terms["queue"], after)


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
