"""What every way of delivering a message shares."""

from django.conf import settings

from retention.notifications.models import Message


class NotDelivered(Exception):
    """The message is safe to store and show: it never quotes a URL, a password or a server's own words."""

    def __init__(self, problem: str, *, final: bool = False, outage: bool = False) -> None:
        super().__init__(problem)
        self.final = final  # trying again cannot help
        self.outage = outage  # the next message would fare no better


def sender() -> str:
    environment = settings.RETENTION_ENVIRONMENT
    return f"Retention Console, {environment}" if environment else "Retention Console"


def subject(message: Message) -> str:
    return f"[{sender()}] {message.title}"


def link(message: Message) -> str:
    return f"{settings.RETENTION_PUBLIC_URL}{message.path}"


def plain_text(message: Message) -> str:
    return f"{message.body}\n\n{link(message)}".strip()
