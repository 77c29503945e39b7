from datetime import timedelta

from retention.purges.preparing import wake_stalled_preparations
from retention.worker.chores import chore

chore(every=timedelta(seconds=10))(wake_stalled_preparations)
