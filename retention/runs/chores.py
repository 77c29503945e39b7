from datetime import timedelta

from retention.policies import additions
from retention.runs import pruning, scheduling, sweeping
from retention.runs.models import Run
from retention.runs.wrapping_up import wrap_up
from retention.worker.chores import chore

chore(every=timedelta(seconds=2))(sweeping.wake_due_runs)
chore(every=timedelta(seconds=5))(sweeping.settle_open_intents)
chore(every=timedelta(seconds=10))(scheduling.start_due_cleanups)
chore(every=timedelta(minutes=1))(sweeping.fail_purges_paused_too_long)
chore(every=timedelta(minutes=1))(sweeping.report_stuck_runs)
chore(every=timedelta(minutes=2))(additions.observe_all)
chore(every=timedelta(hours=1))(pruning.prune)


@chore(every=timedelta(seconds=10))
def wrap_up_ended_runs() -> None:
    for run_id in Run.objects.filter(needs_wrapping_up=True).values_list("pk", flat=True):
        wrap_up(run_id)
