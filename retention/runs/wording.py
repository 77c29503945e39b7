"""A cleanup's stored terms in words, for its page and its receipt."""

from typing import Any

from django.utils.translation import gettext as _

from retention.core.periods import keep_in_words
from retention.policies.conditions import Conditions, conditions_in_words
from retention.runs.terms import CleanupTerms
from retention.store.chokaq import reason_name
from retention.store.filters import Filter


def scope_of(stored: dict[str, Any]) -> dict[str, Any]:
    """Empty for a run that is no cleanup."""
    if "policy" not in stored:
        return {}
    terms = CleanupTerms.read(stored)
    return {
        "type": terms.type,
        "reason": None if terms.failure_reason is None else reason_name(terms.failure_reason),
        "export_keep": terms.export_keep and keep_in_words(terms.export_keep),
        "left_to_others": [*terms.shielded, *(_kind(Filter.from_json(one)) for one in terms.left_to_others)],
    }


def _kind(rows: Filter) -> str:
    parts: list[Any] = [next(iter(part), None) for part in (rows.queues, rows.types, rows.failure_reasons)]
    words = conditions_in_words(Conditions(*parts))
    if not rows.unless:
        return words
    return _("%(rows)s (except %(others)s)") % {"rows": words, "others": "; ".join(map(_kind, rows.unless))}
