"""What `approvals` needs from the console: the rules, the roles, the audit history and notifications."""

from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from approvals import decisions
from approvals.errors import Conflict, Forbidden
from approvals.host import Event, Rules
from approvals.kinds import kind_of
from approvals.models import Decision, Request, State
from retention.accounts.assurance import check_assurance
from retention.accounts.models import Role, RoleGrant, User
from retention.accounts.roles import holders, require, roles_of
from retention.accounts.service_accounts import owner_ids
from retention.audit.actions import REQUEST_ACTIONS, Subject
from retention.audit.models import Outcome
from retention.audit.recording import change, record, serialized
from retention.clocks.services import earliest_now, stamp_now
from retention.core.actors import WORKER, Actor
from retention.requests import notices
from retention.safeguards.models import Safeguards
from retention.store.pin import pinned

WAIVERS = ("waive_minimum", "skip_export")
_TOLD = (Event.GRANT, Event.REJECT, Event.EXPIRE, Event.FAIL)  # to the requester


def waivers_of(terms: dict[str, Any]) -> list[str]:
    return [name for name in WAIVERS if terms.get(name)]


def _subject(request: Request) -> Subject:
    return Subject("request", request.pk, f"#{request.pk} ({request.kind})", f"request:{request.pk}")


class ConsoleHost:
    def rules(self) -> Rules:
        safeguards = Safeguards.current()
        expiry = timedelta(hours=safeguards.request_expiry_hours)
        return Rules(safeguards.approvals_required, expiry, safeguards.revision)

    def now(self) -> datetime:
        return stamp_now()

    def earliest_now(self) -> datetime:
        return earliest_now()

    def transition(
        self, actor: Actor | None, event: Event, request_id: int | None
    ) -> AbstractContextManager[None]:
        subject = Subject("request", request_id, f"#{request_id}" if request_id else "")
        return change(actor or WORKER, REQUEST_ACTIONS[event], subject)

    def exclusive(self) -> AbstractContextManager[Any]:
        return serialized()

    def announce(self, actor: Actor | None, event: Event, request: Request, note: str = "") -> None:
        details: dict[str, Any] = {"kind": request.kind, "state": str(request.state)}
        if waivers := waivers_of(request.terms):
            details["warnings"] = waivers
        if event != Event.COMMENT:
            details |= {k: request.findings[k] for k in ("row_count", "left_out") if k in request.findings}
            if digest := decisions.digest(request):
                details["digest"] = digest
        if event == Event.CANCEL and request.cause_code:
            details["code"] = request.cause_code
        if event == Event.GRANT:
            details["approvers"] = [vote.decider.username for vote in decisions.approvals(request)]
        record(
            actor or WORKER,
            REQUEST_ACTIONS[event],
            _subject(request),
            after=request.terms if event == Event.OPEN else None,
            details=details,
            reason=note,
            outcome=Outcome.FAILED if event == Event.FAIL else Outcome.OK,
        )
        if event in (Event.OPEN, Event.SUBMIT) and request.state == State.PENDING:
            notices.awaits_you(request)
        elif event in _TOLD or (event == Event.CANCEL and request.cause_code):
            notices.was_decided(request)

    def announce_dropped(self, vote: Decision) -> None:
        details = {"kind": vote.request.kind, "approver": vote.decider.username}
        record(WORKER, REQUEST_ACTIONS[Event.DROP_VOTE], _subject(vote.request), details=details)
        notices.lost_a_vote(vote)

    def check_requester(self, request: Request) -> None:
        # A service account has no role to lose. It reads as a viewer for as long as it is active.
        kind, held = kind_of(request), roles_of(request.requester)
        needed = (
            [Role.VIEWER]
            if request.requester.is_service
            else [kind.requester_role, *kind.further_requester_roles]
        )
        if (role := next((Role(name) for name in needed if name not in held), None)) is None:
            return
        if User.objects.filter(pk=request.requester_id, is_active=True).exists():
            message = _("%(name)s, who made this request, no longer has the role: %(role)s.")
        else:
            message = _("The account of %(name)s, who made this request, was deactivated.")
        raise Conflict(message % {"name": request.requester.username, "role": role.label}, "stale")

    def check_decider(self, actor: Actor, request: Request) -> None:
        if actor.user is None or Role.APPROVER not in roles_of(actor.user):
            raise Forbidden(_("Only an approver can decide a request."), "missing_role")
        if actor.user.pk in owner_ids(request.requester):
            message = _(
                "You are an owner of %(name)s, which made this request, so another person must decide it."
            )
            raise Forbidden(message % {"name": request.requester.username}, "own_request")
        if not holders(Role.APPROVER, since=request.created_at).filter(pk=actor.user.pk).exists():
            raise Forbidden(_("You became an approver after this request was made."), "role_too_new")

    def decider_since(self, actor: Actor) -> datetime | None:
        grants = RoleGrant.objects.filter(user=actor.user, user__is_active=True, role=Role.APPROVER)
        return grants.values_list("granted_at", flat=True).first()

    def check_assurance(self, actor: Actor) -> None:
        check_assurance(actor)

    def check_commenter(self, actor: Actor) -> None:
        if actor.user is None:
            raise Forbidden(_("Only a person can comment."), "not_a_person")
        require(actor, Role.OPERATOR, Role.APPROVER, Role.ADMIN)

    def deciders(self, request: Request) -> list[User]:
        return list(
            holders(Role.APPROVER, since=request.created_at).exclude(pk__in=owner_ids(request.requester))
        )

    def context(self) -> dict[str, Any]:
        return {"environment": settings.RETENTION_ENVIRONMENT, "store": str(pinned() or _("Not pinned yet"))}
