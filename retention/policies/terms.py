"""Checking a policy's terms."""

from collections.abc import Callable, Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.text import is_storable
from retention.core.errors import invalid
from retention.filters.validation import MAX_NAME_LENGTH
from retention.policies.models import Policy
from retention.policies.periods import clean_keep, span_of
from retention.policies.schedules import clean_schedule, clean_time_zone
from retention.safeguards.models import Safeguards
from retention.store.filters import fold
from retention.store.tables import Table

Terms = dict[str, Any]
_DEFAULTS: Terms = {
    "table": None,
    "keep": None,
    "queue": None,
    "schedule": None,
    "time_zone": "UTC",
    "enabled": True,
    "export": False,
}


def clean_terms(given: Mapping[str, Any], before: Terms | None = None) -> Terms:
    """The whole terms of a new policy, or of `before` with the given fields changed. Reports every field."""
    problems = {name: [_("Unknown field.")] for name in given if name not in _DEFAULTS}
    terms = {}
    for name, clean in _CLEANERS.items():
        try:
            terms[name] = clean(given.get(name, (before or _DEFAULTS)[name]))
        except ValidationError as error:
            problems[name] = error.messages
    if problems:
        raise ValidationError(problems)
    if before:
        for name in ("table", "queue"):
            if fold(terms[name] or "") != fold(before[name] or ""):
                raise invalid(name, _("This never changes. Create another policy instead."))
        terms["queue"] = before["queue"]
    if terms["export"] and terms["table"] != Table.ARCHIVE:
        raise invalid(
            "export", _("Only an archive policy can ask for it. The safeguards decide for the DLQ.")
        )
    # A policy that a raised minimum overtook can still be disabled or rescheduled.
    if not before or terms["keep"] != before["keep"]:
        check_minimum(terms)
    return terms


def check_minimum(terms: Terms) -> None:
    minimum = Safeguards.current().minimum_for(terms["table"])
    if span_of(terms["keep"]) < minimum:
        message = _(
            "The safeguards keep this table's rows for at least %(days)d days. Write %(days)dd or more."
        )
        raise invalid("keep", message % {"days": minimum.days})


def with_terms(policy: Policy, terms: Terms) -> Policy:
    """Sets the fields, and does not save."""
    for name, value in terms.items():
        setattr(policy, name, "" if value is None else value)
    policy.folded_queue = fold(policy.queue)
    return policy


def _table(value: object) -> str:
    if value not in Table.values:
        raise invalid("table", _("Write archive, dlq or metrics."))
    return str(value)


def _queue(value: object) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str) or not value.strip() or not is_storable(value):
        raise invalid("queue", _("Name a queue, or send null for the table's default."))
    if len(value) > MAX_NAME_LENGTH:
        raise invalid("queue", _("Write at most %(limit)d characters.") % {"limit": MAX_NAME_LENGTH})
    return value.rstrip(" ")


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValidationError(_("Write true or false."))
    return value


_CLEANERS: dict[str, Callable[[object], Any]] = {
    "table": _table,
    "queue": _queue,
    "keep": clean_keep,
    "schedule": lambda line: clean_schedule(line) or None,
    "time_zone": clean_time_zone,
    "enabled": _switch,
    "export": _switch,
}
