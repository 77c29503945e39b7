"""How a table's policies settle a row's fate together. Their order never matters.

1. Take the policies that match the row.
2. Drop each one that another of them narrows, by having all its conditions and more.
3. Of the rest, the longest period wins, and on a tie either may delete. A disabled one keeps the row.
   The row is exported if any of them exports, and its copy is kept for the longest time that they ask.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from django.utils.translation import ngettext

from retention.core.periods import keep_in_words, longest, span_of
from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.safeguards.models import Safeguards
from retention.store.filters import Filter, Selection
from retention.store.rows import to_stamp
from retention.store.tables import Table

NEVER = timedelta.max


@dataclass(frozen=True, eq=False)
class Rule:
    """A policy, which need not be saved, as the safeguards let it act."""

    policy: Policy
    safeguards: Safeguards

    @cached_property
    def conditions(self) -> Conditions:
        return self.policy.conditions.folded()

    @cached_property
    def minimum(self) -> timedelta:
        return self.safeguards.minimum_for(self.policy.table)

    @property
    def is_waived(self) -> bool:
        """A waiver was given against the minimum as it stood, and does not reach a higher one."""
        seen = self.policy.waived_days
        return self.policy.waive_minimum and seen is not None and self.minimum.days <= seen

    @property
    def goes_under_minimum(self) -> bool:
        return self.period < self.minimum

    @property
    def minimum_days(self) -> int | None:
        """Set when the safeguards keep rows for longer than the policy would."""
        return self.minimum.days if self.period > self.policy.span else None

    @cached_property
    def period(self) -> timedelta:
        """How long rows stay, were it enabled."""
        return self.policy.span if self.is_waived else max(self.policy.span, self.minimum)

    @cached_property
    def span(self) -> timedelta:
        return self.period if self.policy.enabled else NEVER

    @property
    def exports(self) -> bool:
        """A DLQ policy that says how long its exports stay makes them, even where none is required."""
        if self.policy.table == Table.DLQ:
            return self.safeguards.export_required or bool(self.policy.export_keep)
        return self.policy.export

    @property
    def promised_copy(self) -> timedelta:
        """Its own `export_keep`, or nothing."""
        return span_of(self.policy.export_keep) if self.policy.export_keep else timedelta()

    @property
    def copy_span(self) -> timedelta:
        """How long the exports of its rows stay. Nothing if it asks for none."""
        usual = timedelta(days=self.safeguards.export_keep_days if self.exports else 0)
        if self.policy.table == Table.DLQ:
            return max(self.promised_copy, usual)
        return self.promised_copy or usual

    def cutoff(self, now: datetime) -> datetime | None:
        """None if it deletes nothing."""
        return None if self.span == NEVER else now - self.span


@dataclass(frozen=True)
class Fate:
    """What becomes of the rows of one queue, type and reason, holds aside."""

    rules: tuple[Rule, ...]  # those that match and are not narrowed

    @property
    def span(self) -> timedelta:
        return max((rule.span for rule in self.rules), default=NEVER)

    def cutoff(self, now: datetime) -> datetime | None:
        """None if they stay."""
        return None if self.span == NEVER else now - self.span

    @property
    def deciding(self) -> list[Rule]:
        span = self.span
        return [rule for rule in self.rules if rule.span == span]

    @property
    def promised_copy(self) -> timedelta:
        return max((rule.promised_copy for rule in self.rules), default=timedelta())

    @property
    def export_keep(self) -> str | None:
        """`promised_copy`, as its policy spells it."""
        return longest(rule.policy.export_keep for rule in self.rules)

    @property
    def copy_span(self) -> timedelta:
        return max((rule.copy_span for rule in self.rules), default=timedelta())


class Rules:
    """All the policies of one table."""

    def __init__(self, table: str, policies: Iterable[Policy], safeguards: Safeguards) -> None:
        self.table, self.safeguards = Table(table), safeguards
        rules = (Rule(policy, safeguards) for policy in policies)
        self._rules = {rule.conditions: rule for rule in rules}
        self._fates: dict[Conditions, Fate] = {}
        self._rivals: dict[Rule, list[Rule]] = {}

    @classmethod
    def of(cls, table: str, safeguards: Safeguards | None = None) -> "Rules":
        return cls(table, Policy.objects.filter(table=table), safeguards or Safeguards.current())

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules.values())

    def __getitem__(self, policy: Policy) -> Rule:
        return self._rules[policy.conditions.folded()]

    def including(self, policy: Policy) -> "Rules":
        """With this policy, in the place of any that has its conditions."""
        return Rules(self.table, [*(rule.policy for rule in self), policy], self.safeguards)

    def without(self, conditions: Conditions) -> "Rules":
        folded = conditions.folded()
        return Rules(self.table, (rule.policy for rule in self if rule.conditions != folded), self.safeguards)

    def fate(self, kind: Conditions) -> Fate:
        """Of a row like this. A part that is None stands for a value that no policy names."""
        if kind not in self._fates:
            matching = [each for each in kind.folded().subsets() if each in self._rules]
            kept = (each for each in matching if not any(other.narrows(each) for other in matching))
            self._fates[kind] = Fate(tuple(self._rules[each] for each in kept))
        return self._fates[kind]

    def narrower(self, rule: Rule) -> list[Rule]:
        return list(self._narrower.get(rule.conditions, ()))

    @cached_property
    def _narrower(self) -> dict[Conditions, list[Rule]]:
        found = defaultdict(list)
        for rule in self:
            for wider in set(rule.conditions.subsets()) - {rule.conditions}:
                found[wider].append(rule)
        return found

    def rivals(self, rule: Rule) -> list[Rule]:
        """The others that have a say in some row which this one has a say in too."""
        if rule not in self._rivals:
            met = ((other, rule.conditions.joined(other.conditions)) for other in self if other is not rule)
            self._rivals[rule] = [
                other for other, kind in met if kind and {rule, other} <= set(self.fate(kind).rules)
            ]
        return list(self._rivals[rule])

    def overriding(self, rule: Rule) -> list[Rule]:
        """Those that take rows away from it."""
        return self.narrower(rule) + [other for other in self.rivals(rule) if other.span > rule.span]

    def reach(self, rule: Rule) -> Selection:
        """The rows, of any age, that it decides."""
        narrower = (self._beyond(other, rule) for other in self.narrower(rule))
        excluding = (*narrower, *self.shared_with(rule, lambda other: other.span > rule.span))
        return Selection(self.table, rule.policy.conditions.as_filter(), excluding=excluding)

    def due(self, rule: Rule, now: datetime) -> Selection | None:
        """The rows that it would delete now, holds aside. None if it deletes nothing."""
        cutoff = rule.cutoff(now)
        return replace(self.reach(rule), cutoff=to_stamp(cutoff)) if cutoff else None

    def shared_with(self, rule: Rule, chosen: Callable[[Rule], bool]) -> tuple[Filter, ...]:
        """Among the rows of this rule, those in which a chosen rival has a say."""
        return tuple(self.say_of(other, rule) for other in self.rivals(rule) if chosen(other))

    def say_of(self, rival: Rule, rule: Rule) -> Filter:
        """Among the rows of this rule, those in which that rival has a say."""
        meeting = rule.conditions.joined(rival.conditions)
        assert meeting
        narrowing = (
            other
            for other in self.narrower(rival)
            # One that narrows both has taken its rows from this rule already.
            if other.conditions.joined(meeting) and not other.conditions.narrows(rule.conditions)
        )
        unless = tuple(other.policy.conditions.beyond(meeting).as_filter() for other in narrowing)
        return replace(self._beyond(rival, rule), unless=unless)

    @staticmethod
    def _beyond(other: Rule, rule: Rule) -> Filter:
        return other.policy.conditions.beyond(rule.conditions).as_filter()


def kinds_told_apart(*sets: Rules, within: Conditions | None = None) -> set[Conditions]:
    """One kind of row for each way in which these policies can match a row together."""
    start = (within or Conditions()).folded()
    named = {kind for rules in sets for rule in rules if (kind := rule.conditions.joined(start))}
    naming = [{other for other in named if other[part] is not None} for part in range(len(start))]
    kinds, new = {start}, {start}
    while new:
        # Only a policy that names a part which a kind leaves open can tell it apart any further.
        found = {
            kind.joined(other)
            for kind in new
            for part, others in zip(kind, naming, strict=True)
            if part is None
            for other in others
        }
        new = {kind for kind in found if kind} - kinds
        kinds |= new
    return kinds


def period_in_words(rule: Rule) -> str:
    """How long rows really stay under it: the minimum, where that is longer."""
    if (days := rule.minimum_days) is None:
        return keep_in_words(rule.policy.keep)
    return ngettext("%(days)s day (the minimum)", "%(days)s days (the minimum)", days) % {"days": days}
