from datetime import timedelta

from retention.purges.export_life import remove_expired_exports
from retention.purges.export_strays import clear_strays
from retention.purges.preparing import wake_stalled_preparations
from retention.worker.chores import chore

chore(every=timedelta(seconds=10))(wake_stalled_preparations)
chore(every=timedelta(hours=1))(remove_expired_exports)
chore(every=timedelta(hours=6))(clear_strays)
