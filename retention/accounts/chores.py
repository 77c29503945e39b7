from datetime import datetime, timedelta

from django.contrib.sessions.models import Session

from retention.accounts.invitations import withdraw
from retention.accounts.links import LIFETIMES
from retention.accounts.mail import RETRY_AFTER, send_due_links
from retention.accounts.models import CacheEntry, Invitation, Link, Token
from retention.audit.recording import serialized
from retention.clocks.chores import correction
from retention.clocks.services import agreed_now
from retention.core.actors import WORKER
from retention.core.times import TOLERANCE, bring_back
from retention.worker.chores import chore

# An expired invitation stays listed for a while, so that an admin can see it and send it again.
_INVITATIONS_LINGER = timedelta(days=30)


@chore(every=RETRY_AFTER)
def retry_mail() -> None:
    send_due_links()


@chore(every=timedelta(hours=1))
def prune_expired() -> None:
    now = agreed_now()
    Session.objects.filter(expire_date__lte=now).delete()
    CacheEntry.objects.filter(expires_at__lte=now).delete()
    Token.objects.filter(expiry__lte=now).delete()
    Link.objects.filter(invitation=None, expires_at__lte=now).delete()
    with serialized():
        for invitation in Invitation.objects.filter(link__expires_at__lte=now - _INVITATIONS_LINGER):
            withdraw(WORKER, invitation_id=invitation.pk)


@correction
def correct_credentials(now: datetime) -> None:
    """A token or a link that was dated ahead gets the life that was meant, and no more."""
    for token in Token.objects.filter(created__gt=now + TOLERANCE):
        Token.objects.filter(pk=token.pk).update(created=now, expiry=now + (token.expiry - token.created))
    for purpose, life in LIFETIMES.items():
        bring_back(Link.objects.filter(purpose=purpose), "expires_at", to=now + life)
    bring_back(Link.objects.all(), "mail_due_at", to=now + RETRY_AFTER)
