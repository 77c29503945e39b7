"""Finding searches that want a worker, and forgetting old ones."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from retention.audit.recording import serialized
from retention.clocks.services import agreed_now
from retention.core.bulk import delete_in_steps
from retention.core.times import not_within
from retention.runs.models import RunState
from retention.searches.models import Match, Obstacle, Search
from retention.searches.services import end_search
from retention.searches.tasks import nudge
from retention.worker.chores import chore

_LOST_AFTER = timedelta(seconds=10)
# However long the queue is under pressure, the text is not kept beyond this.
_LONGEST_SEARCH = timedelta(days=1)


@chore(every=timedelta(seconds=2))
def wake_due_searches() -> None:
    if Search.objects.due().filter(Q(nudged_at=None) | not_within("nudged_at", _LOST_AFTER)).exists():
        with serialized():
            nudge()


@chore(every=timedelta(minutes=10))
def end_overdue_searches() -> None:
    overdue = Search.objects.active().filter(not_within("created_at", _LONGEST_SEARCH))
    if overdue.exists():
        with serialized():
            for search_id in list(overdue.values_list("pk", flat=True)):
                end_search(search_id, RunState.FAILED, Obstacle.TOO_SLOW)


@chore(every=timedelta(hours=1))
def prune_searches() -> None:
    if not Search.objects.expired(timezone.now()).exists():
        return
    for search_id in list(Search.objects.expired(agreed_now()).values_list("pk", flat=True)):
        delete_in_steps(Match.objects.filter(search=search_id))
        Search.objects.filter(pk=search_id).delete()
