"""What the inbox, a list and a request's page say about requests, to one person."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import decisions
from approvals.errors import Refusal
from approvals.host import Actor, host
from approvals.kinds import kind_of, warnings_of
from approvals.models import OPEN_STATES, Decision, Request, State, Verdict
from retention.accounts.service_accounts import owner_ids
from retention.core.errors import refusal_of


class Moment(NamedTuple):
    at: datetime
    title: str
    icon: str
    tone: str = "neutral"
    text: str = ""
    aside: str = ""


def timeline(request: Request, counted: list[Decision]) -> list[Moment]:
    asked = _("%(name)s made the request") % {"name": request.requester.get_username()}
    moments = [Moment(request.created_at, asked, "plus", "info")]
    moments += [_decided(decision, decision in counted) for decision in request.decisions.all()]
    moments += [
        Moment(
            note.created_at,
            _("%(name)s commented") % {"name": note.author.get_username()},
            "comment",
            text=note.text,
        )
        for note in request.comments.select_related("author")
    ]
    return sorted([*moments, *_ending(request)], key=lambda moment: moment.at)


def _decided(decision: Decision, counts: bool) -> Moment:
    at, names = decision.created_at, {"name": decision.decider.get_username()}
    if decision.verdict == Verdict.REJECT:
        return Moment(at, _("%(name)s rejected it") % names, "close", "warning", decision.comment)
    if decision.dropped_at and decision.decider_id in owner_ids(decision.request.requester):
        aside = _("This approval no longer counts: %(name)s now owns the account that asked.") % names
    elif decision.dropped_at:
        aside = _("This approval no longer counts: %(name)s was deactivated, or lost the role.") % names
    else:
        aside = (
            "" if counts else _("This approval no longer counts, because the safeguards changed after it.")
        )
    tone = "good" if counts else "neutral"
    return Moment(at, _("%(name)s approved it") % names, "check", tone, decision.comment, aside)


def _ending(request: Request) -> list[Moment]:
    if request.closed_at is None or request.state == State.REJECTED:  # a rejection is its own ending
        return []
    if request.state == State.APPROVED:
        title = _("It has all its approvals") if request.final_quorum else _("It needed no approval")
        return [Moment(request.closed_at, title, "success", "good")]
    if request.cause:
        return [Moment(request.closed_at, _("The console cancelled it"), "stop", aside=request.cause)]
    if request.state == State.CANCELLED:
        title = _("%(name)s cancelled it") % {"name": request.requester.get_username()}
        return [Moment(request.closed_at, title, "stop")]
    if request.state == State.EXPIRED:
        # It is closed when somebody next looks, which may be much later.
        return [Moment(request.expires_at or request.closed_at, _("It expired"), "clock")]
    return [Moment(request.closed_at, _("It could not be prepared"), "warning", "warning")]


@dataclass(frozen=True)
class Summary:
    """What a list shows of a request. A longer list costs no more queries."""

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
    obstacle: Refusal | None
    rejection: Decision | None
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
    rules, warnings = host().rules(), warnings_of(requests)
    return [
        Summary(
            request=request,
            label=(kind := kind_of(request)).label,
            title=kind.title(request),
            warnings=warnings[request.pk],
            destroys=kind.destroys(request),
            votes=decisions.approvals(request, rules),
            quorum=decisions.quorum(request, rules),
        )
        for request in requests
    ]


def review(actor: Actor, request: Request) -> Review:
    kind, pending = kind_of(request), request.state == State.PENDING
    # Read first: if the rules change while the page is built, the approval is refused as stale.
    digest = decisions.digest(request)
    [summary] = summaries([request])
    is_over = request.state not in (*OPEN_STATES, State.APPROVED)
    obstacle = None
    if pending:
        obstacle = refusal_of(decisions.check_still_holds, request) or refusal_of(kind.check_ready, request)
    return Review(
        summary=summary,
        digest=digest,
        awaited=decisions.awaited(request) if pending else [],
        approvals_missing=max(summary.quorum - len(summary.votes), 0) if pending else 0,
        obstacle=obstacle,
        rejection=next((each for each in request.decisions.all() if each.verdict == Verdict.REJECT), None),
        may_not_decide=refusal_of(decisions.check_may_decide, actor, request),
        may_not_approve=refusal_of(decisions.check_may_approve, actor, request),
        may_cancel=request.state in OPEN_STATES and actor.user.pk == request.requester_id,
        may_comment=not (
            refusal_of(host().check_commenter, actor)
            or refusal_of(kind_of(request).check_comment, request, actor, "")
        ),
        approve_label=kind.approve_label(request) if pending else "",
        copy_url=kind.copy_url(request) if is_over else "",
        timeline=timeline(request, summary.votes),
    )


def waiting_for(actor: Actor) -> list[Request]:
    """Pending requests on which this person's approval would count, those that expire soonest first."""
    pending = Request.objects.filter(state=State.PENDING, expires_at__gt=timezone.now())
    others = pending.exclude(requester=actor.user).exclude(requester__owners=actor.user)
    others = others.order_by("expires_at", "pk")
    if not others.exists() or (since := host().decider_since(actor)) is None:
        return []
    rules = host().rules()
    return [
        request
        for request in others.filter(created_at__gte=since).prefetch_related("decisions")
        if actor.user.pk not in kind_of(request).barred(request)
        and all(vote.decider_id != actor.user.pk for vote in decisions.approvals(request, rules))
    ]


def pending(kind: str, **terms: int) -> list[Summary]:
    """The requests of this kind that can still be approved, and whose terms have these values."""
    found = Request.objects.filter(kind=kind, state=State.PENDING, expires_at__gt=timezone.now())
    requests = found.select_related("requester").prefetch_related("decisions").order_by("pk")
    return summaries([each for each in requests if terms.items() <= each.terms.items()])


class Stake(NamedTuple):
    """The open requests that depend on one person's account."""

    made: list[Summary]
    approved: list[Summary]


def stake_of(user: Any) -> Stake:
    found = Request.objects.filter(state__in=OPEN_STATES).exclude(expires_at__lte=timezone.now())
    rows = summaries(list(found.select_related("requester").prefetch_related("decisions").order_by("pk")))
    return Stake(
        made=[row for row in rows if row.request.requester_id == user.pk],
        approved=[row for row in rows if any(vote.decider_id == user.pk for vote in row.votes)],
    )
