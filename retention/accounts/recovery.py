"""Getting a person back into their account, from the shell."""

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from retention.accounts import register
from retention.accounts.audit_actions import RESET_SIGN_IN, about
from retention.accounts.links import give_secret, new_link
from retention.accounts.models import Identity, Purpose, User
from retention.accounts.names import clean_email
from retention.accounts.passwords import hash_new_password
from retention.accounts.roles import require_host
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.core.errors import invalid


def reset_sign_in(
    actor: Actor,
    *,
    user_id: int,
    password: str | None = None,
    link: bool = False,
    second_factor: bool = False,
    email: str | None = None,
) -> str | None:
    """Ends the account's sessions and tokens.

    With `link`, it also removes the password and the single sign-on identity, and returns a one-time link
    by which the person sets either up again.
    """
    user = User.objects.get(pk=user_id)
    hashed = None if password is None else hash_new_password(password, name=user.username, email=user.email)
    with change(actor, RESET_SIGN_IN, about(user)):
        require_host(actor)
        user.refresh_from_db()
        before = _ways_in(user)
        if email is not None:
            user.email, user.email_confirmed = clean_email(email), True
            register.check_email_free(user.email, owner=user)
        if link:
            _check_link_can_work(user)
            user.set_unusable_password()
            Identity.objects.filter(user=user).delete()
        if hashed:
            user.password = hashed
        if second_factor:
            Authenticator.objects.filter(user=user).delete()
        details = {"password_set": bool(hashed), "link_made": link, "tokens_revoked": register.shut_out(user)}
        record(actor, RESET_SIGN_IN, about(user), before=before, after=_ways_in(user), details=details)
        return give_secret(new_link(Purpose.SETUP, user=user)) if link else None


def _check_link_can_work(user: User) -> None:
    if not user.is_active:
        raise Conflict(_("This account is deactivated. Reactivate it first."), "deactivated")
    if settings.RETENTION_REQUIRE_SSO and not user.email:
        raise invalid("email", _("Give the address by which the single sign-on provider knows this person."))


def _ways_in(user: User) -> dict[str, str | bool]:
    return {
        "email": user.email,
        "has_password": user.has_usable_password(),
        "has_totp": Authenticator.objects.filter(user=user).exists(),
        "has_sso": Identity.objects.filter(user=user).exists(),
    }
