"""What an admin may do to the outbox."""

from django.conf import settings
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.errors import Conflict, Forbidden
from retention.audit.actions import RETRY, SEND_TEST, Subject
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.notifications import chat
from retention.notifications.models import Delivery
from retention.notifications.outbox import in_installation_language, notify

_OUTBOX = Subject("outbox")


def why_no_test(actor: Actor) -> str:
    if chat.channels():
        return ""
    if not settings.RETENTION_MAIL_ENABLED:
        return _("Neither email nor chat is set up.")
    return "" if actor.user and actor.user.email else _("Your account has no email address.")


def send_test(actor: Actor) -> None:
    """To the admin's own address, and every chat channel."""
    with change(actor, SEND_TEST, _OUTBOX):
        _require_admin(actor)
        if reason := why_no_test(actor):
            raise Conflict(reason, "nowhere_to_send")
        with in_installation_language():
            notify(
                event="test",
                title=_("A test message"),
                body=_("%(name)s asked for this test. Nothing needs doing.") % {"name": actor.name},
                path=reverse("notifications:list"),
                people=[actor.user] if actor.user else [],
            )
        record(actor, SEND_TEST, _OUTBOX)


def undelivered() -> QuerySet[Delivery]:
    """Those that have failed at least once, whether or not the console has given up."""
    return Delivery.objects.exclude(state=Delivery.State.SENT).exclude(problem="")


def retry_undelivered(actor: Actor) -> int:
    with change(actor, RETRY, _OUTBOX):
        _require_admin(actor)
        count = undelivered().update(
            state=Delivery.State.WAITING, attempts=0, due_at=timezone.now(), problem=""
        )
        record(actor, RETRY, _OUTBOX, details={"deliveries": count})
    return count


def _require_admin(actor: Actor) -> None:
    # Accounts send notifications, so this feature cannot import theirs.
    if not (actor.is_host or (actor.user and actor.user.grants.filter(role="admin", user__is_active=True))):
        raise Forbidden(
            _("This needs a role that you do not have: %(roles)s.") % {"roles": "admin"}, "missing_role"
        )
