"""Tags for things that a person presses or fills in."""

from typing import Any
from zlib import crc32

from django.forms import BaseForm
from django.template import Context, Library
from django.utils.html import format_html

from retention.web.components.markup import component
from retention.web.shown import FIELD, shown_of

register = Library()


@register.simple_tag(takes_context=True)
def post_button(
    context: Context,
    url: str,
    label: str,
    style: str = "",
    icon: str = "",
    confirm: str = "",
    why_not: str = "",
    **hidden: Any,
) -> str:
    if why_not:
        return unavailable(label, why_not, style, icon)
    return component(
        "post_button",
        csrf_token=context.get("csrf_token"),
        id=_stable_id("button", url, label, hidden),
        url=url,
        label=label,
        style=style,
        symbol=icon,
        confirm=confirm,
        hidden=hidden.items(),
    )


@register.simple_tag(takes_context=True)
def shown(context: Context, counted: bool = False, quiet: bool = False) -> str:
    """For a form whose view has `@shows`. If `counted`, the page gives a count of the job store's rows.

    Of several forms on one page, all but one are `quiet`, so that a change is told once.
    """
    state = shown_of(context["request"])
    return component("shown", shown=state, quiet=quiet, name=FIELD, token=state.token(counted=counted))


@register.simple_tag
def unavailable(label: str, why: str, style: str = "", icon: str = "") -> str:
    sizes = " ".join(word for word in style.split() if word in ("small", "wide"))
    return component(
        "unavailable", id=_stable_id("why", label, why), label=label, why=why, style=sizes, symbol=icon
    )


@register.simple_tag
def copyable(text: str) -> str:
    return component("copyable", text=text)


@register.simple_tag
def pager(page: Any = None, next_url: str = "", previous_url: str = "", first_url: str = "") -> str:
    urls = {"next_url": next_url, "previous_url": previous_url, "first_url": first_url}
    return component("pager", **{name: url or getattr(page, name, "") for name, url in urls.items()})


@register.simple_block_tag
def fieldset(content: str, legend: str, lead: str = "") -> str:
    help_text = format_html('<p class="help">{}</p>', lead) if lead else ""
    return format_html(
        '<fieldset class="fieldset"><legend>{}</legend>{}<div class="flow">{}</div></fieldset>',
        legend,
        help_text,
        content,
    )


@register.simple_tag
def form_errors(form: BaseForm) -> str:
    faulty = [(field, field.id_for_label or field.auto_id) for field in form.visible_fields() if field.errors]
    return component("form_errors", form=form, faulty=faulty)


def _stable_id(prefix: str, *parts: Any) -> str:
    """The same on every poll, so that htmx can give the focus back."""
    return f"{prefix}-{crc32(ascii([str(part) for part in parts]).encode()):x}"
