"""What the ways of signing in share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account.internal.flows.login import record_authentication
from allauth.account.utils import perform_login
from django.conf import settings
from django.contrib.auth import logout
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from retention.accounts.assurance import is_recent
from retention.accounts.models import User
from retention.accounts.pages.adapter import AccountAdapter
from retention.web.access import actor_of


def ways_in() -> dict[str, Any]:
    """For templates: what this installation offers."""
    return {
        "passwords_allowed": not settings.RETENTION_REQUIRE_SSO,
        "sso_enabled": bool(settings.RETENTION_OIDC_ISSUER),
        "sso_name": settings.RETENTION_OIDC_NAME,
        "mail_enabled": settings.RETENTION_MAIL_ENABLED,
        "totp_required": settings.RETENTION_REQUIRE_TOTP,
    }


def next_page(request: HttpRequest) -> str:
    url = request.POST.get("next") or request.GET.get("next", "")
    is_ours = url.startswith("/") and url.isprintable() and url_has_allowed_host_and_scheme(url, None)
    return url if is_ours else settings.LOGIN_REDIRECT_URL


def enter(request: HttpRequest, user: User, method: str, *, to: str, **facts: Any) -> HttpResponse:
    """The first step is passed. allauth asks for the second factor, if the account has one."""
    if request.user == user:
        logout(request)
    elif request.user.is_authenticated:
        AccountAdapter(request).logout(request, "switched_account")
    record_authentication(request, user, method, **facts)
    return perform_login(request, user, redirect_url=to)


def confirm_first(request: HttpRequest) -> HttpResponse:
    back = request.get_full_path() if request.method == "GET" else reverse("accounts:me")
    return redirect_to_login(back, reverse("accounts:confirm"))


def needs_recent_sign_in(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Asks before the form is filled in. The services check again."""

    @wraps(view)
    def checked(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return view(request, **kwargs) if is_recent(actor_of(request)) else confirm_first(request)

    return checked
