"""Which of a run's rows are exported, and how long their copies stay."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from retention.core.periods import span_of
from retention.exports.writing import Life
from retention.policies.rules import Rule, Rules
from retention.runs.terms import Demand
from retention.store.filters import Filter, by_kind
from retention.store.rows import Row
from retention.store.tables import Table


@dataclass(frozen=True)
class Copies:
    demands: tuple[Demand, ...] = ()
    usual: timedelta = timedelta()  # the safeguard
    at_least_usual: bool = True  # only an archive policy may ask for less

    @property
    def are_of_all(self) -> bool:
        return any(demand.rows == Filter() for demand in self.demands)

    @property
    def least_span(self) -> timedelta:
        """Whichever rows turn out to go."""
        if self.are_of_all:
            return _longest(self._life(each) for each in self.demands if each.rows == Filter()).span
        return min(self._life(each).span for each in self.demands)

    def life_of(self, rows: Iterable[Row]) -> Life:
        return _longest(map(self._life_of_row, rows))

    @cached_property
    def _life_of_row(self) -> Callable[[Row], Life]:
        def life(row: Row) -> Life:
            # The job store's collation may have matched a name that Python does not.
            demands = [each for each in self.demands if each.rows.matches(row)] or self.demands
            return _longest(map(self._life, demands))

        return by_kind(life)

    def _life(self, demand: Demand) -> Life:
        if demand.export_keep is None:
            return Life(self.usual)
        span = span_of(demand.export_keep)
        return Life(max(span, self.usual)) if self.at_least_usual else Life(span, follows_safeguard=False)


def _longest(lives: Iterable[Life]) -> Life:
    spans, following = zip(*set(lives), strict=True)
    return Life(max(spans), any(following))


def demanding_rivals(rules: Rules, rule: Rule) -> list[Rule]:
    """Those that leave rows to this rule, and want a copy of them."""
    rivals = (other for other in rules.rivals(rule) if other.exports and other.span <= rule.span)
    # What the safeguards ask of one DLQ policy, they ask of every other.
    return [other for other in rivals if other.policy.export_keep or rules.table != Table.DLQ]


def demands_of_rivals(rules: Rules, rule: Rule) -> tuple[Demand, ...]:
    rivals = demanding_rivals(rules, rule)
    return tuple(Demand(rules.say_of(other, rule), other.policy.export_keep or None) for other in rivals)
