from typing import Any

from django.template import Library

from retention.core.periods import keep_in_words
from retention.policies.models import Policy
from retention.policies.rules import Rule, period_in_words
from retention.policies.wording import (
    copy_in_words,
    copy_period,
    schedule_in_words,
    stay_in_words,
    terms_in_words,
)
from retention.safeguards.models import Safeguards
from retention.safeguards.services import SAFEGUARDS, Values, loosened
from retention.store.tables import Table

register = Library()

register.filter(keep_in_words)
register.filter(schedule_in_words)
register.filter(terms_in_words)
register.filter(stay_in_words)
register.filter(copy_period)
register.filter(copy_in_words)
register.filter(loosened)


@register.filter
def period(policy: Policy, safeguards: Safeguards | None = None) -> str:
    return period_in_words(Rule(policy, safeguards or Safeguards.current()))


@register.filter
def table_label(table: str) -> str:
    return str(Table(table).label)


@register.filter
def safeguards_in_words(values: Values) -> dict[str, Any]:
    """By label, for a table of differences."""
    return {str(each.label): values[name] for name, each in SAFEGUARDS.items() if name in values}
