"""What every way of delivering a message shares."""

from django.conf import settings

from retention.notifications.models import Message


def sender() -> str:
    environment = settings.RETENTION_ENVIRONMENT
    return f"Retention Console, {environment}" if environment else "Retention Console"


def subject(message: Message) -> str:
    return f"[{sender()}] {message.title}"


def link(message: Message) -> str:
    return f"{settings.RETENTION_PUBLIC_URL}{message.path}"


def plain_text(message: Message) -> str:
    return f"{message.body}\n\n{link(message)}".strip()
