from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.utils import timezone

from retention.notifications.models import Message
from retention.runs import services as runs
from retention.runs.chores import report_stuck_runs
from retention.runs.engine import loop
from retention.runs.engine.pacer import Pacer
from retention.runs.models import Pacing, Run
from retention.runs.pacing import change_pacing, next_opening
from retention.runs.services import start_cleanup
from retention.store.connection import open_store
from retention.store.tables import Table
from tests.support.work import approved_purge, finish, one_slice, policy

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture
def run(queue, operator):
    queue.add("archive", 25)
    return start_cleanup(operator, policy(operator).pk)


def test_batches_shrink_when_slow_and_grow_back_to_the_limit_only(monkeypatch):
    monkeypatch.undo()  # the usual limit on a batch's time
    pacer, sizes = Pacer(store=None, size=None), []
    for seconds in [2, 2, 0.4, *[0.01] * 10]:
        pacer.after_batch(Pacing(), rows=1, writing=seconds, in_all=seconds)
        sizes.append(pacer.size)
    assert sizes[:4] == [5, 2, 2, 3]
    assert sizes[-1] == max(sizes) == 10


def test_the_rest_follows_the_duty_cycle_and_the_rate_cap(settings):
    settings.RETENTION_DUTY_CYCLE = 0.5
    batch = {"rows": 10, "writing": 0.1, "in_all": 0.2}
    assert Pacer(None, None).after_batch(Pacing(), **batch) == pytest.approx(0.1)
    assert Pacer(None, None).after_batch(Pacing(duty_cycle=0.2), **batch) == pytest.approx(0.4)
    assert Pacer(None, None).after_batch(Pacing(rows_per_second=10), **batch) == pytest.approx(0.8)


def test_a_change_of_pacing_reaches_a_run_that_is_going(run, operator, steps, monkeypatch):
    rests = []
    monkeypatch.setattr(loop, "sleep", rests.append)
    steps.before_intent(lambda: change_pacing(operator, values={"batch_size": 5, "duty_cycle": 0.5}))
    assert finish(run).deleted == 25
    assert (steps.sizes, len(rests)) == ([10, 5, 5, 5], 4)


@pytest.mark.parametrize(
    "values",
    [
        {"batch_size": 11},
        {"batch_size": 0},
        {"duty_cycle": 1.5},
        {"duty_cycle": float("nan")},
        {"rows_per_second": True},
        {"time_zone": "Mars/Olympus"},
        {"windows": [{"days": [], "start": "01:00", "end": "02:00"}]},
        {"windows": [{"days": [0], "start": "25:00", "end": "02:00"}]},
        {"windows": [{"days": [0], "start": "01:00"}]},
        {"windows": [{"days": ["0"], "start": "01:00", "end": "02:00"}]},
        {"speed": 1},
    ],
)
def test_bad_pacing_names_its_field(operator, values):
    with pytest.raises(ValidationError) as refusal:
        change_pacing(operator, values=values)
    assert list(refusal.value.message_dict) == list(values)


@pytest.mark.parametrize(
    ("now", "opens"),
    [
        ("2026-10-23 19:59", "2026-10-23 20:00"),
        ("2026-10-23 20:00", None),
        ("2026-10-24 03:59", None),
        ("2026-10-24 04:00", "2026-10-30 21:00"),  # the clocks go back in between
    ],
)
def test_an_overnight_window_keeps_to_local_time(now, opens):
    def utc(text):
        return text and datetime.fromisoformat(text).replace(tzinfo=UTC)

    friday_night = [{"days": [4], "start": "22:00", "end": "06:00"}]
    assert next_opening(friday_night, "Europe/Berlin", utc(now)) == utc(opens)


def test_a_run_waits_for_the_window_unless_let_off(queue, run, operator):
    other_day = (timezone.now().weekday() + 3) % 7
    change_pacing(operator, values={"windows": [{"days": [other_day], "start": "01:00", "end": "02:00"}]})
    waiting = one_slice(run)
    assert (waiting.state, waiting.cause, queue.count("archive")) == ("waiting", "window", 25)
    assert finish(runs.set_ignore_window(operator, run.pk, ignore=True)).deleted == 25


def test_a_run_waits_while_the_queue_is_late(queue, run, operator):
    (late,) = queue.add("hot", age=timedelta(minutes=10))
    change_pacing(operator, values={"max_queue_lag_seconds": 60})
    assert (one_slice(run).cause, queue.count("archive")) == ("queue_late", 25)
    queue.remove("hot", late)
    assert finish(run).deleted == 25


def test_a_cleanup_gives_way_to_a_purge(queue, operator, approver, steps):
    queue.add("dlq", 30, queue="old")
    queue.add("dlq", 5, queue="urgent")
    cleanup = start_cleanup(operator, policy(operator, approver, table="dlq", queue="old").pk)
    steps.after_write(lambda: approved_purge(operator, approver, {"queues": ["urgent"]}))

    gave_way = one_slice(cleanup)

    assert (gave_way.cause, gave_way.deleted) == ("purge_first", 20)  # the next intent reads the news
    assert finish(Run.objects.get(kind="purge")).deleted == 5
    assert Run.objects.get(pk=cleanup.pk).wake_at <= timezone.now()


def test_a_lock_held_from_elsewhere_is_reported_with_its_session(postgres_queue, operator, settings):
    settings.RETENTION_MAIL_ENABLED = True
    postgres_queue.add("archive")
    run = start_cleanup(operator, policy(operator).pk)
    with open_store() as other, other.lock(Table.ARCHIVE, lease_seconds=60):
        waiting = one_slice(run)
    with time_machine.travel(timezone.now() + timedelta(minutes=4)):
        report_stuck_runs()

    assert (waiting.cause, postgres_queue.count("archive")) == ("table_busy", 1)
    assert waiting.cause_detail
    assert waiting.cause_detail in Message.objects.get(event="run.lock_held").body


def test_a_foreground_cleanup_does_not_wait_for_ever_for_a_purge_that_no_worker_takes_up(
    queue, operator, approver, settings
):
    queue.add("dlq", 5)
    purge = approved_purge(operator, approver)
    cleanup = start_cleanup(operator, policy(operator, approver, table="dlq").pk, in_foreground=True)
    assert one_slice(cleanup).cause == "purge_first"

    unheeded_since = timezone.now() - timedelta(seconds=settings.RETENTION_LEASE_SECONDS + 1)
    Run.objects.filter(pk=purge.pk).update(wake_at=unheeded_since)

    assert one_slice(cleanup).state == "succeeded"
