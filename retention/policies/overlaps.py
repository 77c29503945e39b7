"""The other policies that can match a policy's rows, and which of the two has them."""

from copy import copy
from typing import NamedTuple

from retention.policies.models import Policy
from retention.policies.rules import Rule, Rules

RELATIONS = ("narrower", "crossing", "wider")


class Overlap(NamedTuple):
    rule: Rule
    relation: str  # of the other policy to this one
    wins: bool  # the other takes the rows that both match


def overlaps(policy: Policy) -> list[Overlap]:
    """Were the policy enabled, as in its preview. It need not be saved."""
    enabled = copy(policy)
    enabled.enabled = True
    rules = Rules.of(policy.table).including(enabled)
    own = rules[enabled]
    winners = set(rules.overriding(own))
    found = [
        Overlap(other, _relation(other, own), other in winners)
        for other in rules
        if other is not own and other.conditions.joined(own.conditions)
    ]
    return sorted(found, key=lambda overlap: RELATIONS.index(overlap.relation))


def _relation(other: Rule, own: Rule) -> str:
    if other.conditions.narrows(own.conditions):
        return "narrower"
    return "wider" if own.conditions.narrows(other.conditions) else "crossing"
