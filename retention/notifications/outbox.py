"""Queueing a message, in the transaction of the change that it reports."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import translation

from retention.clocks.services import stamp_now
from retention.notifications import chat
from retention.notifications.models import Delivery, Message, SentOnce

# Within every chat service's limit, with room for the link. SQL Server counts an emoji as two characters.
_TITLE_LENGTH, _BODY_LENGTH = 200, 1500


@contextmanager
def in_installation_language() -> Iterator[None]:
    """For wording a message, whose readers need not share the language of whoever caused it."""
    with translation.override(settings.LANGUAGE_CODE):
        yield


def notify(
    *, event: str, title: Any, body: Any = "", path: str, people: Iterable[Any] = (), once: str = ""
) -> None:
    """Tell these people by email, and every chat channel. With `once`, a key is only ever sent one time."""
    with transaction.atomic():
        if once and not SentOnce.objects.get_or_create(digest=hashlib.sha256(once.encode()).hexdigest())[1]:
            return
        with in_installation_language():
            message = Message.objects.create(
                created_at=stamp_now(),
                event=event,
                title=_tidy(" ".join(str(title).split()), _TITLE_LENGTH),
                body=_tidy(str(body), _BODY_LENGTH),
                path=path,
            )
        Delivery.objects.bulk_create(
            Delivery(message=message, medium=medium, address=address, label=label)
            for medium, recipients in _recipients(people).items()
            for address, label in recipients.items()
        )


def _recipients(people: Iterable[Any]) -> dict[str, dict[str, str]]:
    mailed = people if settings.RETENTION_MAIL_ENABLED else ()
    return {
        Delivery.Medium.EMAIL: {
            user.email: user.username for user in mailed if user.email and user.is_active
        },
        Delivery.Medium.CHAT: {channel.fingerprint: channel.label for channel in chat.channels()},
    }


def _tidy(text: str, length: int) -> str:
    text = "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text).strip()
    return text if len(text) <= length else f"{text[: length - 1]}…"
