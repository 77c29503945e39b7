"""One's own account. These pages need no role."""

from base64 import b64encode

import qrcode
from allauth.mfa.adapter import get_adapter
from allauth.mfa.totp.internal.auth import clear_totp_secret, get_totp_secret
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from qrcode.image.svg import SvgPathFillImage

from retention.accounts import credentials, second_factor, tokens
from retention.accounts.assurance import has_totp, is_recent
from retention.accounts.forms import EmailForm, FirstCodeForm, NewPasswordForm, TokenForm
from retention.accounts.identities import require_passwords_allowed
from retention.accounts.models import Identity, Purpose, Role
from retention.accounts.people import own_account
from retention.accounts.roles import ROLE_POWERS, granted
from retention.accounts.second_factor import recovery_codes_left
from retention.accounts.views.sign_in import confirm_first, needs_recent_sign_in, ways_in
from retention.web.access import actor_of, requires
from retention.web.forms import errors_on, status_of
from retention.web.reloads import once


@requires()
@require_safe
def me(request: HttpRequest) -> HttpResponse:
    user = own_account(actor_of(request))
    page = {
        **ways_in(),
        "account": user,
        "roles": [(Role(role).label, ROLE_POWERS[role]) for role in granted(user)],
        "new_address": user.links.filter(purpose=Purpose.EMAIL, expires_at__gt=timezone.now()).first(),
        "identity": Identity.objects.filter(user=user).first(),
        "has_totp": has_totp(user),
        "codes_left": recovery_codes_left(user),
        "tokens": tokens.live_tokens(user),
    }
    return render(request, "accounts/me.html", page)


@requires()
@require_http_methods(["GET", "HEAD", "POST"])
@needs_recent_sign_in()
def change_password(request: HttpRequest) -> HttpResponse:
    require_passwords_allowed()
    form = NewPasswordForm(request.POST or None)
    if form.is_valid():
        with errors_on(form):
            user = credentials.change_password(actor_of(request), password=form.cleaned_data["password"])
            update_session_auth_hash(request, user)
            messages.success(
                request, _("Your password is changed. Your other sessions and API tokens have ended.")
            )
            return redirect("accounts:me")
    return render(request, "accounts/change_password.html", {"form": form}, status=status_of(form))


@requires()
@require_http_methods(["GET", "HEAD", "POST"])
@needs_recent_sign_in(gettext_lazy("Change the address"), "email")
def change_email(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    form = EmailForm(request.POST or None, initial={"email": own_account(actor).email})
    if form.is_valid():
        with errors_on(form):
            if credentials.change_email(actor, email=form.cleaned_data["email"]):
                messages.info(request, _("A link is on its way to that address. Open it to finish."))
            else:
                messages.success(request, _("Your email address is saved."))
            return redirect("accounts:me")
    return render(request, "accounts/change_email.html", {**ways_in(), "form": form}, status=status_of(form))


@requires()
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@once
@needs_recent_sign_in(gettext_lazy("Make the token"), "label", "days")
def new_token(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    form = TokenForm(request.POST or None)
    secret = None
    if form.is_valid():
        with errors_on(form):
            secret = tokens.issue_token(actor, user_id=own_account(actor).pk, **form.cleaned_data)
    return render(
        request, "accounts/new_token.html", {"form": form, "secret": secret}, status=status_of(form)
    )


@requires()
@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    tokens.revoke_token(actor_of(request), token_id=token_id)
    messages.success(request, _("The token is revoked."))
    return redirect("accounts:me")


@requires()
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def add_totp(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    user = own_account(actor)
    if has_totp(user):
        return redirect("accounts:me")
    if not is_recent(actor):
        return confirm_first(request)
    secret = get_totp_secret()
    form = FirstCodeForm(request.POST or None)
    if form.is_valid():
        with errors_on(form):
            codes = second_factor.add_totp(actor, secret=secret, code=form.cleaned_data["code"])
            clear_totp_secret(request)
            update_session_auth_hash(request, own_account(actor))
            messages.success(request, _("Your authenticator app is added. Your other sessions have ended."))
            return render(request, "accounts/recovery_codes.html", {"codes": codes})
    # On white, since a camera cannot read black squares on the dark theme.
    picture = qrcode.make(get_adapter().build_totp_url(user, secret), image_factory=SvgPathFillImage)
    page = {**ways_in(), "form": form, "secret": secret, "qr_code": b64encode(picture.to_string()).decode()}
    return render(request, "accounts/add_totp.html", page, status=status_of(form))


@requires()
@require_POST
@needs_recent_sign_in(gettext_lazy("Remove the app"))
def remove_totp(request: HttpRequest) -> HttpResponse:
    second_factor.remove_totp(actor_of(request))
    messages.success(request, _("Your authenticator app is removed."))
    return redirect("accounts:me")


@requires()
@never_cache
@require_POST
@once
@needs_recent_sign_in(gettext_lazy("New recovery codes"))
def renew_codes(request: HttpRequest) -> HttpResponse:
    codes = second_factor.renew_recovery_codes(actor_of(request))
    return render(request, "accounts/recovery_codes.html", {"codes": codes})
