"""Protecting a long policy's period. A policy says when rows go, and only a hold says that they stay."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils.translation import gettext as _

from approvals.errors import Conflict
from retention.core.actors import Actor
from retention.core.periods import FOREVER, span_of
from retention.holds.models import Hold
from retention.holds.services import place_hold
from retention.policies.models import Policy
from retention.policies.rules import Rule, Rules
from retention.store.filters import Filter, fold
from retention.store.tables import Table

# From here on a period is usually an obligation, and no longer housekeeping.
LONG = timedelta(days=365)


@dataclass(frozen=True)
class Protection:
    hold: Hold | None  # None while nothing protects the whole period
    shorter: list[Rule]  # narrower policies, whose rows such a hold keeps for longer than they would


def is_long(table: str, keep: str) -> bool:
    """Metrics take no holds, and a hold for ever would stop every purge of those rows for good."""
    return table != Table.METRICS and keep != FOREVER and span_of(keep) >= LONG


def protection_of(rules: Rules, policy: Policy) -> Protection | None:
    """None unless it is long."""
    if not is_long(policy.table, policy.keep):
        return None
    holds = Hold.objects.in_force().filter(table=policy.table, id_count=0, lapses_at=None).order_by("pk")
    return Protection(
        next((hold for hold in holds if _protects(hold, policy)), None),
        [other for other in rules.narrower(rules[policy]) if other.span < policy.span],
    )


def protect(actor: Actor, policy_id: int) -> Hold:
    """Places a rolling hold with the policy's conditions and period."""
    policy = Policy.objects.get(pk=policy_id)
    found = protection_of(Rules.of(policy.table), policy)
    if found is None or found.hold:
        raise Conflict(_("This policy has no period that is still to protect."), "nothing_to_protect")
    reason = _("Protects the period of policy %(number)d.") % {"number": policy.pk}
    chosen = policy.conditions.as_filter().as_json()
    return place_hold(actor, table=policy.table, filter=chosen, younger_than=policy.keep, reason=reason)


def _protects(hold: Hold, policy: Policy) -> bool:
    held, (queue, kind, reason) = Filter.from_json(hold.conditions), policy.conditions.folded()
    return (
        (not hold.younger_than or span_of(hold.younger_than) >= policy.span)
        and not (held.after or held.before)
        and (not held.queues or queue in set(map(fold, held.queues)))
        and (not held.types or kind in set(map(fold, held.types)))
        and (not held.failure_reasons or reason in held.failure_reasons)
    )
