"""Mailing one-time links.

They bypass the notification outbox, whose messages are stored and shown. The worker makes each secret at
the moment it sends it, so none is ever stored, and nobody waits for the mail server.
"""

import logging
from datetime import timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.db.models import F
from django.template.loader import render_to_string
from django.utils import timezone, translation

from retention.accounts.links import give_secret
from retention.accounts.models import Link
from retention.notifications.email import post
from retention.notifications.problems import NotDelivered
from retention.worker.queue import Task, enqueue

logger = logging.getLogger(__name__)

# Longer than one attempt can take, so that two workers do not send the same link.
RETRY_AFTER = timedelta(minutes=2)


def mail_link(link: Link) -> None:
    link.mail_due_at = timezone.now()
    link.save(update_fields=["mail_due_at"])
    enqueue(Task.MAIL_LINKS)


def send_due_links() -> None:
    if not settings.RETENTION_MAIL_ENABLED:
        return
    now = timezone.now()
    due = Link.objects.filter(mail_due_at__lte=now, expires_at__gt=now)
    outage: NotDelivered | None = None
    for link in list(due.select_related("user", "invitation__sender").order_by("mail_due_at")):
        if not due.filter(pk=link.pk).update(mail_due_at=timezone.now() + RETRY_AFTER):
            continue
        row = Link.objects.filter(pk=link.pk)
        # One wait for a server that is down, however many links are due.
        if problem := outage or _attempt(link):
            outage = problem if problem.outage else None
            logger.warning("Could not mail %s: %s", link, problem)
            row.update(mail_failures=F("mail_failures") + 1, mail_problem=str(problem))
            if problem.final:
                row.update(mail_due_at=None)
        else:
            row.update(mail_due_at=None, mail_problem="")


def _attempt(link: Link) -> NotDelivered | None:
    try:
        post(_message(link, give_secret(link)))
    except NotDelivered as problem:
        return problem
    return None


def _message(link: Link, url: str) -> EmailMessage:
    with translation.override(link.language):
        text = render_to_string(f"accounts/mail/{link.purpose}.txt", {"link": link, "url": url})
    subject, _blank, body = text.strip().partition("\n\n")
    if settings.RETENTION_ENVIRONMENT:
        subject = f"[{settings.RETENTION_ENVIRONMENT}] {subject}"
    return EmailMessage(subject, body + "\n", to=[link.email], headers={"Auto-Submitted": "auto-generated"})
