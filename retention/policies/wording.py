"""Schedules and terms as a person reads them."""

import re
from datetime import UTC, datetime
from typing import Any

from cronsim import CronSim
from django.utils.dates import WEEKDAYS
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from retention.core.periods import keep_in_words
from retention.policies.conditions import Conditions
from retention.policies.rules import Fate, Rule, period_in_words
from retention.policies.schedules import spelt_out
from retention.policies.terms import Terms
from retention.store.chokaq import reason_name
from retention.store.tables import Table

_PLAIN_SCHEDULE = re.compile(r"(\d+) (\d+|\*) (\d+|\*) \* ([0-7]|1-5|\*)")


def schedule_in_words(schedule: str | None) -> str:
    if not schedule:
        return _("Only when asked")
    schedule = spelt_out(schedule)
    if (match := _PLAIN_SCHEDULE.fullmatch(schedule)) and (words := _plain_schedule(*match.groups())):
        return words
    # cronsim explains any line, but only in English.
    if (get_language() or "en").startswith("en"):
        return CronSim(schedule, datetime.now(UTC)).explain()
    return _("By the cron line %(line)s") % {"line": schedule}


def _plain_schedule(minute: str, hour: str, day: str, weekday: str) -> str:
    if hour == "*":
        hourly = _("Every hour, at minute %(minute)d") % {"minute": int(minute)}
        return hourly if day == weekday == "*" else ""
    parts: dict[str, Any] = {"time": f"{int(hour):02}:{int(minute):02}"}
    if day != "*":
        monthly = _("On day %(day)d of every month at %(time)s") % (parts | {"day": int(day)})
        return monthly if weekday == "*" else ""
    if weekday == "*":
        return _("Every day at %(time)s") % parts
    if weekday == "1-5":
        return _("Monday to Friday at %(time)s") % parts
    return _("Every week: %(weekday)s at %(time)s") % (parts | {"weekday": WEEKDAYS[(int(weekday) - 1) % 7]})


def rows_in_words(conditions: Conditions, table: str) -> str:
    """The subject of a sentence, such as "Cancelled jobs in billing"."""
    queue, kind, reason = conditions
    names = {"queue": queue, "type": kind, "reason": "" if reason is None else reason_name(reason)}
    if table == Table.METRICS:
        return (_("Metrics of %(queue)s") if queue else _("Metrics with no narrower policy")) % names
    by_parts = {
        (): _("Jobs with no narrower policy"),
        ("queue",): _("Jobs in %(queue)s"),
        ("type",): _("Jobs of type %(type)s"),
        ("reason",): _("%(reason)s jobs"),
        ("queue", "type"): _("Jobs of type %(type)s in %(queue)s"),
        ("queue", "reason"): _("%(reason)s jobs in %(queue)s"),
        ("type", "reason"): _("%(reason)s jobs of type %(type)s"),
        ("queue", "type", "reason"): _("%(reason)s jobs of type %(type)s in %(queue)s"),
    }
    return by_parts[tuple(part for part, name in names.items() if name)] % names


def fate_in_words(fate: Fate) -> str:
    """How long the rows stay."""
    enabled = [rule for rule in fate.deciding if rule.policy.enabled]
    return period_in_words(enabled[0]) if enabled else _("indefinitely")


def stay_in_words(rule: Rule) -> str:
    return period_in_words(rule) if rule.policy.enabled else _("disabled")


def copy_period(decided: Rule | Fate) -> str:
    """How long the exports stay, as it was written if it was. Empty if there are none."""
    if not (span := decided.copy_span):
        return ""
    rules = decided.rules if isinstance(decided, Fate) else [decided]
    written = (rule.policy.export_keep for rule in rules if rule.promised_copy == span)
    return keep_in_words(next(written, f"{span.days}d"))


def copy_in_words(decided: Rule | Fate) -> str:
    if period := copy_period(decided):
        return _("A copy is kept for %(period)s after deletion, and can be restored") % {"period": period}
    return _("None, so rows cannot be restored")


def terms_in_words(terms: Terms | None) -> dict[str, Any]:
    """By label, for a table of differences. The table and the conditions never change, and are left out."""
    if terms is None:
        return {}
    words: dict[str, Any] = {
        _("Keep"): keep_in_words(terms.keep),
        _("Enabled"): terms.enabled,
        _("Schedule"): schedule_in_words(terms.schedule),
        _("Time zone"): terms.time_zone,
    }
    if terms.table == Table.METRICS:
        return words
    if not terms.conditions.are_none:
        words[_("Waives the minimum")] = terms.waive_minimum
    if terms.table == Table.ARCHIVE:
        words[_("Export")] = terms.export
    if terms.export or terms.table == Table.DLQ:
        copy = keep_in_words(terms.export_keep) if terms.export_keep else _("As the safeguards say")
        words[_("Keep exports for")] = copy
    return words
