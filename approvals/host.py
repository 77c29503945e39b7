"""What the surrounding application supplies. The APPROVALS_HOST setting names its class."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cache
from typing import Any, Protocol

from django.conf import settings
from django.utils.module_loading import import_string

from approvals.models import Decision, Request


class Actor(Protocol):
    @property
    def user(self) -> Any: ...


class Event(StrEnum):
    OPEN = "open"
    SUBMIT = "submit"
    APPROVE = "approve"  # one person's vote
    GRANT = "grant"  # the quorum is met, or none was needed
    REJECT = "reject"
    CANCEL = "cancel"
    EXPIRE = "expire"
    FAIL = "fail"
    COMMENT = "comment"
    DROP_VOTE = "drop_vote"


@dataclass(frozen=True)
class Rules:
    quorum: int
    expiry: timedelta
    revision: int  # part of every digest, so a change of rules voids earlier votes


class Host(Protocol):
    """An actor of None is the application itself."""

    def rules(self) -> Rules: ...

    def now(self) -> datetime:
        """The time to record."""

    def earliest_now(self) -> datetime:
        """A time that has certainly passed, even if this machine's clock is wrong."""

    def transition(self, actor: Any, event: Event, request_id: int | None) -> AbstractContextManager[None]:
        """A transaction that excludes every other change, and records a refusal after its rollback."""

    def exclusive(self) -> AbstractContextManager[Any]:
        """The same transaction, for the application's own tidying, which nothing refuses."""

    def announce(self, actor: Any, event: Event, request: Request, note: str = "") -> None:
        """Audit the transition and tell whom it concerns, inside its transaction."""

    def announce_dropped(self, vote: Decision) -> None:
        """As `announce`, for a vote that no longer counts."""

    def check_requester(self, request: Request) -> None:
        """Raise Conflict unless the person who made it could still make it."""

    def check_decider(self, actor: Any, request: Request) -> None:
        """Raise Forbidden unless this person had, and still has, the right to decide."""

    def decider_since(self, actor: Any) -> datetime | None:
        """`check_decider` accepts this person for requests made from this time on; None for never."""

    def check_assurance(self, actor: Any) -> None:
        """Raise Forbidden unless the way this person signed in is good enough to approve."""

    def check_commenter(self, actor: Any) -> None: ...

    def deciders(self, request: Request) -> list[Any]:
        """Everyone whom `check_decider` would accept."""

    def context(self) -> dict[str, Any]:
        """Facts that every approval page shows."""


@cache
def host() -> Host:
    return import_string(settings.APPROVALS_HOST)()
