"""One's own password and email address. No function here lets one person name another's account."""

from dataclasses import replace

from django.conf import settings
from django.utils.translation import gettext as _

from approvals.errors import Forbidden
from retention.accounts import people
from retention.accounts.assurance import require_recent_sign_in
from retention.accounts.identities import require_passwords_allowed
from retention.accounts.links import live_link, new_link
from retention.accounts.mail import mail_link
from retention.accounts.models import Link, Purpose, User, about
from retention.accounts.names import clean_email
from retention.accounts.people import hash_new_password
from retention.audit.actions import ASK_EMAIL, ASK_RESET, CHANGE_EMAIL, CHANGE_PASSWORD
from retention.audit.recording import change, record
from retention.core.actors import Actor


def change_password(actor: Actor, *, password: str) -> User:
    """Ends every session and token, so that whoever knew the old password keeps nothing."""
    user = people.own_account(actor)
    hashed = hash_new_password(password, name=user.username, email=user.email)
    with change(actor, CHANGE_PASSWORD, about(user)):
        require_recent_sign_in(actor)
        return _set_password(actor, people.own_account(actor), hashed, "own_page")


def ask_for_reset(actor: Actor, *, email: str) -> None:
    """Answers alike whether or not the address has an account."""
    email = clean_email(email)
    with change(actor, ASK_RESET, about(None)):
        require_passwords_allowed()
        user = User.objects.filter(email__iexact=email, email_confirmed=True, is_active=True).first()
        # An account that has only single sign-on must not gain a password through its mailbox.
        if user and user.has_usable_password() and settings.RETENTION_MAIL_ENABLED:
            mail_link(new_link(Purpose.RESET, user=user, email=user.email))
            record(actor, ASK_RESET, about(user))


def set_password_by_link(actor: Actor, *, link_digest: str, password: str) -> User:
    """Leaves the second factor in place."""
    user = User.objects.get(links=live_link(link_digest, Purpose.RESET, Purpose.SETUP))
    hashed = hash_new_password(password, name=user.username, email=user.email)
    with change(actor, CHANGE_PASSWORD, about(user)):
        link = live_link(link_digest, Purpose.RESET, Purpose.SETUP)
        user.refresh_from_db()
        return _set_password(replace(actor, user=user), user, hashed, f"{link.purpose}_link")


def change_email(actor: Actor, *, email: str) -> bool:
    """Returns whether a link was mailed. If so, the old address stays in use until it is followed."""
    with change(actor, CHANGE_EMAIL, about(actor.user)):
        user = people.own_account(actor)
        require_recent_sign_in(actor)
        email = clean_email(email)
        people.check_email_free(email, owner=user)
        if email == user.email and (user.email_confirmed or not settings.RETENTION_MAIL_ENABLED):
            return False
        if not settings.RETENTION_MAIL_ENABLED:
            _set_email(actor, user, email, confirmed=False)
            return False
        mail_link(new_link(Purpose.EMAIL, user=user, email=email))
        record(actor, ASK_EMAIL, about(user), details={"email": email})
        return True


def confirm_email(actor: Actor, *, link_digest: str) -> None:
    with change(actor, CHANGE_EMAIL, about(actor.user)):
        user, link = people.own_account(actor), live_link(link_digest, Purpose.EMAIL)
        # Otherwise the stranger behind a mistyped address could confirm it, and then reset the password.
        if link.user_id != user.pk:
            raise Forbidden(_("This link is for another account."), "not_your_account")
        people.check_email_free(link.email, owner=user)
        _set_email(actor, user, link.email, confirmed=True)


def _set_password(actor: Actor, user: User, hashed: str, through: str) -> User:
    require_passwords_allowed()
    user.password = hashed
    details = {"through": through, "tokens_revoked": people.shut_out(user)}
    record(actor, CHANGE_PASSWORD, about(user), details=details)
    return user


def _set_email(actor: Actor, user: User, email: str, *, confirmed: bool) -> None:
    before = {"email": user.email, "confirmed": user.email_confirmed}
    user.email, user.email_confirmed = email, confirmed
    people.save_changed(user)
    Link.objects.filter(user=user).delete()
    record(actor, CHANGE_EMAIL, about(user), before=before, after={"email": email, "confirmed": confirmed})
