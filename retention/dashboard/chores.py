from datetime import timedelta

from retention.dashboard.alert_notices import send_new_alerts
from retention.dashboard.gathering import gather_due
from retention.worker.chores import chore

chore(every=timedelta(seconds=10))(gather_due)
chore(every=timedelta(seconds=10))(send_new_alerts)
