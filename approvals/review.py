"""Everything that a request's page says, to one person."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from approvals import standing
from approvals.errors import Refusal
from approvals.host import Actor, host
from approvals.kinds import kind_of
from approvals.models import OPEN_STATES, Decision, Request, State
from approvals.timeline import Moment, timeline


@dataclass(frozen=True)
class Summary:
    """What a list shows of a request. It costs no query."""

    request: Request
    label: Any
    title: str
    warnings: list[str]
    destroys: bool
    votes: list[Decision]
    quorum: int

    @property
    def alarm_tone(self) -> str:
        return "danger" if self.destroys else "warning"


@dataclass(frozen=True)
class Review:
    summary: Summary
    digest: str | None
    awaited: list[Any]
    approvals_missing: int
    stale: Refusal | None
    may_not_decide: Refusal | None
    may_not_approve: Refusal | None
    may_cancel: bool
    may_comment: bool
    approve_label: str
    copy_url: str
    timeline: list[Moment]

    @property
    def lacks_approvers(self) -> bool:
        return len(self.awaited) < self.approvals_missing


def summaries(requests: list[Request]) -> list[Summary]:
    """The requests come with their decisions prefetched."""
    rules = host().rules()
    return [
        Summary(
            request=request,
            label=(kind := kind_of(request)).label,
            title=kind.title(request),
            warnings=kind.warnings(request),
            destroys=kind.destroys(request),
            votes=standing.approvals(request, rules),
            quorum=standing.quorum(request, rules),
        )
        for request in requests
    ]


def review(actor: Actor, request: Request) -> Review:
    kind, pending = kind_of(request), request.state == State.PENDING
    # Read first: if the rules change while the page is built, the approval is refused as stale.
    digest = standing.digest(request)
    [summary] = summaries([request])
    is_over = request.state not in (*OPEN_STATES, State.APPROVED)
    stale = refusal_of(kind.check_still_holds, request) if pending else None
    return Review(
        summary=summary,
        digest=digest,
        awaited=standing.awaited(request) if pending else [],
        approvals_missing=max(summary.quorum - len(summary.votes), 0) if pending else 0,
        stale=stale,
        may_not_decide=refusal_of(standing.check_may_decide, actor, request),
        may_not_approve=refusal_of(standing.check_may_approve, actor, request),
        may_cancel=request.state in OPEN_STATES and actor.user.pk == request.requester_id,
        may_comment=refusal_of(host().check_commenter, actor) is None,
        approve_label=kind.approve_label(request) if pending else "",
        copy_url=kind.copy_url(request) if is_over or stale else "",
        timeline=timeline(request, summary.votes),
    )


def refusal_of(check: Callable[..., None], *args: Any) -> Refusal | None:
    try:
        check(*args)
    except Refusal as refusal:
        return refusal
    return None
