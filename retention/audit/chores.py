from datetime import timedelta

from retention.audit.checkpoints import write_checkpoint
from retention.audit.recording import sum_up_refusals
from retention.audit.verifications import keep_verified
from retention.worker.chores import chore


@chore(every=timedelta(hours=1))
def sign_history() -> None:
    write_checkpoint()


@chore(every=timedelta(minutes=5))
def verify_history() -> None:
    keep_verified()


@chore(every=timedelta(minutes=1))
def sum_up_refused_calls() -> None:
    sum_up_refusals()
