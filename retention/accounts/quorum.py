"""Whether enough approvers are left for a request to be approved."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from approvals.host import host
from retention.accounts.models import Role, RoleGrant, User
from retention.accounts.roles import holders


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
