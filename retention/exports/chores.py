from datetime import timedelta

from retention.exports import clearing, verification
from retention.worker.chores import chore


@chore(every=timedelta(minutes=2))
def verify_exports() -> None:
    verification.verify_due_exports()


@chore(every=timedelta(minutes=2))
def clear_export_files() -> None:
    clearing.clear_files()
