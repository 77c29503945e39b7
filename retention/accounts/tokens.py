"""API tokens. Only a digest is stored, so a token can be shown once and never again."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.errors import Conflict, Forbidden
from retention.accounts.assurance import require_recent_sign_in
from retention.accounts.models import Token, User, about_token
from retention.accounts.people import own_account
from retention.audit.actions import ISSUE_TOKEN, REVOKE_TOKEN, Subject
from retention.audit.recording import change, record
from retention.clocks.services import stamp_now
from retention.core.actors import Actor
from retention.core.errors import invalid

DEFAULT_DAYS = 90
MAX_DAYS = 365
MAX_LABEL_LENGTH = 80
MAX_TOKENS = 50


def live_tokens(user: User) -> QuerySet[Token]:
    return Token.objects.filter(user=user, expiry__gt=timezone.now()).order_by("-id")


def issue_token(actor: Actor, *, user_id: int, label: str, days: int = DEFAULT_DAYS) -> str:
    """For oneself in the browser, or for anyone from the shell. A token cannot make another."""
    label = label.strip()
    with change(actor, ISSUE_TOKEN, Subject("token")):
        if not actor.is_host:
            if own_account(actor).pk != user_id:
                raise Forbidden(_("You can make a token only for your own account."), "not_your_account")
            require_recent_sign_in(actor)
        user = User.objects.get(pk=user_id)
        if not user.is_active:
            raise Conflict(_("This account is deactivated."), "deactivated")
        if not 0 < len(label) <= MAX_LABEL_LENGTH or not label.isprintable():
            message = _("Say what the token is for, in one line of up to %(limit)d characters.")
            raise invalid("label", message % {"limit": MAX_LABEL_LENGTH})
        if not 1 <= days <= MAX_DAYS:
            raise invalid("days", _("Write a number from 1 to %(limit)d.") % {"limit": MAX_DAYS})
        if not actor.is_host and live_tokens(user).count() >= MAX_TOKENS:
            message = _("You have %(limit)d tokens, which is the limit. Revoke one first.")
            raise Conflict(message % {"limit": MAX_TOKENS}, "too_many_tokens")
        token, secret = Token.objects.create(user=user, label=label)
        # knox dates it by the host's clock alone.
        token.created = stamp_now()
        token.expiry = token.created + timedelta(days=days)
        token.save(update_fields=["created", "expiry"])
        after = {"account": user.username, "label": label, "expires_at": token.expiry.isoformat()}
        record(actor, ISSUE_TOKEN, about_token(token), after=after)
    return secret


def revoke_token(actor: Actor, *, token_id: int) -> None:
    with change(actor, REVOKE_TOKEN, Subject("token", token_id)):
        token = Token.objects.get(pk=token_id, user=own_account(actor))
        record(actor, REVOKE_TOKEN, about_token(token), before={"label": token.label})
        token.delete()
