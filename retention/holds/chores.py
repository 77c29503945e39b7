from datetime import datetime, timedelta

from retention.clocks.chores import correction
from retention.core.times import TOLERANCE, bring_back
from retention.holds.counting import count_due_holds
from retention.holds.ending import record_lapses, warn_of_endings
from retention.holds.models import Hold
from retention.worker.chores import chore

# Each hold is counted once a day; looking more often gives a new hold its first count soon.
chore(every=timedelta(seconds=30))(count_due_holds)
chore(every=timedelta(minutes=1))(warn_of_endings)
chore(every=timedelta(minutes=1))(record_lapses)


@correction
def correct_holds(now: datetime) -> None:
    bring_back(Hold.objects.all(), "fell_at", to=now)
    # One that lapsed while both clocks were ahead is in force again, and its true end is still to record.
    if (revived := Hold.objects.filter(lapse_recorded=True, lapses_at__gt=now + TOLERANCE)).exists():
        revived.update(lapse_recorded=False)
