from datetime import timedelta

from retention.dashboard.gathering import gather_due
from retention.worker.chores import chore

chore(every=timedelta(seconds=10))(gather_due)
