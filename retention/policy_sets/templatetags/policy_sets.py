from typing import Any

from django.template import Library
from django.utils.translation import gettext as _

from retention.policies.wording import terms_in_words
from retention.policy_sets.plans import Change

register = Library()


@register.filter
def terms_compared(change: Change) -> list[tuple[str, str, str]]:
    """Each term's label, with its words before and after. Empty where a side has no such term."""
    before, after = terms_in_words(change.before), terms_in_words(change.after)
    return [(label, _in_words(before.get(label)), _in_words(after.get(label))) for label in before | after]


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    return str(value or "")
