"""Asking a second person for a powerful role, and what they are told about the account."""

from dataclasses import dataclass
from typing import Any, Literal

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import decisions
from approvals.errors import Conflict
from approvals.models import Request, State
from approvals.services import open_request
from approvals.stored import Stored
from retention.accounts.assurance import has_totp
from retention.accounts.models import Identity, Invitation, User
from retention.accounts.names import mailbox
from retention.accounts.roles import granted
from retention.core.actors import Actor

KIND = "access"


@dataclass(frozen=True)
class AccessTerms(Stored):
    change: Literal["grant", "reactivate"]
    user: int
    name: str
    roles: list[str]
    revision: int  # of the account, so that any change to it makes the request stale


def pending_for(user: User) -> list[Request]:
    """The requests about this account that have not gone stale."""
    pending: QuerySet[Request] = Request.objects.filter(
        kind=KIND, state=State.PENDING, expires_at__gt=timezone.now()
    )
    asked = ((request, AccessTerms.read(request.terms)) for request in pending)
    return [request for request, terms in asked if (terms.user, terms.revision) == (user.pk, user.revision)]


def ask_for_access(
    actor: Actor, user: User, *, change: Literal["grant", "reactivate"], roles: list[str], reason: str
) -> Request:
    """Runs inside the caller's `change`, which has checked that this person may ask."""
    terms = AccessTerms(change, user.pk, user.username, roles, user.revision).as_json()
    for other in pending_for(user):
        # Approving either of two would make the other stale.
        if actor.user and other.requester_id == actor.user.pk:
            message = _("Your request %(id)d about this account is pending. Wait for it, or cancel it.")
            raise Conflict(message % {"id": other.pk}, "already_requested")
    request = open_request(actor, kind=KIND, terms=terms, reason=reason, findings=_describe(user))
    quorum, deciders = decisions.quorum(request), len(decisions.awaited(request))
    if deciders < quorum:
        message = _(
            "This request could not be approved. Approvals needed: %(quorum)d. Approvers other than you, "
            "the account itself and whoever invited it: %(count)d. Have the person who invited it ask, "
            "or use the grant_role command on the console's host."
        )
        raise Conflict(message % {"quorum": quorum, "count": deciders}, "quorum_unreachable")
    return request


def _describe(user: User) -> dict[str, Any]:
    invitation = Invitation.objects.filter(user=user).select_related("inviter", "sender").first()
    identity = Identity.objects.filter(user=user).first()
    addresses = {mailbox(email) for email in (user.email, invitation.email if invitation else "") if email}
    others = User.objects.exclude(pk=user.pk).exclude(email="").order_by("username")
    return {
        "roles_before": granted(user),
        "email": user.email,
        "email_confirmed": user.email_confirmed,
        "totp": has_totp(user),
        "sso_address": identity.address if identity else "",
        "shares_mailbox_with": [other.username for other in others if mailbox(other.email) in addresses],
        "invitation": invitation
        and {
            "email": invitation.email,
            "inviter": invitation.inviter.username,
            "sender": invitation.sender.username,
            "people": sorted({invitation.inviter_id, invitation.sender_id}),
            "link_shown": invitation.link_shown,
        },
    }
