"""The erasures that need a person, for the overview and the metrics."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from retention.audit.actions import RESUME_ERASURE
from retention.audit.models import Entry, Outcome
from retention.erasures.models import WORKING_STAGES, Erasure, Stage
from retention.erasures.reminders import closed_with_work_left, with_unheld_rows

# A daily maintenance window can hold one up for nearly this long.
_LONG = timedelta(days=1)


def erasures_needing_attention() -> dict[str, QuerySet[Erasure]]:
    """By why they do."""
    erasures, since = Erasure.objects.select_related("request").order_by("-pk"), timezone.now() - _LONG
    old = erasures.filter(stage__in=WORKING_STAGES, request__created_at__lt=since)
    resumed = Entry.objects.filter(action=RESUME_ERASURE.code, outcome=Outcome.OK, at__gte=since)
    lately = {int(subject.partition(":")[2]) for subject in resumed.values_list("subject", flat=True)}
    return {
        "incomplete": erasures.filter(stage=Stage.ENDED, closed_at=None) | closed_with_work_left(),
        "overdue": old.exclude(request__closed_at__gte=since).exclude(pk__in=lately),
        "unheld": erasures & with_unheld_rows(),
    }
