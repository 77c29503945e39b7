"""Whether the way someone signed in is good enough for what they are about to do."""

from datetime import timedelta

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.errors import Forbidden
from retention.accounts.models import User
from retention.core.actors import Actor, Channel

# Long enough to read a request with care, and shorter than a lunch break away from an unlocked screen.
RECENT = timedelta(minutes=15)
SIGN_IN_AGAIN = "sign_in_again"


def has_totp(user: User) -> bool:
    return Authenticator.objects.filter(user_id=user.pk, type=Authenticator.Type.TOTP).exists()


def is_recent(actor: Actor) -> bool:
    return actor.signed_in_at is not None and abs(timezone.now() - actor.signed_in_at) <= RECENT


def require_recent_sign_in(actor: Actor) -> None:
    if actor.channel != Channel.WEB:
        raise Forbidden(_("Do this in the browser. An API token is not enough."), "browser_only")
    if not is_recent(actor):
        raise Forbidden(_("Sign in again first, to confirm that it is you."), SIGN_IN_AGAIN)


def check_assurance(actor: Actor) -> None:
    """The bar for approving. A session that does not meet the sign-in settings has been ended already."""
    if not (settings.RETENTION_REQUIRE_SSO or settings.RETENTION_REQUIRE_TOTP):
        return
    require_recent_sign_in(actor)
    if settings.RETENTION_REQUIRE_TOTP and not (actor.user and has_totp(actor.user)):
        raise Forbidden(_("Add an authenticator app to your account first."), "totp_required")
