"""A feature describes each kind of request that it needs in its `request_kinds` module."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.models import Request, State


class Kind(ABC):
    name: str
    label: Any
    requester_role = "operator"  # the host cancels the request of someone who loses it
    further_requester_roles: tuple[str, ...] = ()  # or any of these
    template: str  # shows the terms; it gets `approval_request` and whatever `page_context` returns

    @abstractmethod
    def title(self, request: Request) -> str:
        """What is asked, in a line. Uses only the request's own fields, since lists show many."""

    @abstractmethod
    def carry_out(self, request: Request, actor: Any) -> None:
        """Runs in the transaction of the last approval."""

    def abandon(self, request: Request) -> None:
        """Runs in the transaction that closes it in any other way than by approval."""
        return

    def check_still_holds(self, request: Request) -> None:
        """Raise Conflict if the world has moved on for good, which cancels the request.

        Runs under the application's lock at the end of its changes, so it must be quick.
        """
        return

    def check_ready(self, request: Request) -> None:
        """Raise Conflict while something that will pass keeps it from being approved."""
        return

    def check_comment(self, request: Request, actor: Any, text: str) -> None:
        """Refuse a comment, alone or with a decision. With no text, only check who the actor is."""
        return

    def duplicates(self, request: Request, other: Request) -> bool:
        """Whether two requests of this kind ask for the same thing."""
        return False

    def barred(self, request: Request) -> set[int]:
        """Ids of people, besides the requester, who may not decide."""
        return set()

    def needs_no_approval(self, request: Request) -> bool:
        return False

    def warnings(self, request: Request) -> list[str]:
        """Terms that nobody may overlook, a few words each. Uses only the request's own fields."""
        return []

    def remarks(self, request: Request) -> list[str]:
        """Sentences for a notification, on terms that are no cause for a warning."""
        return []

    def cautions(self, requests: Sequence[Request]) -> dict[int, list[str]]:
        """By id, sentences on what is happening around these pending requests. Lists ask for many at once."""
        return {}

    def exposes(self, request: Request) -> list[str]:
        """The tables in which its page counts what approving would expose, under the other rules in force."""
        return []

    def destroys(self, request: Request) -> bool:
        return False

    def approve_label(self, request: Request) -> str:
        return _("Approve")

    def confirmation(self, request: Request) -> str:
        """A statement that the approver must tick on the page, if any."""
        return ""

    def copy_url(self, request: Request) -> str:
        """Where to start a new request from this one's terms, if anywhere."""
        return ""

    def page_context(self, request: Request) -> dict[str, Any]:
        return {}


_KINDS: dict[str, Kind] = {}
K = TypeVar("K", bound=type[Kind])


def register(kind_class: K) -> K:
    _KINDS[kind_class.name] = kind_class()
    return kind_class


def kind_of(request: Request) -> Kind:
    return _KINDS[request.kind]


def all_kinds() -> list[Kind]:
    return list(_KINDS.values())


def warnings_of(requests: Sequence[Request]) -> dict[int, list[str]]:
    """By id, all that an approver must not overlook."""
    found = {request.pk: list(kind_of(request).warnings(request)) for request in requests}
    pending = [request for request in requests if request.state == State.PENDING]
    for name in {request.kind for request in pending}:
        for pk, cautions in _KINDS[name].cautions([each for each in pending if each.kind == name]).items():
            found[pk] += cautions
    return found


def out_of_date(why: str) -> Conflict:
    return Conflict(_("This request is out of date: %(why)s Make a new one.") % {"why": why}, "stale_request")
