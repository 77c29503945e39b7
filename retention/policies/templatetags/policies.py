from typing import Any

from django.template import Library

from retention.core.periods import keep_in_words
from retention.policies import wording
from retention.policies.changes import PolicyChange
from retention.policies.models import Policy
from retention.policies.overlaps import Overlap, overlaps
from retention.policies.rules import Rule, period_in_words
from retention.policies.terms import PolicyRequestTerms
from retention.safeguards.models import Safeguards
from retention.safeguards.services import SAFEGUARDS, Values, loosened
from retention.store.tables import Table

register = Library()

register.filter(keep_in_words)
register.filter(wording.schedule_in_words)
register.filter(wording.terms_in_words)
register.filter(wording.rows_in_words)
register.filter(wording.fate_in_words)
register.filter(wording.stay_in_words)
register.filter(wording.copy_period)
register.filter(wording.copy_in_words)
register.filter(period_in_words)
register.filter(loosened)


@register.filter
def period(policy: Policy, safeguards: Safeguards | None = None) -> str:
    return period_in_words(Rule(policy, safeguards or Safeguards.current()))


@register.filter
def as_change(terms: PolicyRequestTerms) -> PolicyChange:
    return PolicyChange.of(terms.before, terms.after, requested=True)


@register.filter
def overlaps_after(change: PolicyChange) -> list[Overlap]:
    return overlaps(change.after, change.rule) if change.rule else []


@register.filter
def table_label(table: str) -> str:
    return str(Table(table).label)


@register.filter
def safeguards_in_words(values: Values) -> dict[str, Any]:
    """By label, for a table of differences."""
    return {str(each.label): values[name] for name, each in SAFEGUARDS.items() if name in values}
