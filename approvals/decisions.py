"""Where a request stands: its digest, its votes, and who may still decide."""

from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.canonical import digest_of
from approvals.errors import Conflict, Forbidden
from approvals.host import Actor, Rules, host
from approvals.kinds import kind_of
from approvals.models import Decision, Request, State, Verdict


def terms_digest(request: Request) -> str:
    return digest_of(
        {
            "id": request.pk,
            "kind": request.kind,
            "requester": request.requester_id,
            "reason": request.reason,
            "terms": request.terms,
            "findings": request.findings,
        }
    )


def digest(request: Request, rules: Rules | None = None) -> str | None:
    """What an approval must name: the terms, under the rules in force."""
    if request.state != State.PENDING:
        return request.final_digest or None
    return digest_of([request.terms_digest, (rules or host().rules()).revision])


def quorum(request: Request, rules: Rules | None = None) -> int:
    if request.final_quorum is not None:
        return request.final_quorum
    return (rules or host().rules()).quorum


def approvals(request: Request, rules: Rules | None = None) -> list[Decision]:
    """The votes that count. Uses prefetched decisions where there are any."""
    current = digest(request, rules)
    votes = (d for d in request.decisions.all() if d.verdict == Verdict.APPROVE)
    return [vote for vote in votes if vote.digest == current and not vote.dropped_at]


def is_properly_approved(request: Request) -> bool:
    """Checks the record again from scratch, for whoever is about to act on it."""
    voters = {decision.decider_id for decision in approvals(request)} - {request.requester_id}
    return (
        request.state == State.APPROVED
        and request.terms_digest == terms_digest(request)
        and len(voters) >= quorum(request)
    )


def awaited(request: Request) -> list[Any]:
    """The people whose vote would still count."""
    done = {request.requester_id, *kind_of(request).barred(request)}
    done.update(decision.decider_id for decision in request.decisions.all() if decision.dropped_at)
    done.update(decision.decider_id for decision in approvals(request))
    return [person for person in host().deciders(request) if person.pk not in done]


def lacks_approvers(request: Request) -> bool:
    return len(approvals(request)) + len(awaited(request)) < quorum(request)


def check_may_decide(actor: Actor, request: Request) -> None:
    if actor.user is not None and actor.user.pk == request.requester_id:
        raise Forbidden(_("You made this request, so another person must decide it."), "own_request")
    host().check_decider(actor, request)
    if actor.user.pk in kind_of(request).barred(request):
        raise Forbidden(_("This request is about you, so another person must decide it."), "own_request")
    check_state(request, State.PENDING)


def check_may_approve(actor: Actor, request: Request) -> None:
    check_may_decide(actor, request)
    host().check_assurance(actor)
    if any(decision.decider_id == actor.user.pk for decision in approvals(request)):
        raise Conflict(_("You have approved this already. It waits for another person."), "already_voted")
    if any(vote.decider_id == actor.user.pk and vote.dropped_at for vote in request.decisions.all()):
        raise Forbidden(_("You became an approver after this request was made."), "role_too_new")
    check_still_holds(request)
    kind_of(request).check_ready(request)


def check_still_holds(request: Request) -> None:
    host().check_requester(request)
    if request.state == State.PENDING:  # one that is being prepared checks its own terms
        kind_of(request).check_still_holds(request)


def check_state(request: Request, *states: State) -> None:
    # Refusing can be undone and closing cannot, so this need not wait until the time is certain.
    overdue = request.state == State.PENDING and request.expires_at and request.expires_at <= timezone.now()
    if request.state in states and not overdue:
        return
    if request.state == State.PREPARING:
        raise Conflict(_("This request is still being prepared."), "preparing")
    if request.cause_code:
        raise Conflict(request.cause, request.cause_code)
    if request.state == State.EXPIRED or overdue:
        raise Conflict(_("This request has expired."), "expired")
    raise Conflict(
        _("This request is no longer open: %(state)s.") % {"state": State(request.state).label.lower()},
        "already_decided",
    )
