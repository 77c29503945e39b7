"""One's own authenticator app and recovery codes. allauth checks the codes."""

from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from retention.accounts import people
from retention.accounts.assurance import has_totp, require_recent_sign_in
from retention.accounts.models import User, about
from retention.audit.actions import ADD_TOTP, REMOVE_TOTP, RENEW_CODES
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.core.errors import invalid


def add_totp(actor: Actor, *, secret: str, code: str) -> list[str]:
    """Returns the recovery codes. Ends every session, since none of them passed the new check."""
    with change(actor, ADD_TOTP, about(actor.user)):
        user = people.own_account(actor)
        require_recent_sign_in(actor)
        if has_totp(user):
            raise Conflict(_("You have an authenticator app already. Remove it first."), "has_totp")
        if not TOTP.activate(user, secret).validate_code(code):
            raise invalid("code", _("This code is not right. Type the one that the app shows now."))
        user.session_epoch += 1
        people.save_changed(user)
        record(actor, ADD_TOTP, about(user))
        return _new_codes(user)


def remove_totp(actor: Actor) -> None:
    with change(actor, REMOVE_TOTP, about(actor.user)):
        user = _enrolled(actor)
        Authenticator.objects.filter(user=user).delete()
        people.save_changed(user)
        record(actor, REMOVE_TOTP, about(user))


def renew_recovery_codes(actor: Actor) -> list[str]:
    with change(actor, RENEW_CODES, about(actor.user)):
        user = _enrolled(actor)
        record(actor, RENEW_CODES, about(user))
        return _new_codes(user)


def recovery_codes_left(user: User) -> int:
    codes = Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).first()
    return len(codes.wrap().get_unused_codes()) if codes else 0


def _enrolled(actor: Actor) -> User:
    user = people.own_account(actor)
    require_recent_sign_in(actor)
    if not has_totp(user):
        raise Conflict(_("You have no authenticator app."), "no_totp")
    return user


def _new_codes(user: User) -> list[str]:
    Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).delete()
    return RecoveryCodes.activate(user).get_unused_codes()
