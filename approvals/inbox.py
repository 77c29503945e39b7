"""Which requests wait for a person, in a fixed number of queries."""

from django.utils import timezone

from approvals import standing
from approvals.host import Actor, host
from approvals.kinds import kind_of
from approvals.models import Request, State


def waiting_for(actor: Actor) -> list[Request]:
    """Pending requests on which this person's approval would count, those that expire soonest first."""
    pending = Request.objects.filter(state=State.PENDING, expires_at__gt=timezone.now())
    others = pending.exclude(requester=actor.user).order_by("expires_at", "pk")
    if not others.exists() or (since := host().decider_since(actor)) is None:
        return []
    rules = host().rules()
    return [
        request
        for request in others.filter(created_at__gte=since).prefetch_related("decisions")
        if actor.user.pk not in kind_of(request).barred(request)
        and all(vote.decider_id != actor.user.pk for vote in standing.approvals(request, rules))
    ]
