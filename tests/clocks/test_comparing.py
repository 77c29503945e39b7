from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from retention.alerts.models import Alert
from retention.clocks.chores import watch_clocks
from retention.clocks.services import ClockDoubt, agreed_now, compare, earliest_now, latest_now, stamp_now
from retention.dashboard.chores import send_new_alerts
from retention.notifications.models import Message
from retention.store.connection import open_store
from retention.worker.chores import Chore
from retention.worker.models import ChoreTurn
from retention.worker.scheduler import take_turn
from tests.support.people import browser_of

pytestmark = pytest.mark.django_db

YEAR, MINUTE = timedelta(days=366), timedelta(minutes=1)
JUMPS = pytest.mark.parametrize(
    ("whose", "by"),
    [(whose, by) for whose in ("host", "store") for by in (YEAR, -YEAR, 11 * MINUTE)],
    ids=str,
)


def alerts():
    return list(Alert.objects.values_list("kind", flat=True))


def test_each_kind_of_store_agrees_until_the_host_jumps(any_queue, time_machine):
    with open_store() as store:
        assert compare(store)
        time_machine.move_to(timezone.now() + YEAR)
        assert not compare(store)


@JUMPS
def test_an_alert_stands_while_they_disagree_and_is_sent_once(clocks, operator, whose, by):
    clocks.jump(whose, by)
    for _ in range(2):
        with pytest.raises(ClockDoubt):
            agreed_now()
        send_new_alerts()
        clocks.advance(minutes=1)

    page = browser_of(operator).get(reverse("dashboard:overview")).text
    assert "Correct the clock that is wrong" in page
    assert Message.objects.filter(event="alert.clocks_disagree").count() == 1

    clocks.jump(whose, -by)
    assert abs(agreed_now() - timezone.now()) < MINUTE
    assert alerts() == []


@pytest.mark.parametrize("drift", [9 * MINUTE, -9 * MINUTE], ids=str)
def test_drift_is_tolerated_and_the_earlier_clock_counts(clocks, drift):
    clocks.jump("store", drift)
    assert abs(agreed_now() - min(timezone.now(), timezone.now() + drift)) < MINUTE
    assert abs(stamp_now() - timezone.now()) < MINUTE
    assert alerts() == []


@JUMPS
@pytest.mark.parametrize("compared", [False, True])
def test_the_true_time_lies_between_the_earliest_and_the_latest(clocks, time_machine, whose, by, compared):
    time_machine.move_to(true_time := timezone.now(), tick=False)
    clocks.compare()
    clocks.jump(whose, by)
    if compared:
        clocks.compare()
    assert earliest_now() <= true_time <= stamp_now() <= latest_now()


@JUMPS
def test_that_holds_for_a_clock_that_is_wrong_from_the_first(clocks, time_machine, whose, by):
    time_machine.move_to(true_time := timezone.now(), tick=False)
    clocks.jump(whose, by)
    clocks.compare()
    assert earliest_now() <= true_time <= latest_now()


def test_a_machine_with_the_right_time_leaves_anothers_alert_until_that_one_is_gone(clocks, monkeypatch):
    clocks.jump("host", YEAR)
    clocks.compare()
    clocks.jump("host", -YEAR)
    monkeypatch.setattr("socket.gethostname", lambda: "another-machine")

    with pytest.raises(ClockDoubt):
        agreed_now()
    assert alerts() == ["clocks_disagree"]
    clocks.advance(minutes=3)
    assert alerts() == []


def test_only_a_long_outage_raises_an_alert(clocks, settings, take_store_down, time_machine):
    address = settings.RETENTION_STORE_URL

    def alerts_after_an_outage_of(minutes):
        take_store_down()
        for wait in (0, minutes):
            time_machine.move_to(timezone.now() + wait * MINUTE)
            with pytest.raises(ClockDoubt, match="cannot be read"):
                agreed_now()
        found, settings.RETENTION_STORE_URL = alerts(), address
        clocks.advance(hours=1)
        assert alerts() == []
        return found

    assert [alerts_after_an_outage_of(minutes) for minutes in (14, 14, 16)] == [[], [], ["clock_unreadable"]]


def test_with_no_store_yet_the_hosts_clock_counts_and_there_is_no_alert(time_machine):
    watch_clocks()
    time_machine.move_to(later := timezone.now() + YEAR, tick=False)
    watch_clocks()
    assert (agreed_now(), earliest_now(), latest_now(), alerts()) == (later, later, later, [])


def test_unsetting_the_store_does_not_leave_the_hosts_clock_in_charge(clocks, settings):
    clocks.compare()
    settings.RETENTION_STORE_URL = ""
    with pytest.raises(ClockDoubt):
        agreed_now()


def test_a_chore_that_waits_for_the_clocks_has_not_failed_and_soon_tries_again(clocks):
    clocks.jump("store", YEAR)
    due_at = take_turn("hourly", Chore(agreed_now, timedelta(hours=1)))
    assert due_at == ChoreTurn.objects.get(failing=False).due_at < timezone.now() + MINUTE
