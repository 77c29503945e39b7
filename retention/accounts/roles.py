"""Who may do what. Always read from the database, so a revoked role stops working at once."""

from datetime import datetime

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from retention.accounts.models import Role, RoleGrant, User
from retention.core.actors import Actor
from retention.core.errors import Forbidden


def roles_of(user: User | None) -> set[Role]:
    if user is None:
        return set()
    grants = RoleGrant.objects.filter(user_id=user.pk, user__is_active=True)
    roles = {Role(name) for name in grants.values_list("role", flat=True)}
    return roles | {Role.VIEWER} if roles else roles


def holders(role: Role, *, since: datetime | None = None) -> QuerySet[User]:
    """Active people who have the role now and, with `since`, have had it from that time."""
    grants = RoleGrant.objects.filter(role=role)
    if since:
        grants = grants.filter(granted_at__lte=since)
    return User.objects.filter(is_active=True, pk__in=grants.values("user_id")).order_by("username")


def require(actor: Actor, *any_of: Role) -> None:
    if actor.is_host or roles_of(actor.user) & set(any_of):
        return
    names = ", ".join(role.value for role in any_of)
    raise Forbidden(
        _("This needs a role that you do not have: %(roles)s.") % {"roles": names}, "missing_role"
    )
