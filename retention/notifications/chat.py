"""Delivery to Teams, Slack, a webhook or anything else that Apprise knows."""

import hashlib
import importlib.util
import re
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings

from retention.core.deadline import within
from retention.core.errors import ExpectedFailure
from retention.notifications.messages import link, sender, subject
from retention.notifications.models import Delivery, Message
from retention.notifications.problems import NotDelivered, Problem

# Under the first pause between attempts, so that two never overlap.
DEADLINE_SECONDS = 20


@dataclass(frozen=True)
class Channel:
    position: int
    url: str = field(repr=False)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.url.encode()).hexdigest()

    @property
    def label(self) -> str:
        return f"{self.url.partition('://')[0][:20]} #{self.position}"


def channels() -> list[Channel]:
    return [Channel(position, url) for position, url in enumerate(settings.RETENTION_CHAT_URLS, 1)]


def check_channels() -> None:
    """Too slow for every command, since Apprise loads all its services. `serve` and `qcluster` call it."""
    if channels() and not importlib.util.find_spec("apprise"):
        raise ExpectedFailure('RETENTION_CHAT_URLS: it needs the chat extra: pip install ".[chat]"')
    for channel in channels():
        if not _notifier(channel):
            raise ExpectedFailure(
                f"RETENTION_CHAT_URLS: Apprise does not understand address {channel.position}. "
                "Write the whole https:// address that Teams or Slack gave you, or jsons://HOST/PATH for a "
                "webhook of your own, separated by spaces."
            )


def send(delivery: Delivery) -> None:
    channel = next((channel for channel in channels() if channel.fingerprint == delivery.address), None)
    if channel is None or not (notifier := _notifier(channel)):
        raise NotDelivered(Problem.NO_CHANNEL, outage=True)
    formats = notifier[0].notify_format
    markdown_only = formats in ("markdown", ("markdown",))
    content = (_markdown if markdown_only else _text)(delivery.message)
    try:
        accepted = within(DEADLINE_SECONDS, lambda: notifier.notify(**content))
    except TimeoutError:
        raise NotDelivered(Problem.CHAT_SLOW, outage=True) from None
    if not accepted:
        raise NotDelivered(Problem.CHAT_REFUSED, outage=True)


def _notifier(channel: Channel) -> Any:
    import apprise

    # Without the images, a message makes its readers fetch nothing from a third party.
    asset = apprise.AppriseAsset(
        app_id="Retention Console",
        app_url=settings.RETENTION_PUBLIC_URL,
        image_url_mask="",
        image_url_logo="",
    )
    return apprise.Apprise(channel.url, asset=asset)


def _text(message: Message) -> dict[str, str]:
    return {
        "title": _without_mentions(subject(message)),
        "body": f"{_without_mentions(message.body)}\n\n{link(message)}".strip(),
        "body_format": "text",
    }


def _markdown(message: Message) -> dict[str, str]:
    """For Teams. Apprise would leave the title's markup live, and escape our link."""
    lines = [_escaped(line) for line in (message.title, *message.body.splitlines()) if line]
    return {
        "title": sender(),
        "body": "\n\n".join([f"**{lines[0]}**", *lines[1:], f"[Open in the console]({link(message)})"]),
        "body_format": "markdown",
    }


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]()<>#~|!&])", r"\\\1", _without_mentions(text))


def _without_mentions(text: str) -> str:
    return re.sub(r"(?<!\w)@(?=[\w&!])", "@\N{ZERO WIDTH SPACE}", text)
