"""Who does something, and through what."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from django.db import models
from django.utils.translation import gettext_lazy as _

if TYPE_CHECKING:
    from retention.accounts.models import User


class Channel(models.TextChoices):
    WEB = "web", _("Browser")
    API = "api", _("API")
    SHELL = "shell", _("Shell")
    WORKER = "worker", _("Worker")


@dataclass(frozen=True)
class Actor:
    channel: Channel
    user: "User | None" = None
    address: str = ""
    signed_in_at: datetime | None = None  # the last interactive sign-in of this browser session

    @property
    def name(self) -> str:
        # Brackets cannot appear in a user name, so nobody can pose as the worker.
        return self.user.username if self.user else f"({self.channel.value})"

    @property
    def is_service(self) -> bool:
        return self.user is not None and self.user.is_service

    @property
    def is_host(self) -> bool:
        """The shell and the worker run on the host, which is the root of trust."""
        return self.user is None and self.channel in (Channel.SHELL, Channel.WORKER)


SHELL = Actor(Channel.SHELL)
WORKER = Actor(Channel.WORKER)
