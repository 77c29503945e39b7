"""Ends sessions that are over, and holds back people who have yet to add a required second factor."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from retention.accounts import sessions
from retention.accounts.adapter import AccountAdapter
from retention.accounts.assurance import has_totp
from retention.accounts.models import User

_OPEN_WITHOUT_TOTP = ("accounts:add_totp", "accounts:confirm")


class SessionRulesMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        if not request.user.is_authenticated:
            return
        if why := "service_account" if request.user.is_service else sessions.why_over(request):
            AccountAdapter(request).logout(request, why)
            messages.info(request, _("Your session has ended. Sign in again."))
        elif request.method != "GET" or not request.headers.get("HX-Request"):
            # A page that refreshes itself must not keep an unattended session alive.
            sessions.note_activity(request)

    def process_view(
        self, request: HttpRequest, view: Callable[..., Any], args: Any, kwargs: Any
    ) -> HttpResponse | None:
        if not (settings.RETENTION_REQUIRE_TOTP and getattr(view, "login_required", True)):
            return None
        if request.resolver_match and request.resolver_match.view_name in _OPEN_WITHOUT_TOTP:
            return None
        if isinstance(request.user, User) and not has_totp(request.user):
            return redirect("accounts:add_totp")
        return None
