"""The parts of base.html that need the database, so that a fragment never pays for them."""

from typing import Any

from django.conf import settings
from django.template import Context, Library

from retention.web.components.markup import component
from retention.web.navigation import menu_for, roles_for_links, url_open_to
from retention.web.preferences import THEMES

register = Library()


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
