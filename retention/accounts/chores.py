from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone

from retention.accounts.invitations import withdraw
from retention.accounts.mail import RETRY_AFTER, send_due_links
from retention.accounts.models import CacheEntry, Invitation, Link, Token
from retention.audit.recording import serialized
from retention.core.actors import WORKER
from retention.worker.chores import chore

# An expired invitation stays listed for a while, so that an admin can see it and send it again.
_INVITATIONS_LINGER = timedelta(days=30)


@chore(every=RETRY_AFTER)
def retry_mail() -> None:
    send_due_links()


@chore(every=timedelta(hours=1))
def prune_expired() -> None:
    now = timezone.now()
    Session.objects.filter(expire_date__lte=now).delete()
    CacheEntry.objects.filter(expires_at__lte=now).delete()
    Token.objects.filter(expiry__lte=now).delete()
    Link.objects.filter(invitation=None, expires_at__lte=now).delete()
    with serialized():
        for invitation in Invitation.objects.filter(link__expires_at__lte=now - _INVITATIONS_LINGER):
            withdraw(WORKER, invitation_id=invitation.pk)
