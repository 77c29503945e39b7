"""Signing in with a password and a code, and doing so again before something sensitive."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypedDict

from allauth.account.forms import LoginForm
from allauth.account.internal.flows.login import record_authentication
from allauth.account.utils import perform_login
from allauth.account.views import LoginView, LogoutView
from allauth.core import context
from allauth.mfa.base.forms import AuthenticateForm
from allauth.mfa.base.views import AuthenticateView
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from retention.accounts import sessions
from retention.accounts.adapter import AccountAdapter, record_failed_sign_in, record_lockout, record_sign_in
from retention.accounts.assurance import has_totp, is_recent
from retention.accounts.forms import code_field, password_field
from retention.accounts.models import User
from retention.accounts.people import own_account
from retention.web.access import actor_of, requires
from retention.web.forms import status_of
from retention.web.shown import View

_CODE_HELP = gettext_lazy("From your authenticator app, or one of your recovery codes.")
# allauth's views redirect before they look at the method.
_only_form_methods = method_decorator(require_http_methods(["GET", "HEAD", "POST"]), name="dispatch")
_HELD = "held_post"


class Held(TypedDict):
    """A post that waits while its sender confirms that it is them."""

    user: int | None
    label: str
    path: str
    fields: dict[str, Any]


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
        held = request.session.get(_HELD)
        logout(request)
        request.session[_HELD] = held
    elif request.user.is_authenticated:
        AccountAdapter(request).logout(request, "switched_account")
    record_authentication(request, user, method, **facts)
    return perform_login(request, user, redirect_url=to)


def confirm_first(request: HttpRequest, label: object = "", *fields: str) -> HttpResponse:
    """A post with a `label` is carried out afterwards, with these of its fields.

    They wait in the session, so a form with a password or a code has no label, and is filled in again.
    """
    back = request.get_full_path()
    if request.method == "POST" and label:
        given = {name: request.POST[name] for name in fields if name in request.POST}
        request.session[_HELD] = Held(user=request.user.pk, label=str(label), path=request.path, fields=given)
        back = reverse("accounts:resume")
    elif request.method == "POST":
        messages.warning(request, _("Nothing has changed yet. Confirm, and then fill in the form again."))
    return redirect_to_login(back, reverse("accounts:confirm"))


def needs_recent_sign_in(label: object = "", *fields: str) -> Callable[[View], View]:
    """Asks before the form is filled in, and when it is sent. The services check again."""

    def decorate(view: View) -> View:
        @wraps(view)
        def checked(request: HttpRequest, **kwargs: Any) -> HttpResponse:
            if is_recent(actor_of(request)):
                return view(request, **kwargs)
            return confirm_first(request, label, *fields)

        return checked

    return decorate


class SignInForm(LoginForm):
    password = password_field(gettext_lazy("Password"), "current-password")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["login"].label = _("Name")
        self.fields["login"].widget = forms.TextInput(
            {"autocomplete": "username", "autocapitalize": "none", "autofocus": True}
        )


@_only_form_methods
class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {**super().get_context_data(**kwargs), **ways_in(), "next": next_page(self.request)}


class CodeForm(AuthenticateForm):
    code = code_field(_CODE_HELP, autofocus=True)

    def clean_code(self) -> str:
        try:
            return super().clean_code()
        except forms.ValidationError as error:
            if error.code != "incorrect_code":
                record_lockout(context.request, self.user)
                raise
            record_failed_sign_in(context.request, self.user, "wrong_code", "Wrong code.")
            raise forms.ValidationError(
                _("This code is not right, or has been used. Try the next one.")
            ) from None


@_only_form_methods
class SecondStep(AuthenticateView):
    template_name = "accounts/second_step.html"

    def _build_forms(self) -> CodeForm:
        # allauth would take a post with no code for a security key's answer.
        data = self.request.POST if self.request.method == "POST" else None
        self.auth_form, self.webauthn_form = CodeForm(data, user=self.stage.login.user), None
        return self.auth_form


class SignOut(LogoutView):
    template_name = "accounts/sign_out.html"


class ConfirmForm(forms.Form):
    password = password_field(gettext_lazy("Password"), "current-password", autofocus=True)
    code = code_field(_CODE_HELP)

    def __init__(self, request: HttpRequest, user: User) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        self.request, self.user = request, user
        self.second_factor: str | None = None
        if not has_totp(user):
            del self.fields["code"]

    def clean_password(self) -> str:
        password = self.cleaned_data["password"]
        if not AccountAdapter(self.request).reauthenticate(self.user, password):
            raise forms.ValidationError(_("The password is not right."))
        return password

    def clean_code(self) -> str:
        if "password" in self.cleaned_data:
            form = CodeForm(self.data, user=self.user)
            if not form.is_valid():
                raise forms.ValidationError(form.errors.as_data()["code"])
            self.second_factor = form.authenticator.type
        return self.cleaned_data["code"]


@requires()
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def confirm(request: HttpRequest) -> HttpResponse:
    """By the way that this session began. For single sign-on, the page leads to the provider."""
    page = {**ways_in(), "next": next_page(request)}
    if page["next"] == reverse("accounts:resume"):
        page["held"] = request.session.get(_HELD)
    else:
        request.session.pop(_HELD, None)  # it was abandoned
    if sessions.method_of(request) == sessions.SSO:
        return render(request, "accounts/confirm.html", page)
    form = ConfirmForm(request, own_account(actor_of(request)))
    if form.is_valid():
        record_sign_in(request, form.user, second_factor=form.second_factor, again=True)
        sessions.note_proof(request)
        return redirect(page["next"])
    return render(request, "accounts/confirm.html", {**page, "form": form}, status=status_of(form))


@requires()
@never_cache
@require_safe
def resume(request: HttpRequest) -> HttpResponse:
    """Sends the held post again, once. Single sign-on comes back by a GET, which must change nothing."""
    held = request.session.pop(_HELD, None)
    if not held or held["user"] != request.user.pk or not is_recent(actor_of(request)):
        return redirect("accounts:me")
    return render(request, "accounts/resume.html", {"held": held})
