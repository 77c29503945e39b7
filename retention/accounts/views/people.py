"""Who has an account, and what an admin can do about one."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from approvals.models import Request
from retention.accounts import access, invitations
from retention.accounts.access_requests import AccessTerms, pending_for
from retention.accounts.forms import InviteForm, ReasonForm, RolesForm
from retention.accounts.invitations import open_invitations
from retention.accounts.models import Invitation, Role, User
from retention.accounts.people import accounts
from retention.accounts.roles import BASIC_ROLES, ROLE_POWERS, granted, labels, reach, roles_of
from retention.accounts.views.sign_in import ways_in
from retention.requests.review import stake_of
from retention.web.access import actor_of, requires
from retention.web.forms import errors_on, status_of
from retention.web.reloads import once
from retention.web.shown import shows


@require_safe
def people(request: HttpRequest) -> HttpResponse:
    """Everyone may see who can approve. The rest is for admins and auditors."""
    roles = roles_of(actor_of(request).user)
    page = {"reach": reach(), "is_admin": Role.ADMIN in roles}
    if roles & {Role.ADMIN, Role.AUDITOR}:
        listed = accounts().order_by("-is_active", "name_key")
        page["accounts"] = [(user, [Role(role).label for role in granted(user)]) for user in listed]
        page["invitations"] = open_invitations().order_by("-id")
    return render(request, "accounts/people.html", page)


@requires(Role.ADMIN, Role.AUDITOR)
@require_safe
def person(request: HttpRequest, user_id: int) -> HttpResponse:
    user = accounts().get(pk=user_id)
    since = {grant.role: grant.granted_at for grant in user.grants.all()}
    page = {
        "account": user,
        "is_admin": Role.ADMIN in roles_of(actor_of(request).user),
        "roles": [(Role(role).label, ROLE_POWERS[role], since[role]) for role in granted(user)],
        "only_admin": access.why_admin_stays(user),
        "may_gain_roles": user.is_active and not user.is_service and len(since) < len(Role),
        "owned": user.service_accounts.order_by("name_key"),
        "invitation": Invitation.objects.filter(user=user).select_related("inviter", "sender").first(),
        "pending": [
            (pending, labels(AccessTerms.read(pending.terms).roles)) for pending in pending_for(user)
        ],
        "subject": f"account:{user.pk}",
    }
    return render(request, "accounts/person.html", page)


def _standing(request: HttpRequest, user_id: int) -> dict[str, object]:
    user = accounts().get(pk=user_id)
    return {_("Active"): user.is_active, _("Roles"): labels(granted(user))}


def _before_revoking(request: HttpRequest, user_id: int) -> dict[str, object]:
    last = _is_last_approver(User.objects.get(pk=user_id), keeps_account=True)
    return {**_standing(request, user_id), _("Too few approvers would be left"): last}


def _before_deactivating(request: HttpRequest, user_id: int) -> dict[str, object]:
    last = _is_last_approver(User.objects.get(pk=user_id))
    return {**_standing(request, user_id), _("Too few approvers would be left"): last}


def _is_last_approver(user: User, *, keeps_account: bool = False) -> bool:
    return reach().reachable and not reach(without=user, keeps_account=keeps_account).reachable


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_standing)
def grant(request: HttpRequest, user_id: int) -> HttpResponse:
    user = accounts().get(pk=user_id)
    if user.is_service:
        messages.warning(request, _("A service account cannot be given a role."))
        return redirect(user)
    form = RolesForm(
        request.POST or None, offered=[role for role in Role.values if role not in granted(user)]
    )
    if form.is_valid():
        with errors_on(form):
            asked = access.grant_roles(actor_of(request), user_id=user_id, **form.cleaned_data)
            return _given(request, asked, _("The roles are granted."), user_id)
    return render(request, "accounts/grant.html", {"account": user, "form": form}, status=status_of(form))


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_standing)
def reactivate(request: HttpRequest, user_id: int) -> HttpResponse:
    user = accounts().get(pk=user_id)
    form = ReasonForm(request.POST if request.method == "POST" else None)
    needs_approval = form.fields["reason"].required = not set(granted(user)) <= BASIC_ROLES
    if form.is_valid():
        with errors_on(form):
            asked = access.reactivate(actor_of(request), user_id=user_id, **form.cleaned_data)
            return _given(request, asked, _("The account is active again."), user_id)
    page = {"account": user, "form": form, "roles": labels(granted(user)), "needs_approval": needs_approval}
    return render(request, "accounts/reactivate.html", page, status=status_of(form))


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_before_revoking)
def revoke(request: HttpRequest, user_id: int) -> HttpResponse:
    user = accounts().get(pk=user_id)
    form = RolesForm(request.POST or None, offered=granted(user))
    form.fields["reason"].help_text = ""
    if form.is_valid():
        with errors_on(form):
            warning = access.revoke_roles(actor_of(request), user_id=user_id, **form.cleaned_data)
            return _taken(request, warning, _("The roles are revoked."), user_id)
    page = {
        "account": user,
        "form": form,
        "last_approver": _is_last_approver(user, keeps_account=True),
        "stake": stake_of(user),
    }
    return render(request, "accounts/revoke.html", page, status=status_of(form))


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_before_deactivating)
def deactivate(request: HttpRequest, user_id: int) -> HttpResponse:
    user = accounts().get(pk=user_id)
    form = ReasonForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with errors_on(form):
            warning = access.deactivate(actor_of(request), user_id=user_id, **form.cleaned_data)
            return _taken(request, warning, _("The account is deactivated."), user_id)
    page = {
        "account": user,
        "form": form,
        "last_approver": _is_last_approver(user),
        "why_not": access.why_admin_stays(user),
        "stake": stake_of(user),
    }
    return render(request, "accounts/deactivate.html", page, status=status_of(form))


def _given(request: HttpRequest, asked: Request | None, done: str, user_id: int) -> HttpResponse:
    if asked:
        messages.info(request, _("Nothing changes until another person approves this request."))
        return redirect(asked)
    messages.success(request, done)
    return redirect("accounts:person", user_id)


def _taken(request: HttpRequest, warning: str, done: str, user_id: int) -> HttpResponse:
    messages.success(request, done)
    if warning:
        messages.warning(request, warning)
    still_admin = Role.ADMIN in roles_of(actor_of(request).user)
    return redirect("accounts:person", user_id) if still_admin else redirect("accounts:me")


@requires(Role.ADMIN)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@once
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
@once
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
