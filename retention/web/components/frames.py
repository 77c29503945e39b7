"""Tags that wrap other content."""

from typing import Any

from django.conf import settings
from django.shortcuts import resolve_url
from django.template import Context, Library
from django.utils.html import format_html

from retention.accounts.roles import home_of
from retention.web.components.display import icon
from retention.web.components.markup import component
from retention.web.navigation import menu_for, roles_for_links, url_open_to
from retention.web.preferences import THEMES

register = Library()


@register.simple_block_tag
def page_header(content: str, title: str, lead: str = "", state: str = "", state_label: str = "") -> str:
    return component(
        "page_header", actions=content, title=title, lead=lead, state=state, state_label=state_label
    )


@register.simple_tag
def crumb(label: str, to: Any, *args: Any) -> str:
    """`to` is a URL name, a path or a model."""
    return format_html('<li><a href="{}">{}</a>{}</li>', resolve_url(to, *args), label, icon("right"))


@register.simple_block_tag
def card(
    content: str,
    title: str = "",
    lead: str = "",
    flush: bool = False,
    tone: str = "",
    link: str = "",
    link_label: str = "",
    id: str = "",
) -> str:
    return component(
        "card",
        content=content,
        title=title,
        lead=lead,
        flush=flush,
        tone=tone,
        link=link,
        link_label=link_label,
        id=id,
    )


@register.simple_block_tag
def table(content: str, caption: str, stack: bool = False, tall: bool = False) -> str:
    return component("table", content=content, caption=caption, stack=stack, tall=tall)


@register.simple_block_tag
def fact(content: str, label: str) -> str:
    return format_html("<div><dt>{}</dt><dd>{}</dd></div>", label, content)


@register.simple_block_tag
def tabs(content: str, label: str) -> str:
    return format_html('<nav class="tabs" aria-label="{}">{}</nav>', label, content)


@register.simple_tag
def tab(label: str, url: str, current: bool = False, count: int | None = None) -> str:
    return component("tab", label=label, url=url, current=current, count=count)


@register.filter
def equals(value: Any, other: Any) -> bool:
    """For a tag's argument, where `==` cannot be written."""
    return value == other


@register.simple_block_tag
def region(content: str, url: str, every: int | None = None, id: str = "") -> str:
    """With no content it loads `url` once the page is shown. With `every` it polls, in seconds."""
    return component("region", content=content, deferred=not content.strip(), url=url, every=every, id=id)


@register.simple_tag(takes_context=True)
def menus(context: Context) -> str:
    request = context["request"]
    return component(
        "menus",
        request=request,
        menu=menu_for(request),
        switches=switches(context),
        csrf_token=context.get("csrf_token"),
    )


@register.simple_tag(takes_context=True)
def switches(context: Context) -> str:
    """Theme and language. The page for a crash has no request, and so no switches."""
    if "request" not in context:
        return ""
    return component(
        "switches",
        csrf_token=context.get("csrf_token"),
        next=context["request"].get_full_path(),
        theme=context.get("theme"),
        themes=THEMES,
        languages=settings.LANGUAGES,
    )


@register.simple_tag(takes_context=True)
def url_if_allowed(context: Context, to: str, *args: Any) -> str:
    """Empty if the page would refuse this person."""
    return url_open_to(roles_for_links(context["request"]), to, *args) or ""


@register.simple_tag(takes_context=True)
def home_url(context: Context) -> str:
    """The overview, or the person's own account if they have no role."""
    request = context.get("request")
    return home_of(roles_for_links(request)) if request and request.user.is_authenticated else "/"
