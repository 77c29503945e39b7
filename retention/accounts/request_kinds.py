"""A powerful role, or a reactivation, as a kind of request."""

from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.errors import Conflict
from approvals.kinds import Kind, register
from approvals.models import Request
from retention.accounts.access import apply_grant, apply_reactivation
from retention.accounts.access_requests import KIND, AccessTerms
from retention.accounts.models import Role, User
from retention.accounts.roles import ROLE_POWERS, labels
from retention.core.actors import Actor


@register
class Access(Kind):
    name = KIND
    label = gettext_lazy("Access")
    requester_role = Role.ADMIN
    template = "accounts/access_terms.html"

    def title(self, request: Request) -> str:
        terms = AccessTerms.read(request.terms)
        names = {"name": terms.name, "roles": labels(terms.roles)}
        if terms.change == "reactivate":
            return _("Reactivate %(name)s as %(roles)s") % names
        return _("Grant %(roles)s to %(name)s") % names

    def carry_out(self, request: Request, actor: Actor) -> None:
        terms = AccessTerms.read(request.terms)
        user = User.objects.get(pk=terms.user)
        if terms.change == "reactivate":
            apply_reactivation(actor, user, reason=request.reason, request=request)
        else:
            apply_grant(actor, user, terms.roles, reason=request.reason, request=request)

    def check_still_holds(self, request: Request) -> None:
        terms = AccessTerms.read(request.terms)
        if not User.objects.filter(pk=terms.user, revision=terms.revision).exists():
            raise Conflict(_("The account has changed since this request was made. Ask again."), "stale")

    def duplicates(self, request: Request, other: Request) -> bool:
        return request.terms == other.terms

    def barred(self, request: Request) -> set[int]:
        # Whoever invited the account may be the one who holds it, so cannot be the one who vouches for it.
        invitation = request.findings["invitation"]
        return {AccessTerms.read(request.terms).user, *(invitation["people"] if invitation else ())}

    def warnings(self, request: Request) -> list[str]:
        found, invitation = request.findings, request.findings["invitation"]
        signs = [
            (
                AccessTerms.read(request.terms).user == request.requester_id,
                _("For the requester's own account"),
            ),
            (invitation and invitation["link_shown"], _("The inviter saw the invitation link")),
            (invitation and invitation["email"] != found["email"], _("Address changed since the invitation")),
            (found["sso_address"] not in ("", found["email"]), _("Single sign-on under another address")),
            (found["shares_mailbox_with"], _("Same mailbox as another account")),
        ]
        return [warning for applies, warning in signs if applies]

    def approve_label(self, request: Request) -> str:
        return _("Approve access for %(name)s") % {"name": AccessTerms.read(request.terms).name}

    def confirmation(self, request: Request) -> str:
        names = {"name": AccessTerms.read(request.terms).name, "email": request.findings["email"]}
        if names["email"]:
            statement = _(
                "I have asked this person myself. The account %(name)s and the address %(email)s are theirs, "
                "nobody else can sign in to it, and they have no other account here."
            )
        else:
            statement = _(
                "I have asked this person myself. The account %(name)s is theirs, "
                "nobody else can sign in to it, and they have no other account here."
            )
        return statement % names

    def copy_url(self, request: Request) -> str:
        return reverse("accounts:person", args=[AccessTerms.read(request.terms).user])

    def page_context(self, request: Request) -> dict[str, Any]:
        terms = AccessTerms.read(request.terms)
        return {
            "account": User.objects.get(pk=terms.user),
            "gained_roles": [(Role(role).label, ROLE_POWERS[role]) for role in terms.roles],
            "roles_before": labels(request.findings["roles_before"]),
        }
