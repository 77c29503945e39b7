from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from retention.dashboard import gathering
from retention.dashboard.gathering import gather, gather_due
from retention.dashboard.models import DayFigure, PolicyFigure, TableFigure
from retention.holds.services import place_hold
from retention.store.tables import Table
from tests.support.queue import Queue
from tests.support.work import clean, policy

pytestmark = pytest.mark.django_db


def days(number):
    return timedelta(days=number)


def archive():
    return TableFigure.objects.get(table="archive")


def test_a_table_is_counted_by_age_and_queue(any_queue, operator):
    any_queue.add("archive", 5, queue="mail", age=days(100))
    any_queue.add("archive", 3, queue="billing", age=days(100))
    any_queue.add("archive", 4, queue="mail", age=days(10))
    default = policy(operator, keep="30d")
    policy(operator, queue="billing", keep="forever")

    gather(Table.ARCHIVE)

    figure = archive()
    assert (figure.rows, figure.queues, figure.problem) == (12, [["mail", 9], ["billing", 3]], "")
    assert figure.older_than == {"7": 12, "14": 8, "30": 8, "90": 8, "180": 0, "365": 0}
    assert (figure.ages["counts"][0], figure.ages["expired"][0]) == (8, 5)
    assert (sum(figure.ages["counts"]), sum(figure.ages["expired"])) == (12, 5)
    assert list(PolicyFigure.objects.values_list("policy", "overdue_rows")) == [(default.pk, 5)]


def test_held_rows_are_not_overdue(queue, operator):
    queue.add("archive", 2, queue="billing")
    kept, *_ = queue.add("archive", 4, queue="mail")
    policy(operator)
    place_hold(operator, table="archive", filter={"queues": ["billing"]}, reason="Audit")
    place_hold(operator, table="archive", filter={"ids": [kept]}, reason="Dispute")

    gather(Table.ARCHIVE)

    assert PolicyFigure.objects.get().overdue_rows == 3


def test_rows_that_expired_since_the_last_scheduled_time_are_not_overdue(queue, operator):
    six_hours_ago = datetime.now(UTC) - timedelta(hours=6)
    queue.add("archive", 2, age=days(30) + timedelta(hours=9))
    queue.add("archive", 5, age=days(30) + timedelta(hours=3))
    policy(operator, schedule=f"{six_hours_ago.minute} {six_hours_ago.hour} * * *")

    gather(Table.ARCHIVE)

    figure = PolicyFigure.objects.get()
    assert (figure.expired_rows, figure.overdue_rows) == (7, 2)


def test_a_day_keeps_its_growth_after_its_rows_are_deleted(queue, operator):
    queue.add("archive", 6, age=days(20))
    gather(Table.ARCHIVE)
    clean(operator, policy(operator, keep="10d"))
    queue.add("archive", 2, age=timedelta(0))
    gather(Table.ARCHIVE)
    gather(Table.ARCHIVE)

    figures = list(DayFigure.objects.order_by("day"))
    assert len(figures) == 30
    assert [day.added for day in figures if day.added] == [6, 2]
    assert [day.deleted for day in figures if day.deleted] == [6]


def test_a_count_that_another_worker_overtook_is_dropped(queue, monkeypatch):
    gather(Table.ARCHIVE)
    queue.add("archive", 3, age=timedelta(0))
    take_census = gathering.take_census

    def overtaken(*args, **kwargs):
        monkeypatch.undo()
        gather(Table.ARCHIVE)
        return take_census(*args, **kwargs)

    monkeypatch.setattr(gathering, "take_census", overtaken)
    gather(Table.ARCHIVE)

    assert sum(DayFigure.objects.values_list("added", flat=True)) == 3


def test_figures_are_gathered_again_when_they_are_old_or_the_rules_change(queue, operator):
    gather_due()
    gather_due()  # the first count pinned the store, which is a change
    TableFigure.objects.update(seconds=0, basis=gathering._basis(Table.ARCHIVE))
    queue.add("archive", 1)
    gather_due()
    assert archive().rows == 0

    policy(operator)
    gather_due()
    assert archive().rows == 1

    queue.add("archive", 1)
    with time_machine.travel(timedelta(minutes=16)):
        gather_due()
    assert archive().rows == 2


def test_a_slow_count_earns_the_store_a_long_rest(queue, operator):
    gather_due()
    TableFigure.objects.update(seconds=120)
    queue.add("archive", 1)
    policy(operator)

    with time_machine.travel(timedelta(minutes=16)):
        gather_due()

    assert archive().rows == 0


@pytest.mark.parametrize("other_store", [False, True])
def test_a_store_that_cannot_be_counted_leaves_the_earlier_figures(queue, settings, tmp_path, other_store):
    queue.add("archive", 3)
    gather(Table.ARCHIVE)
    settings.RETENTION_STORE_URL = f"sqlite:///{tmp_path / 'other.sqlite3'}"
    if other_store:
        Queue(settings.RETENTION_STORE_URL).create()

    gather(Table.ARCHIVE)

    assert archive().rows == 3
    assert archive().problem
    assert ("pinned to" in archive().problem) == other_store
