"""Times in the viewer's zone, and lengths of time."""

from datetime import UTC, datetime, timedelta

from django.template import Library
from django.utils import dateformat, timezone
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import ngettext_lazy, pgettext

from retention.web.components.figures import number
from retention.web.components.markup import NOTHING

register = Library()

Time = datetime | str | None

MINUTE, HOUR, DAY = 60, 3600, 86400
# (used from this many seconds, seconds in the unit, past, future). "47 hours" says more than "1 day".
_DISTANCES = (
    (
        730 * DAY,
        365 * DAY,
        ngettext_lazy("%(count)d year ago", "%(count)d years ago", "count"),
        ngettext_lazy("in %(count)d year", "in %(count)d years", "count"),
    ),
    (
        2 * DAY,
        DAY,
        ngettext_lazy("%(count)d day ago", "%(count)d days ago", "count"),
        ngettext_lazy("in %(count)d day", "in %(count)d days", "count"),
    ),
    (
        HOUR,
        HOUR,
        ngettext_lazy("%(count)d hour ago", "%(count)d hours ago", "count"),
        ngettext_lazy("in %(count)d hour", "in %(count)d hours", "count"),
    ),
    (
        MINUTE,
        MINUTE,
        ngettext_lazy("%(count)d minute ago", "%(count)d minutes ago", "count"),
        ngettext_lazy("in %(count)d minute", "in %(count)d minutes", "count"),
    ),
)


def to_datetime(value: datetime | str) -> datetime:
    """Accepts ISO 8601 text and the job store's stamps. A time without an offset is UTC."""
    parsed = datetime.fromisoformat(value) if isinstance(value, str) else value
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def in_viewer_zone(value: datetime | str) -> datetime:
    parsed = to_datetime(value)
    try:
        return timezone.localtime(parsed)
    except OverflowError:  # the years 1 and 9999, which .NET uses for "no value"
        return parsed


@register.filter
def moment_text(value: Time, seconds: bool = False) -> str:
    if not value:
        return NOTHING
    local = in_viewer_zone(value)
    zone = local.tzname() or ""
    # Many zones have no abbreviation, only an offset such as "+04".
    zone = zone if zone[:1].isalpha() else f"UTC{zone}"
    pattern = pgettext("date format", "j M Y") + (", H:i:s" if seconds else ", H:i")
    return f"{dateformat.format(local, pattern)} {zone}"


@register.filter
def moment(value: Time) -> str:
    return _time_element(value, moment_text(value), "absolute")


@register.filter
def day(value: Time) -> str:
    """The date alone, for a forecast."""
    return dateformat.format(in_viewer_zone(value), pgettext("date format", "j M Y")) if value else NOTHING


@register.filter
def day_and_moment(value: Time) -> str:
    """With the day of the week, for a time that people plan by."""
    if not value:
        return NOTHING
    return _time_element(
        value, f"{dateformat.format(in_viewer_zone(value), 'l')}, {moment_text(value)}", "absolute"
    )


@register.filter
def exact(value: Time) -> str:
    return _time_element(value, moment_text(value, seconds=True), "absolute")


@register.filter
def ago(value: Time) -> str:
    return _time_element(value, _distance(to_datetime(value)), "relative") if value else NOTHING


@register.filter
def duration(value: timedelta | float | None) -> str:
    """A timedelta or a number of seconds, in its two largest units."""
    if not isinstance(value, timedelta | int | float):
        return NOTHING
    seconds = max(value.total_seconds() if isinstance(value, timedelta) else value, 0)
    units = {DAY: _("%(count)s d"), HOUR: _("%(count)s h"), MINUTE: _("%(count)s min"), 1: _("%(count)s s")}
    if 0 < seconds < 0.9995:
        return _("%(count)s ms") % {"count": number(seconds * 1000)}
    if seconds < 10:
        return units[1] % {"count": number(round(seconds, 1), -1)}
    left, parts = round(seconds), []
    for size in [size for size in units if size <= left][:2]:
        count, left = divmod(left, size)
        if count:
            parts.append(units[size] % {"count": number(count)})
    return " ".join(parts)


def _distance(then: datetime) -> str:
    seconds = (then - timezone.now()).total_seconds()
    for threshold, unit, past, future in _DISTANCES:
        if abs(seconds) >= threshold:
            # An age counts whole units, but a deadline set for three days does not at once read as two.
            count = round(seconds / unit) if seconds > 0 else int(-seconds / unit)
            return (future if seconds > 0 else past) % {"count": count}
    return _("in under a minute") if seconds > 1 else _("just now")


def _time_element(value: Time, text: str, style: str) -> str:
    if not value:
        return NOTHING
    iso = to_datetime(value).isoformat(timespec="milliseconds")
    title = moment_text(value, seconds=True)
    return format_html('<time class="{}" datetime="{}" title="{}">{}</time>', style, iso, title, text)
