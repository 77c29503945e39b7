"""Who may open a page. A page with no rule of its own needs the viewer role.

These rules spare people forms that they cannot submit. The services check again, and have the last word.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _
from rest_framework.request import Request as ApiRequest

from approvals.errors import Forbidden
from retention.accounts.models import Role, User
from retention.accounts.roles import require, require_person
from retention.accounts.sessions import signed_in_at
from retention.audit.actions import OPEN_ROUTE, Subject
from retention.audit.recording import refusals
from retention.core.actors import Actor, Channel
from retention.web.error_pages import refusal_page

View = TypeVar("View", bound=Callable[..., Any])


def requires(*any_of: Role) -> Callable[[View], View]:
    """The page needs one of these roles. With none, any signed-in account may open it."""

    def mark(view: View) -> View:
        view.required_roles = any_of  # type: ignore[attr-defined]
        return view

    return mark


def actor_of(request: HttpRequest) -> Actor:
    user = request.user if isinstance(request.user, User) else None
    address = request.META.get("REMOTE_ADDR", "")
    if isinstance(request, ApiRequest):
        return Actor(Channel.API, user, address)
    return Actor(Channel.WEB, user, address, signed_in_at(request))


def check_route(request: HttpRequest, any_of: tuple[Role, ...], *, people_only: bool = False) -> None:
    actor = actor_of(request)
    name = request.resolver_match.view_name if request.resolver_match else ""
    with refusals(actor, OPEN_ROUTE, Subject("route", name, f"{request.method} {request.path}")):
        if people_only:
            require_person(actor)
        if any_of:
            require(actor, *any_of)


class AccessMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Any, args: Any, kwargs: Any) -> HttpResponse | None:
        # Public pages say so with `login_not_required`. API views do too, and check their token themselves.
        if not getattr(view, "login_required", True):
            return None
        if not request.user.is_authenticated:
            if request.headers.get("HX-Request"):
                return HttpResponse(status=204, headers={"HX-Refresh": "true"})
            if request.method == "POST":
                messages.warning(request, _("You were not signed in, so nothing was changed."))
            return redirect_to_login(request.get_full_path())
        own_account = view.__module__.startswith("allauth.")
        try:
            check_route(request, getattr(view, "required_roles", () if own_account else (Role.VIEWER,)))
        except Forbidden as refusal:
            return refusal_page(request, refusal)
        # For `approvals`, which cannot import this module.
        request.actor = actor_of(request)  # type: ignore[attr-defined]
        return None
