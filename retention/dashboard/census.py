"""Counting one table in the job store: its rows by age and queue, and how far behind each policy is."""

from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from itertools import accumulate, pairwise

from retention.clocks.services import safe_now
from retention.policies.models import Policy
from retention.policies.previews import tally_due
from retention.policies.rules import Rules
from retention.policies.schedules import last_time_before
from retention.store.filters import Selection
from retention.store.interface import JobStore
from retention.store.rows import Stamp, from_stamp, to_stamp
from retention.store.tables import Table

DAYS_CHARTED = 30
AGES_IN_DAYS = (7, 14, 30, 90, 180, 365)  # the ones that a suggestion chooses from
_BARS = 27  # a year in fortnights
_BAR_WIDTHS = tuple(timedelta(hours=hours) for hours in (1, 6, 24, 48, 168, 336, 720, 1440))


@dataclass
class Census:
    now: datetime
    bytes: int | None
    oldest: Stamp
    queues: list[tuple[str, int]]
    edges: list[datetime]  # of the age chart
    rows: int = 0
    before: dict[datetime, int] = field(default_factory=dict)  # rows older than each time asked about
    expired: list[int] = field(default_factory=list)  # by bar
    cutoff: datetime | None = None  # the default policy's
    behind: dict[int, tuple[int, int]] = field(default_factory=dict)  # expired and overdue rows, by policy

    def bars(self) -> list[int]:
        totals = [0, *(self.before[edge] for edge in self.edges), self.rows]
        return [later - earlier for earlier, later in pairwise(totals)]

    def older_than(self) -> dict[str, int]:
        return {str(days): self.before[self.now - timedelta(days=days)] for days in AGES_IN_DAYS}


def midnights(now: datetime) -> list[datetime]:
    """The starts of the charted UTC days, today's last."""
    today = datetime.combine(now.date(), time(), now.tzinfo)
    return [today - timedelta(days=days) for days in reversed(range(DAYS_CHARTED))]


def take_census(store: JobStore, table: Table, *, since: datetime | None) -> Census:
    """`since` is the time of the last census, so that the rows which came after it can be counted."""
    now, everything = safe_now(store), Selection(table)
    first = store.scan(everything, limit=1)
    oldest = first[0].at if first else ""
    census = Census(
        now=now,
        bytes=store.table_size(table).bytes,
        oldest=oldest,
        queues=[(group.queue or "", group.rows) for group in store.summarize(everything, ["queue"])],
        edges=_chart_edges(from_stamp(oldest) if oldest else now, now),
    )
    # One pass over the table answers every question about age.
    ages = [now - timedelta(days=days) for days in AGES_IN_DAYS]
    times = sorted({*census.edges, *midnights(now), *ages, since or now, now})
    counts = store.histogram(everything, [to_stamp(moment) for moment in times])
    census.rows, census.before = sum(counts), dict(zip(times, accumulate(counts), strict=False))
    _count_expired(store, census, Rules.of(table))
    return census


def _chart_edges(oldest: datetime, now: datetime) -> list[datetime]:
    """Even steps back from now. Rows from before the widest chart share its first bar."""
    width = next((width for width in _BAR_WIDTHS if width * _BARS >= now - oldest), _BAR_WIDTHS[-1])
    steps = min(max((now - oldest) // width, 6), _BARS)
    return [now - width * step for step in range(steps, 0, -1)]


def _count_expired(store: JobStore, census: Census, rules: Rules) -> None:
    now = census.now
    cutoffs = {rule: cutoff for rule in rules if (cutoff := rule.cutoff(now))}
    census.cutoff = next((cutoff for rule, cutoff in cutoffs.items() if rule.conditions.are_none), None)
    census.expired = [0] * (len(census.edges) + 1)
    if not cutoffs:
        return
    # Rows that expired since a policy's last turn are only waiting for the next.
    last_cutoffs = {rule: _last_turn(rule.policy, now) - rule.span for rule in cutoffs}
    tally = tally_due(store, now, rules, times=[*census.edges, *last_cutoffs.values()])
    census.behind = {rule.policy.pk: (0, 0) for rule in cutoffs}
    for kind in tally.kinds:
        # On a tie the rows count under one policy alone.
        rule = next(iter(rules.fate(kind).deciding), None)
        if rule not in cutoffs:
            continue
        totals = [tally.older_than(kind, min(time, cutoffs[rule])) for time in (*census.edges, now)]
        for bar, (earlier, later) in enumerate(pairwise([0, *totals])):
            census.expired[bar] += later - earlier
        due, overdue = census.behind[rule.policy.pk]
        census.behind[rule.policy.pk] = due + totals[-1], overdue + tally.older_than(kind, last_cutoffs[rule])


def _last_turn(policy: Policy, now: datetime) -> datetime:
    return last_time_before(policy.schedule, policy.time_zone, now) if policy.schedule else now
