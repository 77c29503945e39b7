from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone
from django_q.models import Task

from retention.clocks.chores import prune_worker_records
from retention.worker.chores import Chore
from retention.worker.models import ChoreTurn
from retention.worker.scheduler import take_turn
from tests.support.factories import FailedTaskFactory

HOUR = timedelta(hours=1)


@pytest.fixture
def calls():
    return []


@pytest.fixture
def hourly(calls):
    return Chore(lambda: calls.append(1), HOUR)


@pytest.mark.parametrize(
    ("later", "runs"), [(HOUR / 2, 1), (HOUR * 1.1, 2), (HOUR * 50, 2), (-HOUR * 24, 2)], ids=str
)
def test_a_chore_runs_once_a_period_whatever_the_clock_does(db, time_machine, hourly, calls, later, runs):
    take_turn("hourly", hourly)
    time_machine.move_to(timezone.now() + later)
    take_turn("hourly", hourly)
    take_turn("hourly", hourly)
    assert len(calls) == runs


@pytest.mark.races
def test_machines_that_look_at_once_run_it_once(transactional_db, hourly, calls):
    together = Barrier(4)

    def machine(_):
        together.wait()
        take_turn("hourly", hourly)
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(machine, range(4)))
    assert calls == [1]


def test_a_failed_chore_is_flagged_and_tried_again_early(transactional_db, time_machine, hourly, calls):
    due_at = take_turn("hourly", Chore(lambda: 1 / 0, HOUR))
    assert ChoreTurn.objects.get().failing
    assert due_at <= timezone.now() + timedelta(minutes=5)

    time_machine.move_to(due_at)
    take_turn("hourly", hourly)
    assert calls == [1]
    assert not ChoreTurn.objects.get().failing


@pytest.mark.parametrize(("apart", "kept"), [(timedelta(minutes=1), 200), (timedelta(days=2), 4)])
def test_failed_tasks_are_bounded_by_number_and_age(db, apart, kept):
    times = [timezone.now() - apart * number for number in range(230)]
    for at in times:
        FailedTaskFactory(stopped=at)
    prune_worker_records()
    assert sorted(Task.objects.values_list("stopped", flat=True), reverse=True) == times[:kept]
