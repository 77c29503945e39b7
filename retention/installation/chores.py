from datetime import timedelta

from retention.audit.checkpoint_files import length_of
from retention.audit.checkpoints import write_checkpoint
from retention.audit.models import Entry, Outcome
from retention.installation.receivers import PROTECTIVE_ACTIONS
from retention.installation.services import DeletionStopped, check_may_delete, this_console
from retention.worker.chores import chore


@chore(every=timedelta(seconds=20))
def watch_console() -> None:
    """Keeps the alerts true while no run looks, and signs what a web request had no time to."""
    try:
        check_may_delete(exporting=True)
    except DeletionStopped:
        return
    signed = this_console().checkpoint
    unsigned = Entry.objects.filter(id__gt=length_of(signed) if signed else 0)
    if unsigned.filter(action__in=PROTECTIVE_ACTIONS, outcome=Outcome.OK).exists():
        write_checkpoint()
