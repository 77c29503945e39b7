"""One-time links: invitations, password resets and confirmations of an address.

The secret is the link's fragment, which a browser never sends, so it reaches no proxy's access log.
"""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from retention.accounts.models import Invitation, Link, Purpose, User
from retention.clocks.services import stamp_now

LIFETIMES = {
    Purpose.INVITATION: timedelta(days=7),
    Purpose.RESET: timedelta(hours=1),
    Purpose.SETUP: timedelta(days=3),
    Purpose.EMAIL: timedelta(days=1),
}


def new_link(
    purpose: Purpose, *, user: User | None = None, invitation: Invitation | None = None, email: str = ""
) -> Link:
    """Replaces any earlier link of its kind. It opens nothing until it is given a secret."""
    Link.objects.filter(purpose=purpose, user=user, invitation=invitation).delete()
    return Link.objects.create(
        purpose=purpose,
        user=user,
        invitation=invitation,
        email=email,
        language=get_language() or settings.LANGUAGE_CODE,
        expires_at=stamp_now() + LIFETIMES[purpose],
    )


def give_secret(link: Link) -> str:
    """Returns the link's address, which exists nowhere else."""
    secret = secrets.token_urlsafe(32)
    Link.objects.filter(pk=link.pk).update(digest=digest_of(secret))
    return f"{settings.RETENTION_PUBLIC_URL.rstrip('/')}{reverse('accounts:link')}#{secret}"


def digest_of(link_or_secret: str) -> str:
    secret = link_or_secret.strip().rpartition("#")[2]
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def live_link(digest: str, *purposes: Purpose) -> Link:
    links = Link.objects.filter(digest=digest, purpose__in=purposes, expires_at__gt=timezone.now())
    link = links.select_related("user", "invitation__inviter").first() if digest else None
    if link is None or (link.user and not link.user.is_active):
        raise Conflict(
            _("This link has expired, has been used, or was replaced by a newer one."), "dead_link"
        )
    return link
