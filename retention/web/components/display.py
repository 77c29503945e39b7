"""Tags that show a state, a message or a figure."""

import json
from collections.abc import Mapping
from typing import Any

from django.template import Library
from django.templatetags.static import static
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from retention.web.charts import Chart
from retention.web.components.figures import number
from retention.web.components.markup import NOTHING, component

register = Library()

_STATES_BY_TONE = {
    "info": {"preparing", "pending", "queued", "running"},
    "good": {"approved", "succeeded", "active", "enabled", "ok", "done", "verified", "sent"},
    "warning": {"waiting", "paused", "incomplete", "refused", "stale", "warning"},
    "failure": {"failed", "error"},
}
_LIVE_STATES = {"preparing", "running"}
_TONE_ICONS = {"good": "success", "warning": "warning", "failure": "warning", "danger": "warning"}


@register.simple_tag
def icon(name: str) -> str:
    return format_html(
        '<svg class="icon icon-{0}" aria-hidden="true"><use href="{1}#{0}"/></svg>',
        name,
        static("vendor/lucide/icons.svg"),
    )


@register.simple_tag
def state_badge(state: str, label: str = "") -> str:
    tone = next((tone for tone, states in _STATES_BY_TONE.items() if state in states), "neutral")
    live = " live" if state in _LIVE_STATES else ""
    return format_html('<span class="badge state tone-{}{}">{}</span>', tone, live, label or capfirst(state))


@register.simple_tag
def badge(label: str, tone: str = "neutral") -> str:
    return format_html('<span class="badge tone-{}">{}</span>', tone, label)


@register.simple_block_tag
def callout(content: str, tone: str = "info", title: str = "", icon: str = "") -> str:
    symbol = icon or _TONE_ICONS.get(tone, "info")
    return component("callout", content=content, tone=tone, title=title, symbol=symbol)


@register.simple_block_tag
def nothing_yet(content: str, title: str, icon: str = "inbox") -> str:
    return component("empty", content=content, title=title, symbol=icon)


@register.simple_tag
def no_matches(clear_url: str = "?") -> str:
    return component("no_matches", clear_url=clear_url)


@register.simple_tag
def stat(label: str, value: Any, note: str = "", tone: str = "", url: str = "") -> str:
    shown = number(value) if value is None or isinstance(value, int) else value
    return component("stat", label=label, value=shown, note=note, tone=tone, url=url)


@register.simple_tag
def progress(value: int, total: int | None, label: str, tone: str = "") -> str:
    """With a total of None, the bar shows that the amount is unknown."""
    return component("progress", value=value, total=total, label=label, tone=tone)


@register.simple_block_tag
def event(content: str, title: str, at: Any = None, icon: str = "circle", tone: str = "neutral") -> str:
    return component("event", content=content, title=title, at=at, symbol=icon, tone=tone)


@register.simple_tag
def differences(
    before: Mapping[str, Any] | None,
    after: Mapping[str, Any] | None,
    unchanged: bool = False,
) -> str:
    before, after = before or {}, after or {}
    rows = [
        {
            "label": capfirst(key.replace("_", " ")),
            "before": _in_words(before.get(key)),
            "after": _in_words(after.get(key)),
            "changed": before.get(key) != after.get(key),
        }
        for key in {**before, **after}
    ]
    return component("differences", rows=[row for row in rows if unchanged or row["changed"]])


@register.simple_tag
def chart(drawing: Chart, short: bool = False) -> str:
    return component("chart", chart=drawing, short=short)


def _in_words(value: Any) -> str:
    if value in (None, "", [], {}):
        return NOTHING
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if isinstance(value, list | tuple):
        return ", ".join(map(_in_words, value))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
