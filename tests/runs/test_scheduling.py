from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.utils import timezone
from django_q.models import OrmQ

from retention.policies.services import change_policy
from retention.runs.chores import wake_due_runs
from retention.runs.models import Run
from retention.runs.scheduling import start_due_cleanups
from retention.runs.services import start_cleanup
from tests.support.work import policy


def runs_started(operator, schedule, start, hours, *, every=timedelta(minutes=20)):
    """UTC times at which a scheduler that looks this often starts a run."""
    start = datetime.fromisoformat(start).replace(tzinfo=UTC)
    with time_machine.travel(start, tick=False) as clock:
        policy(operator, schedule=schedule, time_zone="Europe/Berlin")
        while timezone.now() < start + timedelta(hours=hours):
            clock.shift(every)
            start_due_cleanups()
            Run.objects.update(state="succeeded")
    return [f"{run.created_at:%d %H:%M}" for run in Run.objects.order_by("pk")]


def test_the_autumn_clock_change_does_not_double_a_run(operator):
    assert runs_started(operator, "30 2 * * *", "2026-10-24 22:10", 30) == ["25 00:30", "26 01:30"]


def test_the_spring_clock_change_does_not_skip_a_run(operator):
    assert runs_started(operator, "30 2 * * *", "2026-03-28 22:10", 30) == ["29 01:10", "30 00:30"]


def test_missed_times_run_once(operator):
    assert runs_started(operator, "0 * * * *", "2026-06-01 00:30", 72, every=timedelta(days=3)) == [
        "04 00:30"
    ]


@pytest.mark.parametrize("terms", [{"enabled": False}, {"keep": "forever"}, {"schedule": None}])
def test_a_policy_that_should_not_run_is_never_due(operator, terms):
    change_policy(operator, policy(operator, schedule="* * * * *").pk, terms=terms)
    with time_machine.travel(timezone.now() + timedelta(days=1)):
        start_due_cleanups()
    assert not Run.objects.exists()


def test_the_sweeper_finds_a_run_whose_task_was_lost_or_whose_worker_died(operator):
    start_cleanup(operator, policy(operator).pk)
    OrmQ.objects.all().delete()
    Run.objects.update(lease="dead", lease_until=timezone.now() + timedelta(seconds=60))
    wake_due_runs()
    assert OrmQ.objects.count() == 0
    with time_machine.travel(timezone.now() + timedelta(seconds=61)):
        wake_due_runs()
    assert OrmQ.objects.count() == 1
