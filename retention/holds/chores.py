from datetime import datetime, timedelta

from retention.clocks.chores import correction
from retention.core.times import bring_back
from retention.holds.counting import count_due_holds
from retention.holds.models import Hold
from retention.worker.chores import chore

# Each hold is counted once a day; looking more often gives a new hold its first count soon.
chore(every=timedelta(seconds=30))(count_due_holds)


@correction
def correct_holds(now: datetime) -> None:
    bring_back(Hold.objects.all(), "fell_at", to=now)
