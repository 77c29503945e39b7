"""Leaving for the single sign-on provider, and what is done with its answer."""

import logging
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from approvals.errors import Forbidden, Refusal
from retention.accounts import identities, invitations, sessions
from retention.accounts.adapter import record_failed_sign_in, visitor
from retention.accounts.assurance import RECENT, is_recent
from retention.accounts.identities import Claims
from retention.accounts.links import live_link
from retention.accounts.models import Purpose, User
from retention.accounts.views.links import held_digest
from retention.accounts.views.sign_in import confirm_first, enter, next_page
from retention.core import shares
from retention.web.access import actor_of

logger = logging.getLogger(__name__)

PROVIDER_ID = "oidc"
UNEXPECTED = "unexpected answer"
# The browser could drop these, so what counts is the answer's `auth_time`, which `max_age` demands.
_ASK_AFRESH = {"prompt": "login", "max_age": "60"}


@login_not_required
@never_cache
@require_POST
def start(request: HttpRequest) -> HttpResponse:
    _check_enabled()
    from allauth.socialaccount.adapter import get_adapter

    intent = request.POST.get("intent", "sign_in")
    if intent not in ("sign_in", "confirm", "connect", "link"):
        raise Http404
    if intent == "connect" and not is_recent(actor_of(request)):
        return confirm_first(request, _("Connect"), "intent")
    errand = {"intent": intent, "user": request.user.pk, "link": held_digest(request)}
    asked = {} if intent == "sign_in" else dict(_ASK_AFRESH)
    shares.SIGN_ON.take()
    provider = get_adapter().get_provider(request, PROVIDER_ID)
    try:
        return provider.redirect(request, "login", next_page(request), errand, auth_params=asked)
    except (OSError, KeyError, ValueError) as error:
        return provider_failed(request, type(error).__name__)


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    _check_enabled()
    from allauth.socialaccount.providers.openid_connect import views

    shares.SIGN_ON.take()
    try:
        return views.callback(request, provider_id)
    except (OSError, KeyError, ValueError) as error:
        return provider_failed(request, type(error).__name__)


def arrive(request: HttpRequest, claims: Claims, errand: dict[str, Any], to: str) -> HttpResponse:
    """The provider has vouched for these claims."""
    try:
        if errand["user"] != request.user.pk:
            raise Forbidden(_("Your session changed while you were away. Start again."), "session_changed")
        if errand["intent"] == "connect":
            update_session_auth_hash(request, identities.connect(actor_of(request), claims=claims))
            messages.success(request, _("Single sign-on is connected to your account."))
            return redirect("accounts:me")
        if errand["intent"] == "link":
            user = _follow_link(request, errand["link"], claims)
        else:
            user = _recognise(request, claims, again=errand["intent"] == "confirm")
    except Refusal as refusal:
        return _trouble(request, str(refusal), 403 if isinstance(refusal, Forbidden) else 409)
    proved = claims.authenticated_at.timestamp() if claims.authenticated_at else None
    return enter(request, user, sessions.SSO, to=to, proved=proved)


def provider_failed(request: HttpRequest, cause: str) -> HttpResponse:
    if cause == "cancelled":
        return _trouble(request, _("Single sign-on was cancelled, or the provider refused it."), 403)
    if cause == UNEXPECTED:
        return _trouble(
            request, _("This sign-in took too long, or began in another browser. Start again."), 400
        )
    logger.warning("Single sign-on failed: %s", cause)
    return _trouble(
        request, _("The provider could not be reached, or its answer was not valid. Try again."), 503
    )


def _follow_link(request: HttpRequest, digest: str, claims: Claims) -> User:
    if live_link(digest, Purpose.INVITATION, Purpose.SETUP).purpose == Purpose.INVITATION:
        return invitations.accept_with_sso(visitor(request), link_digest=digest, claims=claims)
    return identities.connect_by_link(visitor(request), link_digest=digest, claims=claims)


def _recognise(request: HttpRequest, claims: Claims, *, again: bool) -> User:
    user = identities.owner_of(claims)
    if user is None:
        code = "unknown_identity"
        message = _(
            "No account here is connected to this identity. Open your invitation link, or ask an admin."
        )
    elif again and user != request.user:
        code, message = "other_identity", _("The provider signed you in as another person.")
    elif again and not (claims.authenticated_at and timezone.now() - claims.authenticated_at <= RECENT):
        code = "not_fresh"
        message = _(
            "The provider did not confirm a fresh sign-in. Its ID token must carry the auth_time claim."
        )
    else:
        return user
    record_failed_sign_in(request, user, code, message)
    raise Forbidden(message, code)


def _trouble(request: HttpRequest, message: str, status: int) -> HttpResponse:
    page = {"title": _("Single sign-on did not work"), "message": message}
    return render(request, "accounts/notice.html", page, status=status)


def _check_enabled() -> None:
    """allauth's provider is imported only after this, since it needs the sso extra."""
    if not settings.RETENTION_OIDC_ISSUER:
        raise Http404
