from datetime import datetime, timedelta

from retention.clocks.chores import correction
from retention.core.times import bring_back
from retention.policies import additions
from retention.runs import pruning, scheduling, sweeping
from retention.runs.models import RESUMABLE_STATES, UNFINISHED_STATES, Run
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


@correction
def correct_unfinished_runs(now: datetime) -> None:
    """Or an approval would last as long as the clock was ahead."""
    unfinished = Run.objects.filter(state__in=(*UNFINISHED_STATES, *RESUMABLE_STATES))
    bring_back(unfinished, "attended_at", "waiting_since", "created_at", "started_at", to=now)
