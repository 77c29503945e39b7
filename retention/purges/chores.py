from datetime import datetime, timedelta

from approvals.models import State
from retention.clocks.chores import correction
from retention.core.times import bring_back
from retention.purges.freezing import wake_stalled_preparations
from retention.purges.models import Preparation
from retention.purges.overlaps import survey_pending_purges
from retention.worker.chores import chore

chore(every=timedelta(seconds=10))(wake_stalled_preparations)
chore(every=timedelta(seconds=10))(survey_pending_purges)


@correction
def correct_preparations(now: datetime) -> None:
    bring_back(
        Preparation.objects.filter(rowset__request__state=State.PREPARING), "advanced_at", "nudged_at", to=now
    )
