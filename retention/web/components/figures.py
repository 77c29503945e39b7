"""Numbers, sizes and names, in the viewer's language. A missing value shows as a dash."""

import re
from typing import Any

from django.template import Library
from django.template.defaultfilters import filesizeformat, floatformat
from django.utils.html import format_html
from django.utils.translation import gettext as _

from retention.core import retelling
from retention.store.chokaq import reason_name
from retention.web.components.markup import NOTHING

register = Library()

# A name within a namespace, such as Acme.Jobs.SendInvoiceJob. Those differ at their end.
_QUALIFIED = re.compile(r"[^\s@.:_/+]+[.:_/+][^\s@]+")


@register.filter
def number(value: Any, decimals: int = 0) -> str:
    return NOTHING if value in (None, "") else floatformat(value, f"{decimals}g")


@register.filter(name="bytes")
def size(value: Any) -> str:
    return NOTHING if value in (None, "") else filesizeformat(value)


@register.filter
def about_bytes(value: Any) -> str:
    """A note beside a count of rows, so it is empty where the size is unknown or nothing."""
    return _("about %(size)s") % {"size": size(value)} if value else ""


@register.filter
def signed(value: float, as_bytes: bool = False) -> str:
    """A change, with its direction."""
    whole = round(value)
    sign = "+" if whole > 0 else "\N{MINUS SIGN}" if whole else ""
    return sign + (size if as_bytes else number)(abs(whole))


@register.filter
def percent_of(part: Any, whole: Any) -> str:
    """Never rounds something to nothing, or nearly all to all."""
    if part in (None, "") or not whole:
        return NOTHING
    share = 100 * part / whole
    if 0 < share < 1:
        return "<1%"
    if 99 < share < 100:
        return ">99%"
    return f"{number(share)}%"


@register.filter
def failure_reason(value: Any) -> str:
    return NOTHING if value in (None, "") else reason_name(value)


@register.filter
def name(text: Any) -> str:
    """A queue, type or id, which may be 255 characters without a space."""
    if not text:
        return NOTHING
    if _QUALIFIED.fullmatch(str(text)):
        return format_html('<span class="name by-end" title="{0}"><bdi>{0}</bdi></span>', text)
    return format_html('<bdi class="name" title="{0}">{0}</bdi>', text)


@register.filter
def retold(text: Any) -> str:
    """A sentence that the worker wrote down in English."""
    return retelling.retold(str(text)) if text else NOTHING
