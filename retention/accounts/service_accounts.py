"""Accounts for pipelines. Whoever can change a pipeline acts through its account, so counts as its requester.

Only the host makes one, names its owners or issues its tokens. Nothing removes an owner: they may have
kept a token, or left a change in the pipeline.
"""

from collections.abc import Iterable

from django.contrib.auth.hashers import make_password
from django.utils.translation import gettext as _

from approvals.host import host
from retention.accounts import people
from retention.accounts.models import Role, User, about
from retention.accounts.names import clean_name
from retention.accounts.roles import holders, require, require_host
from retention.audit.actions import ADD_OWNER, CREATE
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.core.errors import invalid


def create_service_account(actor: Actor, *, name: str, owners: Iterable[str]) -> User:
    name = clean_name(name)
    with change(actor, CREATE, about(None)):
        require_host(actor)
        people.check_name_free(name)
        found = _people_called(owners)
        user = User.objects.create(username=name, password=make_password(None), is_service=True)
        user.owners.add(*found)
        record(actor, CREATE, about(user), after={"name": name, "service": True, "owners": owner_names(user)})
    return user


def add_owners(actor: Actor, *, user_id: int, owners: Iterable[str]) -> None:
    """Their approvals of its pending requests stop counting."""
    user = User.objects.get(pk=user_id)
    with change(actor, ADD_OWNER, about(user)):
        require_host(actor)
        if not user.is_service:
            raise invalid("name", _("Only a service account has owners."))
        before = owner_names(user)
        user.owners.add(*_people_called(owners))
        if (after := owner_names(user)) != before:
            record(actor, ADD_OWNER, about(user), before={"owners": before}, after={"owners": after})


def owner_names(user: User) -> list[str]:
    return list(user.owners.order_by("name_key").values_list("username", flat=True))


def owner_ids(user: User) -> set[int]:
    return set(user.owners.values_list("pk", flat=True)) if user.is_service else set()


def has_enough_approvers(requester: User) -> bool:
    """Whether a request that this account made now could be approved."""
    others = holders(Role.APPROVER).exclude(pk__in={requester.pk, *owner_ids(requester)})
    return others.count() >= host().rules().quorum


def require_operator_or_service(actor: Actor) -> None:
    # An active service account reads as a viewer, and a deactivated one does not.
    require(actor, Role.VIEWER if actor.is_service else Role.OPERATOR)


def _people_called(names: Iterable[str]) -> list[User]:
    found = []
    for name in names:
        person = User.objects.filter(username__iexact=name, is_service=False) if name.isprintable() else None
        if not person:
            raise invalid("owner", _("No person here has the name %(name)s.") % {"name": repr(name)})
        found.append(person[0])
    if not found:
        raise invalid("owner", _("Name everyone who can change the pipeline or read its token."))
    return found
