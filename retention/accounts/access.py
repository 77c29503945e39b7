"""Giving and taking access. Taking applies at once; giving a powerful role is a request."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.errors import Conflict
from approvals.models import Request
from approvals.text import clean_note
from retention.accounts import people
from retention.accounts.access_requests import ask_for_access
from retention.accounts.invitations import withdraw_all_from
from retention.accounts.models import Role, User, about
from retention.accounts.roles import BASIC_ROLES, Reach, clean_roles, granted, holders, reach, require
from retention.audit.actions import DEACTIVATE, GRANT, REACTIVATE, REVOKE, Action, Subject
from retention.audit.recording import change, record
from retention.clocks.services import stamp_now
from retention.core.actors import Actor
from retention.notifications.outbox import notify


def grant_roles(actor: Actor, *, user_id: int, roles: Iterable[str], reason: str = "") -> Request | None:
    """Returns the request, where one is needed. The host needs none."""
    with change(actor, GRANT, Subject("account", user_id)):
        require(actor, Role.ADMIN)
        user = User.objects.get(pk=user_id)
        if user.is_service:
            raise Conflict(_("A service account cannot be given a role."), "service_account")
        new = [role for role in clean_roles(roles) if role not in granted(user)]
        if not user.is_active:
            raise Conflict(_("This account is deactivated. Reactivate it first."), "deactivated")
        if not new:
            return None
        if actor.is_host or set(new) <= BASIC_ROLES:
            apply_grant(actor, user, new, reason=clean_note(reason, "reason", required=False))
            return None
        return ask_for_access(actor, user, change="grant", roles=new, reason=reason)


def reactivate(actor: Actor, *, user_id: int, reason: str = "") -> Request | None:
    """Returns the request, where one is needed. The host needs none."""
    with change(actor, REACTIVATE, Subject("account", user_id)):
        require(actor, Role.ADMIN)
        user = User.objects.get(pk=user_id)
        if user.is_active:
            raise Conflict(_("This account is active already."), "already_active")
        roles = granted(user)
        if actor.is_host or set(roles) <= BASIC_ROLES:
            apply_reactivation(actor, user, reason=clean_note(reason, "reason", required=False))
            return None
        return ask_for_access(actor, user, change="reactivate", roles=roles, reason=reason)


def revoke_roles(actor: Actor, *, user_id: int, roles: Iterable[str], reason: str = "") -> str:
    """Returns a warning if no request can be approved afterwards."""
    with change(actor, REVOKE, Subject("account", user_id)):
        require(actor, Role.ADMIN)
        user = User.objects.get(pk=user_id)
        roles, reason = clean_roles(roles), clean_note(reason, "reason", required=False)
        if Role.ADMIN in roles:
            _keep_an_admin(actor, user)
        before, earlier = granted(user), reach()
        if user.grants.filter(role__in=roles).delete()[0]:
            people.save_changed(user)
            after = {"roles": granted(user)}
            record(actor, REVOKE, about(user), before={"roles": before}, after=after, reason=reason)
            if Role.ADMIN in roles:
                withdraw_all_from(actor, user)
        return _warn_about_quorum(earlier)


def deactivate(actor: Actor, *, user_id: int, reason: str = "") -> str:
    """Returns a warning if no request can be approved afterwards."""
    with change(actor, DEACTIVATE, Subject("account", user_id)):
        require(actor, Role.ADMIN)
        user = User.objects.get(pk=user_id)
        reason = clean_note(reason, "reason", required=False)
        if not user.is_active:
            raise Conflict(_("This account is deactivated already."), "deactivated")
        _keep_an_admin(actor, user)
        earlier = reach()
        user.is_active = False
        details = {"tokens_revoked": people.shut_out(user)}
        before, after = {"active": True}, {"active": False}
        record(actor, DEACTIVATE, about(user), before=before, after=after, details=details, reason=reason)
        withdraw_all_from(actor, user)
        return _warn_about_quorum(earlier)


def why_admin_stays(user: User) -> str:
    if list(holders(Role.ADMIN)[:2]) != [user]:
        return ""
    return _("This is the only admin, and without one nobody can manage accounts. Make another admin first.")


def _keep_an_admin(actor: Actor, user: User) -> None:
    """The host may, since it can also make the next one."""
    if not actor.is_host and (why := why_admin_stays(user)):
        raise Conflict(why, "last_admin")


def apply_grant(
    actor: Actor, user: User, roles: list[str], *, reason: str, request: Request | None = None
) -> None:
    before = {"roles": granted(user)}
    people.add_grants(user, roles)
    people.save_changed(user)
    _record_gain(actor, GRANT, user, request, before=before, after={"roles": granted(user)}, reason=reason)


def apply_reactivation(actor: Actor, user: User, *, reason: str, request: Request | None = None) -> None:
    user.is_active = True
    people.save_changed(user)
    # The roles count from now, so they cannot decide a request that was made while they were away.
    user.grants.update(granted_at=stamp_now())
    _record_gain(
        actor, REACTIVATE, user, request, before={"active": False}, after={"active": True}, reason=reason
    )


def _record_gain(actor: Actor, action: Action, user: User, request: Request | None, **entry: Any) -> None:
    thread = f"request:{request.pk}" if request else ""
    record(actor, action, replace(about(user), thread=thread), **entry)


def _warn_about_quorum(earlier: Reach) -> str:
    now = reach()
    if earlier.reachable and not now.reachable:
        notify(
            event="quorum.unreachable",
            title=gettext_lazy("Too few approvers are left to approve a request"),
            body=gettext_lazy("Add one with the grant_role command on the console's host."),
            path=reverse("accounts:people"),
            people=holders(Role.ADMIN),
        )
    return now.warning
