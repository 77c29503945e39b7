"""How long a policy keeps rows: "12h", "30d" or "forever"."""

import re
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from retention.core.times import MAX_DAYS

FOREVER = "forever"
_FORM = re.compile(r"([0-9]{1,12}) ?([hd])")


def clean_keep(text: object) -> str:
    """The one spelling that is stored."""
    text = text.strip().lower() if isinstance(text, str) else ""
    if text == FOREVER:
        return text
    if not (match := _FORM.fullmatch(text)):
        raise ValidationError(_("Write a number of hours or days, such as 12h or 30d, or write forever."))
    amount, unit = int(match[1]), match[2]
    if amount == 0:
        raise ValidationError(_("Zero would delete everything. Write 1h or more, or disable the policy."))
    if amount > MAX_DAYS * (24 if unit == "h" else 1):
        raise ValidationError(_("Write at most %(days)dd, or write forever.") % {"days": MAX_DAYS})
    return f"{amount}{unit}"


def span_of(keep: str) -> timedelta:
    """Forever is longer than any other span, so that spans compare."""
    if keep == FOREVER:
        return timedelta.max
    amount = int(keep[:-1])
    return timedelta(hours=amount) if keep.endswith("h") else timedelta(days=amount)


def keep_in_words(keep: str) -> str:
    if keep == FOREVER:
        return _("forever")
    amount = int(keep[:-1])
    if keep.endswith("h"):
        return ngettext("%(count)d hour", "%(count)d hours", amount) % {"count": amount}
    return ngettext("%(count)d day", "%(count)d days", amount) % {"count": amount}
