"""Telling people about requests. A message links to the request, but leaves out the reason."""

from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import decisions
from approvals.kinds import kind_of, warnings_of
from approvals.models import Decision, Request, State
from retention.notifications.outbox import in_installation_language, notify

_MOST_WARNING = timedelta(hours=12)


@in_installation_language()
def awaits_you(request: Request) -> None:
    notify(
        event="request.pending",
        title=_("Approval needed: %(title)s") % {"title": kind_of(request).title(request)},
        body=_summary(request),
        path=request.get_absolute_url(),
        people=decisions.awaited(request),
    )


@in_installation_language()
def was_decided(request: Request) -> None:
    notify(
        event="request.decided",
        title=f"{State(request.state).label}: {kind_of(request).title(request)}",
        body="\n".join(filter(None, [request.cause, _summary(request)])),
        path=request.get_absolute_url(),
        people=[request.requester],
    )


@in_installation_language()
def lost_a_vote(vote: Decision) -> None:
    request = vote.request
    lost = _("The approval by %(name)s no longer counts.") % {"name": vote.decider.username}
    notify(
        event="request.pending",
        title=_("Approval needed: %(title)s") % {"title": kind_of(request).title(request)},
        body=f"{lost}\n{_summary(request)}",
        path=request.get_absolute_url(),
        people=[request.requester, *decisions.awaited(request)],
    )


def warn_of_expiry() -> None:
    """In the last quarter of a request's time, and at most twelve hours ahead."""
    now = timezone.now()
    soon = Request.objects.filter(state=State.PENDING, expires_at__range=(now, now + _MOST_WARNING))
    for request in soon:
        assert request.expires_at and request.submitted_at
        if request.expires_at - now <= (request.expires_at - request.submitted_at) / 4:
            notify(
                event="request.expiring",
                title=_("About to expire: %(title)s") % {"title": kind_of(request).title(request)},
                body=_summary(request),
                path=request.get_absolute_url(),
                people=[request.requester, *decisions.awaited(request)],
                once=f"request.expiring:{request.pk}",
            )


def _summary(request: Request) -> str:
    made = _("Request %(id)s, made by %(name)s.") % {"id": request.pk, "name": request.requester.username}
    return "\n".join(
        [made, *kind_of(request).remarks(request), *map(str, warnings_of([request])[request.pk])]
    )
