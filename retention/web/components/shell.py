"""The parts of base.html that need the database, so that a fragment never pays for them."""

from typing import Any

from django.conf import settings
from django.template import Context, Library

from retention.accounts.roles import roles_of
from retention.web.components.markup import component
from retention.web.navigation import menu_for, url_open_to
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
    """Empty if the page would refuse this person. A page reads the roles once, however many links it has."""
    request = context["request"]
    if not hasattr(request, "roles_for_links"):
        request.roles_for_links = roles_of(request.user)
    return url_open_to(request.roles_for_links, to, *args) or ""
