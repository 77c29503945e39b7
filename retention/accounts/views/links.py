"""Asking for a one-time link, and following one."""

from allauth.core import ratelimit
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from approvals.errors import Conflict
from retention.accounts import credentials, invitations, sessions
from retention.accounts.adapter import visitor
from retention.accounts.forms import EmailForm, LinkForm, NewPasswordForm
from retention.accounts.links import digest_of, live_link
from retention.accounts.models import Link, Purpose
from retention.accounts.views.sign_in import enter, next_page, ways_in
from retention.web.access import actor_of
from retention.web.forms import errors_on, status_of

_HELD = "link_digest"


def held_digest(request: HttpRequest) -> str:
    return request.session.get(_HELD, "")


@login_not_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def forgot_password(request: HttpRequest) -> HttpResponse:
    form = EmailForm(request.POST or None)
    if form.is_valid():
        email = form.cleaned_data["email"]
        with errors_on(form):
            if not ratelimit.consume(request, action="reset_password", key=email.lower()):
                raise Conflict(_("Too many links were asked for. Wait a quarter of an hour."), "rate_limited")
            credentials.ask_for_reset(visitor(request), email=email)
            sent = _("If an account has confirmed that address, a link is on its way. It works for one hour.")
            messages.info(request, sent)
            return redirect("account_login")
    return render(
        request, "accounts/forgot_password.html", {**ways_in(), "form": form}, status=status_of(form)
    )


@login_not_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def open_link(request: HttpRequest) -> HttpResponse:
    """A script posts the secret. Opening a link, as mail scanners do, does not use it up."""
    form = LinkForm(request.POST or None)
    if form.is_valid():
        request.session[_HELD] = digest_of(form.cleaned_data["link"])
        return redirect("accounts:follow_link")
    return render(request, "accounts/open_link.html", {"form": form}, status=status_of(form))


@login_not_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def follow_link(request: HttpRequest) -> HttpResponse:
    try:
        link = live_link(held_digest(request), *Purpose)
    except Conflict as dead:
        return _notice(request, _("This link does not work"), str(dead), 410)
    if link.purpose == Purpose.EMAIL:
        return _confirm_email(request, link)
    if request.user.is_authenticated and request.user != link.user:
        message = _("You are signed in as %(name)s. Give the link to the person that it is for.")
        return _notice(request, _("This link is for another account"), message % {"name": request.user}, 403)
    form = NewPasswordForm(request.POST or None)
    if form.is_valid():
        use = invitations.accept_with_password if link.invitation else credentials.set_password_by_link
        with errors_on(form):
            user = use(visitor(request), link_digest=link.digest, password=form.cleaned_data["password"])
            return enter(request, user, sessions.PASSWORD, to=next_page(request))
    return render(
        request,
        "accounts/follow_link.html",
        {**ways_in(), "link": link, "form": form},
        status=status_of(form),
    )


def _confirm_email(request: HttpRequest, link: Link) -> HttpResponse:
    if not request.user.is_authenticated:
        messages.info(request, _("Sign in to confirm the address."))
        return redirect_to_login(request.path)
    if request.user != link.user:
        return _notice(request, _("This link is for another account"), _("Sign out, and open it again."), 403)
    if request.method != "POST":
        return render(request, "accounts/confirm_email.html", {"link": link})
    try:
        credentials.confirm_email(actor_of(request), link_digest=link.digest)
    except ValidationError as error:
        return _notice(request, _("This link does not work"), " ".join(error.messages), 409)
    messages.success(request, _("Your email address is confirmed."))
    return redirect("accounts:me")


def _notice(request: HttpRequest, title: str, message: str, status: int) -> HttpResponse:
    return render(request, "accounts/notice.html", {"title": title, "message": message}, status=status)
