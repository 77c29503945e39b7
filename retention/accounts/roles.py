"""Who may do what. Always read from the database, so a revoked role stops working at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.errors import Forbidden
from approvals.host import host
from retention.accounts.models import Role, RoleGrant, User
from retention.core.actors import Actor
from retention.core.errors import invalid

# One admin may give these. Any other role needs a second person.
BASIC_ROLES = frozenset({Role.VIEWER.value, Role.AUDITOR.value})

ROLE_POWERS = {
    "viewer": gettext_lazy("Sees the overview, policies, requests and runs. Every role includes this."),
    "operator": gettext_lazy(
        "Edits policies, places holds, requests purges and restores, and controls runs."
    ),
    "approver": gettext_lazy("Approves or rejects other people's requests, and stops runs."),
    "auditor": gettext_lazy("Searches, exports and verifies the audit history."),
    "payload_reader": gettext_lazy("Reveals payloads, tags and error text, and downloads exports."),
    "admin": gettext_lazy("Invites people, asks for their roles, and deactivates accounts."),
}


def roles_of(user: User | None) -> set[Role]:
    if user is None:
        return set()
    if user.is_service:
        return {Role.VIEWER} if User.objects.filter(pk=user.pk, is_active=True).exists() else set()
    grants = RoleGrant.objects.filter(user_id=user.pk, user__is_active=True)
    roles = {Role(name) for name in grants.values_list("role", flat=True)}
    return roles | {Role.VIEWER} if roles else roles


def home_of(roles: set[Role]) -> str:
    return reverse("dashboard:overview" if roles else "accounts:me")


def holders(role: Role, *, since: datetime | None = None) -> QuerySet[User]:
    """Active people who have the role now and, with `since`, have had it from that time."""
    grants = RoleGrant.objects.filter(role=role)
    if since:
        grants = grants.filter(granted_at__lte=since)
    people = User.objects.filter(is_active=True, is_service=False)
    return people.filter(pk__in=grants.values("user_id")).order_by("username")


def require(actor: Actor, *any_of: Role) -> None:
    if actor.is_host or roles_of(actor.user) & set(any_of):
        return
    names = ", ".join(role.value for role in any_of)
    raise Forbidden(
        _("This needs a role that you do not have: %(roles)s.") % {"roles": names}, "missing_role"
    )


def require_person(actor: Actor) -> None:
    if actor.is_service:
        raise Forbidden(
            _("A service account may only read, and plan and put policy sets."), "service_account"
        )


def granted(user: User) -> list[str]:
    """The roles on record, whether or not the account is active. Uses prefetched grants if there are any."""
    return in_order(grant.role for grant in user.grants.all())


def in_order(roles: Iterable[str]) -> list[str]:
    given = set(roles)
    return [role for role in Role.values if role in given]


def labels(roles: Iterable[str]) -> str:
    return ", ".join(str(Role(role).label) for role in in_order(roles))


def clean_roles(roles: Iterable[str]) -> list[str]:
    given = set(roles)
    if not given or not given <= set(Role.values):
        raise invalid("roles", _("Choose one or more of: %(roles)s.") % {"roles": ", ".join(Role.values)})
    return in_order(given)


def require_host(actor: Actor) -> None:
    if not actor.is_host:
        raise Forbidden(_("This can be done only from the shell of the console's host."), "shell_only")


@dataclass(frozen=True)
class Reach:
    quorum: int
    approvers: list[User]
    reachable: bool

    @property
    def warning(self) -> str:
        if self.reachable:
            return ""
        return _(
            "No request can be approved. Approvals needed from people other than the requester: %(quorum)d. "
            "Active approvers: %(count)d. Add one with the grant_role command on the console's host."
        ) % {"quorum": self.quorum, "count": len(self.approvers)}


def reach(*, without: User | None = None, keeps_account: bool = False) -> Reach:
    """As things stand, or as they would if this person stopped being an approver or were deactivated."""
    quorum = host().rules().quorum
    approvers = [person for person in holders(Role.APPROVER) if person != without]
    askers = RoleGrant.objects.filter(role__in=[Role.OPERATOR, Role.ADMIN], user__is_active=True)
    if without and not keeps_account:
        askers = askers.exclude(user=without)
    asker_ids = set(askers.values_list("user_id", flat=True))
    # Where everyone who can ask is an approver, each request has one approver fewer.
    all_ask = bool(asker_ids) and asker_ids <= {person.pk for person in approvers}
    return Reach(quorum, approvers, len(approvers) - all_ask >= quorum)
