"""What a browser session remembers of its sign-in, and when it ends."""

import time
from datetime import UTC, datetime
from typing import Any, TypedDict

from allauth.account.authentication import get_authentication_records
from django.conf import settings
from django.http import HttpRequest

from retention.accounts.models import User

PASSWORD, SSO = "password", "sso"
_KEY = "sign_in"
# Noting every request would turn each page view into a write.
_ACTIVITY_NOTED_EVERY = 30


class SignIn(TypedDict):
    method: str
    started: float
    proved: float | None  # when the person last proved who they are, which a silent single sign-on does not
    active: float


def begin(sender: Any, request: HttpRequest, user: User, **kwargs: Any) -> None:
    """Receives Django's `user_logged_in`."""
    now = time.time()
    first_steps = [step for step in get_authentication_records(request, user) if step["method"] != "mfa"]
    if first_steps and first_steps[-1]["method"] == SSO:
        request.session[_KEY] = SignIn(
            method=SSO, started=now, proved=first_steps[-1].get("proved"), active=now
        )
    else:
        request.session[_KEY] = SignIn(method=PASSWORD, started=now, proved=now, active=now)


def method_of(request: HttpRequest) -> str:
    return request.session[_KEY]["method"]


def signed_in_at(request: HttpRequest) -> datetime | None:
    proved = request.session.get(_KEY, {}).get("proved")
    return None if proved is None else datetime.fromtimestamp(proved, UTC)


def note_proof(request: HttpRequest) -> None:
    request.session[_KEY] = {**request.session[_KEY], "proved": time.time()}


def note_activity(request: HttpRequest) -> None:
    now = time.time()
    if now - request.session[_KEY]["active"] >= _ACTIVITY_NOTED_EVERY:
        request.session[_KEY] = {**request.session[_KEY], "active": now}


def why_over(request: HttpRequest) -> str | None:
    sign_in, now = request.session.get(_KEY), time.time()
    if sign_in is None or now - sign_in["started"] >= settings.RETENTION_SESSION_HOURS * 3600:
        return "expired"
    # A session from a clock that ran ahead would otherwise last until that time came.
    if abs(now - sign_in["active"]) >= settings.RETENTION_SESSION_IDLE_MINUTES * 60:
        return "idle"
    if settings.RETENTION_REQUIRE_SSO and sign_in["method"] != SSO:
        return "sso_required"
    return None
