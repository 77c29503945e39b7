"""The rule in effect for each queue: its own policy, else the table's default, else none."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.utils.translation import ngettext

from retention.policies.models import Policy
from retention.policies.periods import keep_in_words, span_of
from retention.safeguards.models import Safeguards
from retention.store.filters import fold
from retention.store.tables import Table


@dataclass(frozen=True)
class Rule:
    table: Table
    policy: Policy | None
    minimum_days: int | None  # set when the safeguards keep rows for longer than the policy would


def rules_by_queue(queues: Iterable[str]) -> list[tuple[str, list[Rule]]]:
    """A rule a table, for these queues and those that policies name. First comes "", for any other."""
    policies = {(policy.table, policy.folded_queue): policy for policy in Policy.objects.all()}
    names = {key: policy.queue for (_, key), policy in policies.items()} | {
        fold(each): each for each in queues
    }
    safeguards = Safeguards.current()

    def rule(table: Table, key: str) -> Rule:
        return rule_of(table, policies.get((table, key)) or policies.get((table, "")), safeguards)

    return [(name, [rule(table, key) for table in Table]) for key, name in sorted((names | {"": ""}).items())]


def rule_of(table: str, policy: Policy | None, safeguards: Safeguards) -> Rule:
    minimum = safeguards.minimum_for(table)
    return Rule(Table(table), policy, minimum.days if policy and policy.span < minimum else None)


def period_in_words(table: str, keep: str, safeguards: Safeguards | None = None) -> str:
    """How long rows really stay under this `keep`: the minimum, where that is longer."""
    minimum = (safeguards or Safeguards.current()).minimum_for(table)
    if span_of(keep) >= minimum:
        return keep_in_words(keep)
    text = ngettext("%(days)s day (the minimum)", "%(days)s days (the minimum)", minimum.days)
    return text % {"days": minimum.days}
