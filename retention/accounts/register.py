"""Steps that the services share. Each runs inside its caller's `change`."""

from collections.abc import Iterable

from django.utils.translation import gettext as _

from approvals.errors import Forbidden
from retention.accounts.models import Invitation, Link, RoleGrant, Token, User
from retention.accounts.names import name_key
from retention.clocks.services import stamp_now
from retention.core.actors import Actor
from retention.core.errors import invalid


def find(name: str) -> User:
    user = User.objects.filter(username__iexact=name).first() if name.isprintable() else None
    if user is None:
        raise invalid("name", _("No account has this name."))
    return user


def own_account(actor: Actor) -> User:
    """The actor's account as it is now, which may differ from when their request began."""
    user = User.objects.filter(pk=actor.user.pk, is_active=True).first() if actor.user else None
    if user is None:
        raise Forbidden(_("Only a person with an active account can do this."), "not_a_person")
    return user


def check_name_free(name: str) -> None:
    key = name_key(name)
    if user := User.objects.filter(name_key=key).first():
        message = _("The account %(name)s has this name or one that looks like it. Choose another.")
        raise invalid("name", message % {"name": user.username})
    for invited in Invitation.objects.filter(user=None).values_list("name", flat=True):
        if name_key(invited) == key:
            message = _("There is an invitation for %(name)s. Withdraw it, or choose another name.")
            raise invalid("name", message % {"name": invited})


def check_email_free(email: str, *, owner: User | None = None) -> None:
    others = User.objects.exclude(pk=owner.pk) if owner else User.objects.all()
    invitations = Invitation.objects.filter(user=None, email=email)
    if others.filter(email__iexact=email).exists() or invitations.exists():
        raise invalid(
            "email", _("Another account or invitation has this address. One person has one account.")
        )


def add_grants(user: User, roles: Iterable[str]) -> None:
    for role in roles:
        RoleGrant.objects.get_or_create(user=user, role=role, defaults={"granted_at": stamp_now()})


def save_changed(user: User) -> None:
    user.revision += 1
    user.save()


def shut_out(user: User) -> int:
    """End the account's sessions, links and tokens, and save it. Returns how many tokens there were."""
    user.session_epoch += 1
    save_changed(user)
    Link.objects.filter(user=user).delete()
    return Token.objects.filter(user=user).delete()[0]
