import pytest

from retention.worker import pulse
from retention.worker.link import Report
from retention.worker.supervisor import Vitals

HEAD, FIRST, SECOND = (1, 1), (2, 1), (3, 1)


@pytest.fixture
def vitals():
    vitals = Vitals(head=1, workers=2, lease=60, task_limit=1000, started=0)
    vitals.hear(HEAD, Report.TICK, 0)
    vitals.hear(FIRST, Report.HEARTBEAT, 0)
    return vitals


def test_a_watched_process_is_frozen_one_lease_after_its_last_beat(vitals):
    vitals.hear(FIRST, Report.BEAT, 10)
    vitals.hear(SECOND, Report.BUSY, 10)
    assert vitals.frozen_processes(70) == set()
    assert vitals.frozen_processes(71) == {2}
    assert vitals.frozen_processes(1011) == {2, 3}


def test_one_thread_cannot_beat_for_another(vitals):
    vitals.hear((1, 7), Report.BEAT, 0)
    vitals.hear((1, 8), Report.BEAT, 100)
    assert vitals.frozen_processes(100) == {1}


def test_a_cluster_with_every_worker_at_work_owes_no_heartbeat(vitals):
    vitals.hear(FIRST, Report.BUSY, 1)
    vitals.hear(SECOND, Report.BUSY, 1)
    vitals.hear(HEAD, Report.TICK, 500)
    assert not vitals.is_silent(500)

    vitals.hear(SECOND, Report.IDLE, 501)
    vitals.hear(HEAD, Report.TICK, 540)
    assert vitals.is_silent(540)


def test_a_stopped_clock_is_silence_too(vitals):
    vitals.hear(FIRST, Report.HEARTBEAT, 40)
    assert vitals.is_silent(40)


def test_nobody_is_blamed_for_the_time_that_the_supervisor_stood_still(vitals):
    vitals.hear(FIRST, Report.BEAT, 0)
    vitals.excuse(5000)
    assert not vitals.is_silent(5001)
    assert not vitals.frozen_processes(5001)


def test_outside_a_worker_the_pulse_never_asks_for_a_stop():
    with pulse.watched(), pulse.watched():
        pulse.beat()
        assert not pulse.stopping()
