"""The menu. A link is shown to those whom its page would let in."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.http import HttpRequest
from django.urls import NoReverseMatch, Resolver404, resolve, reverse
from django.utils.translation import gettext_lazy as _

from retention.accounts.models import Role
from retention.accounts.roles import roles_of
from retention.requests.review import waiting_for
from retention.web.access import actor_of


class Entry(NamedTuple):
    url_name: str
    label: Any
    icon: str
    covers: tuple[str, ...] = ()  # other pages that belong here, by name or by the start of their path


_INBOX = Entry("requests:inbox", _("Requests"), "inbox")
_SECTIONS = (
    (
        "",
        (
            Entry("dashboard:overview", _("Overview"), "overview"),
            _INBOX,
            Entry("runs:list", _("Runs"), "run"),
        ),
    ),
    (
        _("Jobs"),
        (
            Entry("jobs:dlq", _("DLQ"), "dlq", ("/jobs/dlq/",)),
            Entry("jobs:archive", _("Archive"), "archive", ("/jobs/archive/",)),
            Entry("searches:list", _("Search jobs"), "search"),
            Entry("exports:list", _("Exports"), "export", ("exports:detail", "restores:new")),
            Entry("erasures:list", _("Erasures"), "person"),
            Entry("jobs:trace", _("Trace a job"), "search"),
        ),
    ),
    (
        _("Rules"),
        (
            Entry("policies:list", _("Policies"), "policy", ("policy_sets:overview", "policy_sets:upload")),
            Entry("holds:list", _("Holds"), "hold"),
            Entry("safeguards:detail", _("Safeguards"), "shield"),
            Entry("runs:pacing", _("Pacing"), "pacing"),
        ),
    ),
    (
        _("Oversight"),
        (
            Entry("audit:list", _("Audit history"), "audit"),
            Entry("receipts:report", _("Period report"), "receipt"),
            Entry("accounts:people", _("People"), "people"),
            Entry("notifications:list", _("Notifications"), "bell"),
            Entry("dashboard:store", _("Job store"), "database"),
        ),
    ),
)


@dataclass
class Link:
    entry: Entry
    url: str
    count: int = 0
    current: bool = False


@dataclass
class Menu:
    sections: list[tuple[Any, list[Link]]]
    roles: list[Role]
    waiting: int


def roles_for_links(request: HttpRequest) -> set[Role]:
    """Read once a page, however many links it has. Never for deciding what someone may do."""
    if not hasattr(request, "roles_for_links"):
        request.roles_for_links = roles_of(actor_of(request).user)  # type: ignore[attr-defined]
    return request.roles_for_links  # type: ignore[attr-defined]


def menu_for(request: HttpRequest) -> Menu:
    roles = roles_for_links(request)
    waiting = len(waiting_for(actor_of(request))) if Role.APPROVER in roles else 0
    sections = [
        (
            title,
            [
                Link(entry, url, waiting if entry is _INBOX else 0)
                for entry in entries
                if (url := url_open_to(roles, entry.url_name))
            ],
        )
        for title, entries in _SECTIONS
    ]
    _mark_current(request, [link for _title, links in sections for link in links])
    named_roles = [role for role in Role if role in roles and (role != Role.VIEWER or len(roles) == 1)]
    return Menu([section for section in sections if section[1]], named_roles, waiting)


def url_open_to(roles: set[Role], to: str, *args: Any) -> str | None:
    """`to` is a URL name or a path."""
    try:
        url = to if to.startswith("/") else reverse(to, args=args)
        view = resolve(urlsplit(url).path).func
    except (NoReverseMatch, Resolver404):
        return None
    required = getattr(view, "required_roles", (Role.VIEWER,))
    return url if not required or roles.intersection(required) else None


def _mark_current(request: HttpRequest, links: list[Link]) -> None:
    page = request.resolver_match.view_name if request.resolver_match else ""
    named = [
        link
        for link in links
        if page in (link.entry.url_name, *link.entry.covers) or request.path.startswith(link.entry.covers)
    ]
    above = [link for link in links if link.url != "/" and request.path.startswith(link.url)]
    if candidates := named or above:
        max(candidates, key=lambda link: len(link.url)).current = True
