"""One's own authenticator app."""

from base64 import b64encode

import qrcode
from allauth.mfa.adapter import get_adapter
from allauth.mfa.totp.internal.auth import clear_totp_secret, get_totp_secret
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST
from qrcode.image.svg import SvgPathFillImage

from retention.accounts import second_factor
from retention.accounts.assurance import has_totp
from retention.accounts.pages.entrance import needs_recent_sign_in, ways_in
from retention.accounts.pages.forms import FirstCodeForm
from retention.accounts.register import own_account
from retention.web.access import actor_of, requires
from retention.web.forms import errors_on, status_of


@requires()
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@needs_recent_sign_in
def add_totp(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    user = own_account(actor)
    if has_totp(user):
        return redirect("accounts:me")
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
@needs_recent_sign_in
def remove_totp(request: HttpRequest) -> HttpResponse:
    second_factor.remove_totp(actor_of(request))
    messages.success(request, _("Your authenticator app is removed."))
    return redirect("accounts:me")


@requires()
@never_cache
@require_POST
@needs_recent_sign_in
def renew_codes(request: HttpRequest) -> HttpResponse:
    codes = second_factor.renew_recovery_codes(actor_of(request))
    return render(request, "accounts/recovery_codes.html", {"codes": codes})
