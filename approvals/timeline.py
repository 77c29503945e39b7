"""A request's history, oldest first."""

from datetime import datetime
from typing import NamedTuple

from django.utils.translation import gettext as _

from approvals.models import Decision, Request, State, Verdict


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
    aside = "" if counts else _("This approval no longer counts, because the safeguards changed after it.")
    tone = "good" if counts else "neutral"
    return Moment(at, _("%(name)s approved it") % names, "check", tone, decision.comment, aside)


def _ending(request: Request) -> list[Moment]:
    if request.closed_at is None or request.state == State.REJECTED:  # a rejection is its own ending
        return []
    if request.state == State.APPROVED:
        title = _("It has all its approvals") if request.final_quorum else _("It needed no approval")
        return [Moment(request.closed_at, title, "success", "good")]
    if request.state == State.CANCELLED:
        title = _("%(name)s cancelled it") % {"name": request.requester.get_username()}
        return [Moment(request.closed_at, title, "stop")]
    if request.state == State.EXPIRED:
        # It is closed when somebody next looks, which may be much later.
        return [Moment(request.expires_at or request.closed_at, _("It expired"), "clock")]
    return [Moment(request.closed_at, _("It could not be prepared"), "warning", "warning")]
