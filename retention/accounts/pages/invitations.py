from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from retention.accounts import invitations
from retention.accounts.models import Role
from retention.accounts.pages.entrance import ways_in
from retention.accounts.pages.forms import InviteForm
from retention.web.access import actor_of, requires
from retention.web.forms import errors_on, status_of


@requires(Role.ADMIN)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def invite(request: HttpRequest) -> HttpResponse:
    form = InviteForm(request.POST or None)
    if form.is_valid():
        name, email, role = (form.cleaned_data[field] for field in ("name", "email", "role"))
        with errors_on(form):
            return _report(
                request, invitations.invite(actor_of(request), name=name, email=email, roles=[role])
            )
    return render(request, "accounts/invite.html", {**ways_in(), "form": form}, status=status_of(form))


@requires(Role.ADMIN)
@never_cache
@require_POST
def resend(request: HttpRequest, invitation_id: int) -> HttpResponse:
    return _report(request, invitations.resend(actor_of(request), invitation_id=invitation_id))


@requires(Role.ADMIN)
@require_POST
def withdraw(request: HttpRequest, invitation_id: int) -> HttpResponse:
    invitations.withdraw(actor_of(request), invitation_id=invitation_id)
    messages.success(request, _("The invitation is withdrawn. Its link no longer works."))
    return redirect("accounts:people")


def _report(request: HttpRequest, sent: invitations.Sent) -> HttpResponse:
    if sent.url:
        return render(
            request, "accounts/invitation_link.html", {"invitation": sent.invitation, "url": sent.url}
        )
    messages.success(
        request, _("The invitation is on its way to %(email)s.") % {"email": sent.invitation.email}
    )
    return redirect("accounts:people")
