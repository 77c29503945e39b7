"""The small parts that pages show a cause with."""

from collections.abc import Mapping, Sequence
from itertools import islice

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from retention.causes.summaries import Trend
from retention.web.components.display import badge
from retention.web.components.figures import number

register = template.Library()

_BAR_STEP, _CHART_HEIGHT = 4, 28
_TONES = {Trend.NEW: "failure", Trend.GROWING: "warning", Trend.STEADY: "neutral", Trend.STOPPED: "good"}


@register.filter
def dotted(name: str) -> SafeString:
    """A long name breaks at its dots, and its last part stands out."""
    *path, last = name.split(".")
    return format_html("{}<b>{}</b>", format_html_join("", "{}.<wbr>", zip(path)), last)


@register.filter
def trend_badge(trend: str) -> str:
    return badge(str(Trend(trend).label), _TONES[Trend(trend)]) if trend else ""


@register.filter
def week_chart(bars: Sequence[int]) -> SafeString:
    """Each cause has its own scale, so that a small one has a shape too."""
    tallest = max(*bars, 1)
    path = "".join(
        f"M{place * _BAR_STEP + 1.5} {_CHART_HEIGHT}v-{max(round(rows / tallest * _CHART_HEIGHT), 2)}"
        for place, rows in enumerate(bars)
        if rows
    )
    return format_html(
        '<svg class="week" viewBox="0 0 {} {}" role="img"><title>{}</title><path d="{}"/></svg>',
        len(bars) * _BAR_STEP,
        _CHART_HEIGHT,
        _("Failures in the last 7 days: %(rows)s") % {"rows": number(sum(bars))},
        path,
    )


@register.filter
def largest(counts: Mapping[str, int], most: int) -> str:
    """The first few names of queues or types, and how many more there are."""
    names = ", ".join(islice(counts, most))
    return f"{names} +{len(counts) - most}" if len(counts) > most else names


@register.filter
def short_names(counts: Mapping[str, int]) -> dict[str, int]:
    """Types without their namespaces."""
    short = {name.partition(",")[0].rpartition(".")[2] or name: rows for name, rows in counts.items()}
    return short if len(short) == len(counts) else dict(counts)
