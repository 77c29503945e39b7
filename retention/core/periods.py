"""A period as people write it: "12h", "30d", "7y" and, for how long a policy keeps rows, "forever"."""

import re
from collections.abc import Iterable
from datetime import timedelta
from math import ceil

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from retention.core.times import MAX_DAYS

FOREVER = "forever"
_FORM = re.compile(r"([0-9]{1,12}) ?([hdy])")
_MOST = {"h": MAX_DAYS * 24, "d": MAX_DAYS, "y": 100}
_DAYS_A_YEAR = 365.25


def clean_keep(text: object) -> str:
    """The one spelling that is stored."""
    text = text.strip().lower() if isinstance(text, str) else ""
    if text == FOREVER:
        return text
    if not (match := _FORM.fullmatch(text)):
        raise ValidationError(_("Write hours, days or years, such as 12h, 30d or 7y, or write forever."))
    amount, unit = int(match[1]), match[2]
    if amount == 0:
        raise ValidationError(_("Zero would delete everything. Write 1h or more, or disable the policy."))
    if amount > _MOST[unit]:
        message = _("Write at most %(most)s, or write forever.")
        raise ValidationError(message % {"most": f"{_MOST[unit]}{unit}"})
    return f"{amount}{unit}"


def clean_period(text: object) -> str:
    """As `clean_keep`, for a period that must end."""
    match = _FORM.fullmatch(text.strip().lower()) if isinstance(text, str) else None
    if not (match and 0 < int(match[1]) <= _MOST[match[2]]):
        raise ValidationError(_("Write hours, days or years, such as 12h, 30d or 7y, from 1h to 100y."))
    return f"{int(match[1])}{match[2]}"


def span_of(keep: str) -> timedelta:
    """Forever is longer than any other span, so that spans compare."""
    if keep == FOREVER:
        return timedelta.max
    amount, unit = int(keep[:-1]), keep[-1]
    if unit == "h":
        return timedelta(hours=amount)
    return timedelta(days=ceil(amount * _DAYS_A_YEAR) if unit == "y" else amount)


def keep_in_words(keep: str) -> str:
    if keep == FOREVER:
        return _("forever")
    amount, unit = int(keep[:-1]), keep[-1]
    if unit == "h":
        return ngettext("%(count)d hour", "%(count)d hours", amount) % {"count": amount}
    if unit == "y":
        return ngettext("%(count)d year", "%(count)d years", amount) % {"count": amount}
    return ngettext("%(count)d day", "%(count)d days", amount) % {"count": amount}


def longest(periods: Iterable[str | None]) -> str | None:
    return max(filter(None, periods), key=span_of, default=None)
