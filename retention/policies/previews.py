"""Which rows a policy reaches, and which a change would leave open to deletion."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from retention.clocks.services import safe_now
from retention.holds.coverage import Coverage
from retention.holds.models import Hold
from retention.policies.changes import PolicyChange
from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.policies.rules import Rules
from retention.policies.weighing import unheld_bytes
from retention.safeguards.models import Safeguards
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.rows import Stamp, to_stamp
from retention.store.tables import Table

_BEFORE_ANY_ROW = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Preview:
    cutoff: datetime | None  # None when the policy keeps rows for ever
    row_count: int
    by_queue: list[tuple[str, int]]  # largest first
    held: int  # old enough, but under a hold
    overriding: list[Policy]  # those that take rows away from it
    reach: Selection  # its rows of any age
    safeguards: Safeguards = field(default_factory=Safeguards.current)
    byte_count: int | None = 0  # an estimate for `row_count`; None if unknown


def preview(
    store: JobStore, policy: Policy, *, no_later_than: datetime | None = None, lasting_only: bool = False
) -> Preview:
    """What a run would delete now, were the policy enabled. The policy need not be saved."""
    enabled = copy(policy)
    enabled.enabled = True
    rules = Rules.of(policy.table).including(enabled)
    rule = rules[enabled]
    reach, others = rules.reach(rule), [other.policy for other in rules.overriding(rule)]
    if (cutoff := rule.cutoff(safe_now(store))) is None:
        return Preview(None, 0, [], 0, others, reach)
    cutoff = min(cutoff, no_later_than or cutoff)
    due = replace(reach, cutoff=to_stamp(cutoff))
    by_queue, held = unheld_by_queue(store, due, lasting_only=lasting_only)
    row_count = sum(rows for _, rows in by_queue)
    byte_count = unheld_bytes(store, due, by_queue, lasting_only=lasting_only)
    return Preview(cutoff, row_count, by_queue, held, others, reach, byte_count=byte_count)


def unheld_by_queue(
    store: JobStore, selection: Selection, *, now: datetime | None = None, lasting_only: bool = False
) -> tuple[list[tuple[str, int]], int]:
    """The selected rows that no hold covers, by queue, and how many the holds keep.

    For an approver, count with `lasting_only`: without the holds that end by themselves.
    """
    coverage = Coverage.of(selection.table, now or safe_now(store), lasting_only=lasting_only)
    counts, names = Counter[str](), dict[str, str]()
    for sign, part in coverage.unheld_parts(selection):
        for group in store.summarize(part, ["queue"], limit=100_000):
            names.setdefault(queue := fold(group.queue or ""), group.queue or "")
            counts[queue] += sign * group.rows
    counts = +counts
    held = max(0, store.count(selection) - counts.total()) if coverage.hold_ids else 0
    return [(names[queue], rows) for queue, rows in counts.most_common()], held


def unheld_by_age(
    store: JobStore, selection: Selection, edges: Sequence[Stamp], *, lasting_only: bool = False
) -> list[int]:
    """As `JobStore.histogram`, less the rows that a hold covers."""
    coverage = Coverage.of(selection.table, safe_now(store), lasting_only=lasting_only)
    parts = [
        [sign * rows for rows in store.histogram(part, edges)]
        for sign, part in coverage.unheld_parts(selection)
    ]
    return [max(sum(bar), 0) for bar in zip(*parts, strict=True)]


class Tally:
    """The selected rows by kind and age, from one pass over the table however many policies ask of it."""

    def __init__(
        self,
        store: JobStore,
        selection: Selection,
        times: Iterable[datetime],
        *,
        held_too: bool = False,
        lasting_only: bool = False,
    ) -> None:
        self._edges = sorted(set(map(to_stamp, times)))
        holds = (
            Coverage()
            if held_too
            else Coverage.of(selection.table, safe_now(store), lasting_only=lasting_only)
        )
        self._bars: dict[Conditions, Counter[int]] = defaultdict(Counter)
        for sign, part in holds.unheld_parts(selection):
            for cell in store.cells(part, self._edges):
                bars = self._bars[Conditions(*cell[:3]).folded()]
                bars[cell.bar] = max(bars[cell.bar] + sign * cell.rows, 0)

    @property
    def kinds(self) -> list[Conditions]:
        return list(self._bars)

    def rows_of(self, kind: Conditions) -> int:
        return self._bars[kind].total()

    def older_than(self, kind: Conditions, time: datetime | None) -> int:
        """The time is one of those that it was made with, or None for no rows."""
        if time is None:
            return 0
        last = bisect_left(self._edges, to_stamp(time))
        return sum(rows for bar, rows in self._bars[kind].items() if bar <= last)


def tally_due(
    store: JobStore,
    now: datetime,
    *sets: Rules,
    within: Conditions | None = None,
    held_too: bool = False,
    lasting_only: bool = False,
    times: Iterable[datetime] = (),
) -> Tally:
    """Of the rows that any of these sets of one table's policies could delete, by each cutoff and time."""
    cutoffs = [cutoff for rules in sets for rule in rules if (cutoff := rule.cutoff(now))]
    latest = to_stamp(max(cutoffs, default=_BEFORE_ANY_ROW))
    old = Selection(sets[0].table, (within or Conditions()).as_filter(), latest)
    return Tally(store, old, [*cutoffs, *times], held_too=held_too, lasting_only=lasting_only)


def due_rows(
    store: JobStore, rules: Rules, *, within: Conditions | None = None, held_too: bool = False
) -> int:
    """The rows that these policies together would delete now, each counted once."""
    return due_change(store, rules, rules, within=within, held_too=held_too).after


class DueChange(NamedTuple):
    before: int
    after: int
    newly: int  # of those due after, the rows that were not due before


def due_change(
    store: JobStore,
    before: Rules,
    after: Rules,
    *,
    within: Conditions | None = None,
    held_too: bool = False,
    lasting_only: bool = False,
) -> DueChange:
    """`due_rows` on both sides of a change, in one pass."""
    now = safe_now(store)
    tally = tally_due(store, now, before, after, within=within, held_too=held_too, lasting_only=lasting_only)
    pairs = [
        [tally.older_than(kind, rules.fate(kind).cutoff(now)) for rules in (before, after)]
        for kind in tally.kinds
    ]
    return DueChange(
        before=sum(old for old, _ in pairs),
        after=sum(new for _, new in pairs),
        newly=sum(max(new - old, 0) for old, new in pairs),
    )


@dataclass(frozen=True)
class PolicyExposure:
    """Of the rows that the change affects, whichever policy would delete them."""

    preview: Preview | None  # of the policy itself, unless it is deleted or disabled
    rows_after: int
    newly_exposed: int  # of those, the rows that no cleanup may delete as things stand
    held: int
    held_for_now: int  # of `rows_after`, by holds that end by themselves
    temporary_holds: list[Hold]

    @property
    def by_others(self) -> int:
        """Of `rows_after`, those that another policy would delete, which `preview` leaves out."""
        return max(self.rows_after - self.preview.row_count, 0) if self.preview else 0

    @property
    def byte_count(self) -> int | None:
        """Known only where the policy itself would delete them all."""
        own = self.preview
        return own.byte_count if own and own.row_count == self.rows_after else None


def policy_exposure(store: JobStore, change: PolicyChange) -> PolicyExposure:
    """An approver must not rely on a hold that ends by itself, so a request's count leaves those out."""
    now, sides, asks = safe_now(store), (change.before, change.after), change.needs_approval

    def due(*, held_too: bool = False, lasting_only: bool = False) -> tuple[int, int]:
        tally = tally_due(
            store, now, *sides, within=change.conditions, held_too=held_too, lasting_only=lasting_only
        )
        pairs = [
            [tally.older_than(kind, rules.fate(kind).cutoff(now)) for rules in sides]
            for kind in filter(change.affects, tally.kinds)
        ]
        return sum(new for _, new in pairs), sum(max(new - old, 0) for old, new in pairs)

    table, rule = change.before.table, change.rule
    has_holds = Hold.objects.in_force().filter(table=table).exists()
    temporary = [
        each for each in Hold.objects.temporary(table) if asks and _may_meet(each, change.conditions)
    ]
    rows, newly = due(lasting_only=asks)
    return PolicyExposure(
        preview=preview(store, rule.policy, lasting_only=asks) if rule and rule.policy.enabled else None,
        rows_after=rows,
        newly_exposed=newly,
        held=max(due(held_too=True)[0] - rows, 0) if has_holds else 0,
        held_for_now=max(rows - due()[0], 0) if temporary else 0,
        temporary_holds=temporary,
    )


def _may_meet(hold: Hold, conditions: Conditions) -> bool:
    held, (queue, kind, reason) = Filter.from_json(hold.conditions), conditions.folded()
    parts = (
        ([*map(fold, held.queues)], queue),
        ([*map(fold, held.types)], kind),
        (held.failure_reasons, reason),
    )
    return all(value is None or not values or value in values for values, value in parts)


def rows_between(store: JobStore, table: Table, *, youngest_days: int, oldest_days: int) -> int:
    """The rows that a minimum of `oldest_days` protects and one of `youngest_days` does not."""
    now = safe_now(store)
    period = Filter(after=now - timedelta(days=oldest_days), before=now - timedelta(days=youngest_days))
    return store.count(Selection(table, period))
