"""A feature describes each kind of request that it needs in its `request_kinds` module."""

from abc import ABC, abstractmethod
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.models import Request


class Kind(ABC):
    name: str
    label: Any
    template: str  # shows the terms; it gets `approval_request` and whatever `page_context` returns

    @abstractmethod
    def title(self, request: Request) -> str:
        """What is asked, in a line. Uses only the request's own fields, since lists show many."""

    @abstractmethod
    def carry_out(self, request: Request, actor: Any) -> None:
        """Runs in the transaction of the last approval."""

    def check_still_holds(self, request: Request) -> None:
        """Raise Conflict if the world has moved on, so that the terms no longer mean what they say."""
        return

    def barred(self, request: Request) -> set[int]:
        """Ids of people, besides the requester, who may not decide."""
        return set()

    def needs_no_approval(self, request: Request) -> bool:
        return False

    def warnings(self, request: Request) -> list[str]:
        """Terms that nobody may overlook, a few words each. Uses only the request's own fields."""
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


def out_of_date(why: str) -> Conflict:
    return Conflict(_("This request is out of date: %(why)s Make a new one.") % {"why": why}, "stale_request")
