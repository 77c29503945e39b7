from datetime import timedelta

from retention.audit.recording import sum_up_refusals
from retention.worker.chores import chore


@chore(every=timedelta(minutes=1))
def sum_up_refused_calls() -> None:
    sum_up_refusals()
