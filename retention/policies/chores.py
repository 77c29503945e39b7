from datetime import timedelta

from approvals.services import expire_due
from retention.policies.hold_counts import count_due_holds
from retention.policies.request_notices import warn_of_expiry
from retention.worker.chores import chore

chore(every=timedelta(minutes=1))(expire_due)
chore(every=timedelta(minutes=5))(warn_of_expiry)
# Each hold is counted once a day; looking more often gives a new hold its first count soon.
chore(every=timedelta(seconds=30))(count_due_holds)
