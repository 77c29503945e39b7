"""Starting the cleanups that are due. However many times were missed, a policy runs once."""

from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from retention.audit.recording import serialized
from retention.clocks.chores import correction
from retention.clocks.services import agreed_now
from retention.core.actors import WORKER
from retention.core.times import TOLERANCE, bring_back
from retention.policies.models import Policy
from retention.policies.schedules import times_after
from retention.policies.services import reschedule
from retention.runs.models import UNFINISHED_STATES, Run, RunState
from retention.runs.services import start_cleanup
from retention.runs.transitions import tell_operators
from retention.worker.chores import chore


def start_due_cleanups() -> None:
    due = Policy.objects.filter(next_run_at__lte=timezone.now())
    if not due.exists():
        return
    with serialized():
        for policy in due:
            reschedule(policy)
            policy.save(update_fields=["next_run_at"])
            earlier = policy.runs.filter(state__in=UNFINISHED_STATES).first()
            if earlier is None and policy.deletes:
                start_cleanup(WORKER, policy.pk)
            elif earlier and earlier.state == RunState.PAUSED:
                body = _("It is paused, so its policy missed a scheduled cleanup. Resume it or cancel it.")
                title = _("%(run)s is overdue") % {"run": earlier}
                tell_operators(earlier, "run.overdue", title, body, once=f"run.overdue:{earlier.pk}")


@chore(every=timedelta(seconds=15))
def correct_schedules() -> None:
    """Bring forward each next run that was planned by a clock which ran ahead."""
    if _planned_too_late(timezone.now()):
        now = agreed_now()
        with serialized():
            for policy in _planned_too_late(now):
                reschedule(policy)
                policy.save(update_fields=["next_run_at"])


def _planned_too_late(now: datetime) -> list[Policy]:
    # With the tolerance, a clock that is set back a little does not repeat the run that it just started.
    soon = now + TOLERANCE
    return [
        policy
        for policy in Policy.objects.filter(next_run_at__gt=soon).exclude(schedule="")
        if policy.next_run_at
        and policy.next_run_at > next(times_after(policy.schedule, policy.time_zone, soon), soon)
    ]


@correction
def correct_ended_runs(now: datetime) -> None:
    """One dated ahead would pass for its policy's latest, and hide every later failure."""
    ahead = Run.objects.filter(finished_at__gt=now + TOLERANCE)
    bring_back(ahead, "created_at", "started_at", "finished_at", to=now)
