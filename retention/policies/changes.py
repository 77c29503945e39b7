"""A change to one policy, as the table's rules before it and after it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.policies.rules import NEVER, Fate, Rule, Rules, kinds_told_apart
from retention.policies.services import needs_approval, once_approved
from retention.policies.terms import Terms, with_terms
from retention.store.filters import fold


class Shift(NamedTuple):
    """What becomes of some rows now, and what would."""

    rows: Conditions
    before: Fate
    after: Fate


@dataclass(frozen=True)
class PolicyChange:
    conditions: Conditions  # of the policy
    before: Rules
    after: Rules
    needs_approval: bool

    @classmethod
    def of(cls, before: Terms | None, after: Terms | None, *, requested: bool = False) -> Self:
        """`before` is None for a new policy, and `after` for a deleted one."""
        whole = after or before
        assert whole
        rules, asks = Rules.of(whole.table), requested or needs_approval(before, after)
        if asks or after is None:
            return cls(whole.conditions, rules, once_approved(rules, before, after), asks)
        # One person's edit leaves a waiver as it stands, lapsed or not.
        own = Policy.objects.with_conditions(whole.table, whole.conditions).first()
        edited = with_terms(Policy(waived_days=own.waived_days if own else None), after)
        return cls(whole.conditions, rules, rules.including(edited), asks)

    @cached_property
    def rule(self) -> Rule | None:
        """The policy afterwards, unsaved. None if it is deleted."""
        own = self.conditions.folded()
        return next((rule for rule in self.after if rule.conditions == own), None)

    def affects(self, kind: Conditions) -> bool:
        """Whether the policy decides such rows, before or after, or changes what another does with them."""
        own, old, new = self.conditions.folded(), self.before.fate(kind), self.after.fate(kind)
        decides = any(rule.conditions == own for rule in (*old.deciding, *new.deciding))
        return decides or (old.span, old.copy_span) != (new.span, new.copy_span)

    def _has_a_say(self, kind: Conditions) -> bool:
        """It has none in the rows of a narrower policy."""
        own = self.conditions.folded()
        fates = (rules.fate(kind) for rules in (self.before, self.after))
        return any(rule.conditions == own for fate in fates for rule in fate.rules)

    @cached_property
    def shifts(self) -> list[Shift]:
        """Widest first. A row follows the narrowest that matches it."""
        own = self.conditions.folded()
        others = (rule.policy for rule in self.before if not rule.conditions.narrows(own))
        kinds = kinds_told_apart(Rules(self.before.table, others, self.before.safeguards), within=own)
        fates = {
            kind: (self.before.fate(kind), self.after.fate(kind)) for kind in kinds if self._has_a_say(kind)
        }
        outcomes = {kind: [(fate.deciding, fate.copy_span) for fate in pair] for kind, pair in fates.items()}

        def is_news(kind: Conditions) -> bool:
            wider = [each for each in kind.subsets() if each != kind and each in outcomes]
            nearest = [each for each in wider if not any(other.narrows(each) for other in wider)]
            return not nearest or all(outcomes[each] != outcomes[kind] for each in nearest)

        told = sorted(filter(is_news, fates), key=lambda kind: (-kind.count(None), repr(kind)))
        return [Shift(self._as_spelt(kind), *fates[kind]) for kind in told]

    @property
    def hastens(self) -> bool:
        """Whether rows that have a policy now would go sooner."""
        return any(each.before.rules and each.after.span < each.before.span for each in self.shifts)

    @property
    def deletes(self) -> bool:
        return bool(self._deleting)

    @property
    def exports_all(self) -> bool:
        return all(fate.copy_span for fate in self._deleting)

    @property
    def exports_some(self) -> bool:
        return any(fate.copy_span for fate in self._deleting)

    @cached_property
    def _deleting(self) -> list[Fate]:
        return [each.after for each in self.shifts if each.after.span != NEVER and self.affects(each.rows)]

    def _as_spelt(self, kind: Conditions) -> Conditions:
        queue, type_ = (self._spellings.get((part, kind[part])) for part in (0, 1))
        return kind._replace(queue=queue, type=type_)

    @cached_property
    def _spellings(self) -> dict[tuple[int, object], str]:
        written = [*(rule.policy.conditions for rule in self.before), self.conditions]
        return {
            (part, fold(name)): name
            for each in written
            for part, name in enumerate((each.queue, each.type))
            if name
        }
