"""How allauth's sign-in is limited and audited here."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from django.conf import settings
from django.contrib import messages
from django.core.cache import cache
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention.accounts import sessions
from retention.accounts.models import User, about
from retention.accounts.roles import home_of, roles_of
from retention.audit.actions import SIGN_IN, SIGN_OUT
from retention.audit.models import Outcome
from retention.audit.recording import record, serialized
from retention.core.actors import Actor, Channel

# Someone who keeps trying while they are locked out must not be able to fill the audit history.
_LOCKOUT_AUDITED_EVERY = 300


def visitor(request: HttpRequest, user: User | None = None) -> Actor:
    """Someone who is not signed in yet, or no longer."""
    return Actor(Channel.WEB, user, request.META.get("REMOTE_ADDR", ""))


def record_failed_sign_in(request: HttpRequest, user: User | None, code: str, reason: str) -> None:
    """Never the name as typed: people type their password there by mistake."""
    record(
        visitor(request), SIGN_IN, about(user), outcome=Outcome.REFUSED, reason=reason, details={"code": code}
    )


def record_lockout(request: HttpRequest, user: User | None) -> None:
    if cache.add(f"lockout:{visitor(request).address}:{about(user).reference}", True, _LOCKOUT_AUDITED_EVERY):
        record_failed_sign_in(request, user, "rate_limited", "Too many failed attempts.")


def record_sign_in(request: HttpRequest, user: User, **details: Any) -> None:
    record(
        visitor(request, user),
        SIGN_IN,
        about(user),
        details={"method": sessions.method_of(request), **details},
    )


class AccountAdapter(DefaultAccountAdapter):
    error_messages = {
        **DefaultAccountAdapter.error_messages,
        "username_password_mismatch": gettext_lazy("The name or the password is not right."),
        "too_many_login_attempts": gettext_lazy("Too many failed attempts. Wait five minutes and try again."),
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_ajax(self, request: HttpRequest) -> bool:
        return False

    def get_login_stages(self) -> list[str]:
        return ["allauth.mfa.stages.AuthenticateStage"]

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """allauth announces each sign-in, which the next page makes plain anyway."""

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        # allauth adds the Host header, so each port written there would get attempts of its own.
        # A new password raises the epoch, and so ends a lockout. The limit on codes is apart, and stays.
        user = _named(credentials)
        return f"name:{credentials['username'].lower()}:{user.session_epoch if user else 0}"

    def get_login_redirect_url(self, request: HttpRequest) -> str:
        return home_of(roles_of(request.user if isinstance(request.user, User) else None))

    def post_login(self, request: HttpRequest, user: User, **kwargs: Any) -> HttpResponse:
        # An account with no role can open only its own pages.
        if not roles_of(user) and not (kwargs["redirect_url"] or "").startswith("/accounts/"):
            kwargs["redirect_url"] = home_of(set())
        return super().post_login(request, user, **kwargs)

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        if settings.RETENTION_REQUIRE_SSO:
            raise ValidationError(_("Passwords are switched off here. Use single sign-on."))
        try:
            super().pre_authenticate(request, **credentials)
        except ValidationError:
            record_lockout(request, _named(credentials))
            raise

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        if user := _named(credentials):
            record_failed_sign_in(request, user, "wrong_password", "Wrong password.")
        else:
            record_failed_sign_in(request, None, "unknown_name", "No account has the name that was typed.")

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        record_failed_sign_in(request, user, "deactivated", "The account is deactivated.")
        messages.error(request, _("This account is deactivated. Ask an admin to reactivate it."))
        return redirect("account_login")

    def login(self, request: HttpRequest, user: User) -> None:
        last_step = get_authentication_records(request, user)[-1]
        with serialized():
            super().login(request, user)
            record_sign_in(request, user, second_factor=last_step.get("type"))

    def logout(self, request: HttpRequest, why: str = "asked") -> None:
        user = request.user
        assert isinstance(user, User)
        with serialized():
            record(visitor(request, user), SIGN_OUT, about(user), details={"why": why})
            super().logout(request)


def _named(credentials: dict[str, Any]) -> User | None:
    return User.objects.filter(username__iexact=credentials["username"]).first()
