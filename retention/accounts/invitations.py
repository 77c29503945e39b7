"""Inviting a person. The account exists only once they accept."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from retention.accounts import people
from retention.accounts.identities import Claims, attach, require_passwords_allowed
from retention.accounts.links import give_secret, live_link, new_link
from retention.accounts.mail import mail_link
from retention.accounts.models import Invitation, Purpose, Role, User, about, about_invitation
from retention.accounts.names import clean_email, clean_name
from retention.accounts.people import hash_new_password
from retention.accounts.roles import BASIC_ROLES, clean_roles, require
from retention.audit.actions import ACCEPT, INVITE, RESEND, WITHDRAW, Subject
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.core.errors import invalid


@dataclass(frozen=True)
class Sent:
    invitation: Invitation
    url: str | None  # only where there is no mail server, for the admin to pass on


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(user=None).select_related("inviter", "link")


def invite(actor: Actor, *, name: str, email: str, roles: Iterable[str] = (Role.VIEWER,)) -> Sent:
    with change(actor, INVITE, Subject("invitation")):
        require(actor, Role.ADMIN)
        admin = people.own_account(actor)
        name, email, roles = clean_name(name), clean_email(email), clean_roles(roles)
        if not set(roles) <= BASIC_ROLES:
            raise invalid(
                "roles", _("Choose viewer or auditor. Ask for other roles once they have accepted.")
            )
        people.check_name_free(name)
        people.check_email_free(email)
        invitation = Invitation(name=name, email=email, roles=roles, inviter=admin)
        sent = _send(invitation, admin)
        after = {"name": name, "email": email, "roles": roles, "link_shown": invitation.link_shown}
        record(actor, INVITE, about_invitation(invitation), after=after)
    return sent


def resend(actor: Actor, *, invitation_id: int) -> Sent:
    """The earlier link stops working."""
    with change(actor, RESEND, Subject("invitation", invitation_id)):
        require(actor, Role.ADMIN)
        invitation = Invitation.objects.get(pk=invitation_id, user=None)
        sent = _send(invitation, people.own_account(actor))
        after = {"email": invitation.email, "link_shown": invitation.link_shown}
        record(actor, RESEND, about_invitation(invitation), after=after)
    return sent


def withdraw(actor: Actor, *, invitation_id: int) -> None:
    with change(actor, WITHDRAW, Subject("invitation", invitation_id)):
        require(actor, Role.ADMIN)
        _withdraw(actor, Invitation.objects.get(pk=invitation_id, user=None))


def withdraw_all_from(actor: Actor, admin: User) -> None:
    """A former admin must not get back in by an invitation that they left behind."""
    for invitation in Invitation.objects.filter(Q(inviter=admin) | Q(sender=admin), user=None):
        _withdraw(actor, invitation)


def accept_with_password(actor: Actor, *, link_digest: str, password: str) -> User:
    invitation = _invitation_behind(link_digest)
    hashed = hash_new_password(password, name=invitation.name, email=invitation.email)
    with change(actor, ACCEPT, about_invitation(invitation)):
        require_passwords_allowed()
        return _accept(actor, link_digest, hashed, "password")


def accept_with_sso(actor: Actor, *, link_digest: str, claims: Claims) -> User:
    with change(actor, ACCEPT, about_invitation(_invitation_behind(link_digest))):
        user = _accept(actor, link_digest, make_password(None), "sso")
        attach(replace(actor, user=user), user, claims)
    return user


def _invitation_behind(link_digest: str) -> Invitation:
    return Invitation.objects.get(link=live_link(link_digest, Purpose.INVITATION))


def _send(invitation: Invitation, sender: User) -> Sent:
    invitation.sender = sender
    invitation.link_shown = not settings.RETENTION_MAIL_ENABLED
    invitation.save()
    link = new_link(Purpose.INVITATION, invitation=invitation, email=invitation.email)
    if invitation.link_shown:
        return Sent(invitation, give_secret(link))
    mail_link(link)
    return Sent(invitation, None)


def _withdraw(actor: Actor, invitation: Invitation) -> None:
    before = {"name": invitation.name, "email": invitation.email}
    record(actor, WITHDRAW, about_invitation(invitation), before=before)
    invitation.delete()


def _accept(actor: Actor, link_digest: str, hashed_password: str, method: str) -> User:
    invitation = _invitation_behind(link_digest)
    invitation.link.delete()
    user = invitation.user = User.objects.create(
        username=invitation.name,
        email=invitation.email,
        email_confirmed=not invitation.link_shown,
        password=hashed_password,
    )
    invitation.save()
    people.add_grants(user, invitation.roles)
    record(
        replace(actor, user=user),
        ACCEPT,
        replace(about(user), thread=about_invitation(invitation).reference),
        after={"name": user.username, "email": user.email, "roles": invitation.roles},
        details={
            "method": method,
            "inviter": invitation.inviter.username,
            "link_shown": invitation.link_shown,
        },
    )
    return user
