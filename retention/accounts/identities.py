"""Single sign-on identities.

An identity is its issuer and subject. A claimed address never finds an account: it is only a second check,
once a one-time link or a recent sign-in has said which account is meant.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.canonical import digest_of
from approvals.errors import Conflict, Forbidden
from retention.accounts import people
from retention.accounts.assurance import require_recent_sign_in
from retention.accounts.links import live_link
from retention.accounts.models import Identity, Purpose, User, about
from retention.audit.actions import CONNECT_SSO
from retention.audit.recording import change, record
from retention.core.actors import Actor


@dataclass(frozen=True)
class Claims:
    key: str
    addresses: frozenset[str]
    authenticated_at: datetime | None  # when the provider last saw the person prove who they are

    @classmethod
    def of(cls, id_token: dict[str, Any]) -> "Claims":
        # Entra ID has the sign-in name in `preferred_username`, and says nothing about verification.
        addresses = [id_token.get("preferred_username")]
        if id_token.get("email_verified") not in (False, "false"):
            addresses.append(id_token.get("email"))
        moment, authenticated_at = id_token.get("auth_time"), None
        if isinstance(moment, int | float) and moment > 0:
            authenticated_at = datetime.fromtimestamp(min(moment, timezone.now().timestamp()), UTC)
        return cls(
            digest_of([id_token["iss"], id_token["sub"]]),
            frozenset(a.lower() for a in addresses if isinstance(a, str) and a.isascii() and "@" in a),
            authenticated_at,
        )


def require_passwords_allowed() -> None:
    if settings.RETENTION_REQUIRE_SSO:
        raise Forbidden(_("Passwords are switched off here. Use single sign-on."), "sso_required")


def owner_of(claims: Claims) -> User | None:
    return User.objects.filter(identity__key=claims.key).first()


def connect(actor: Actor, *, claims: Claims) -> User:
    """A person adds single sign-on to their own account. An identity that this replaces keeps nothing."""
    with change(actor, CONNECT_SSO, about(actor.user)):
        user = people.own_account(actor)
        require_recent_sign_in(actor)
        if Identity.objects.filter(user=user).exclude(key=claims.key).exists():
            people.shut_out(user)
        attach(actor, user, claims)
    return user


def connect_by_link(actor: Actor, *, link_digest: str, claims: Claims) -> User:
    with change(actor, CONNECT_SSO, about(live_link(link_digest, Purpose.SETUP).user)):
        user = User.objects.get(links=live_link(link_digest, Purpose.SETUP))
        attach(replace(actor, user=user), user, claims)
        people.shut_out(user)
    return user


def attach(actor: Actor, user: User, claims: Claims) -> None:
    """Runs inside the caller's `change`. Replaces the account's earlier identity, if it had one."""
    if owner_of(claims) not in (None, user):
        raise Conflict(
            _("This identity belongs to another account here. One person has one account."), "identity_taken"
        )
    if user.email.lower() not in claims.addresses:
        raise Forbidden(
            _("The provider signed you in under an address other than this account's."), "address_mismatch"
        )
    Identity.objects.filter(user=user).delete()
    Identity.objects.create(user=user, key=claims.key, address=user.email)
    people.save_changed(user)
    record(actor, CONNECT_SSO, about(user), after={"address": user.email, "identity": claims.key})
