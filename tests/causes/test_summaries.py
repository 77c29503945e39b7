"""What the overview says of each cause."""

from datetime import timedelta

import pytest
from django.utils import timezone

from retention.causes import indexing
from retention.causes.summaries import overview
from retention.store.filters import Filter
from retention.store.rows import to_stamp
from tests.support.causes import cause_id, index, trace

pytestmark = pytest.mark.django_db

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def fail(queue, per_day, **columns):
    """The last figure is today's."""
    for days_ago, count in enumerate(reversed(per_day)):
        if count:
            queue.add("dlq", count, age=DAY * days_ago + HOUR * 23, step=HOUR * 22 / count, **columns)


@pytest.mark.parametrize(
    ("per_day", "trend"),
    [
        ([30], "new"),
        ([2, 300], "new"),
        ([20, 20, 20, 20, 20, 20, 20, 20], "steady"),
        ([20, 20, 20], "steady"),
        ([1, 0, 2, 0, 1, 0, 1, 4], "steady"),
        ([20, 20, 20, 20, 20, 20, 20, 60], "growing"),
        ([5, 10, 15, 20, 25, 30, 35, 45], "growing"),
        ([40, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9], "growing"),
        ([50, 50, 0, 0, 0], "stopped"),
        ([1, *[0] * 6, 1, *[0] * 6, 1, 0, 0, 0, 0], "steady"),
        ([1, *[0] * 6, 1, *[0] * 12], "stopped"),
    ],
)
def test_the_trend(queue, per_day, trend):
    fail(queue, per_day)
    index()
    assert [cause.trend for cause in overview().causes] == [trend]


def test_a_cause_is_not_new_because_its_older_rows_were_purged(queue):
    [old] = queue.add("dlq", age=DAY * 30)
    index()
    queue.remove("dlq", old)
    index()
    queue.add("dlq", age=HOUR)
    index()
    assert [cause.trend for cause in overview().causes] == ["steady"]


def test_a_short_retention_does_not_make_a_steady_cause_grow(queue):
    old = queue.add("dlq", age=DAY * 30)
    fail(queue, [20, 20, 20])
    index()
    queue.remove("dlq", *old)
    index()
    assert [cause.trend for cause in overview().causes] == ["steady"]


def test_a_cause_has_not_stopped_while_its_newer_rows_are_unread(queue, monkeypatch):
    monkeypatch.setattr(indexing, "BLOCK_ROWS", 20)
    fail(queue, [20] * 8)
    indexing.index_causes(iter([True, False]).__next__)
    assert [(cause.row_count, cause.trend) for cause in overview().causes] == [(20, "steady")]


def test_a_cause_does_not_stop_because_the_store_is_down(queue, settings, monkeypatch):
    fail(queue, [20, 20, 20, 60])
    index()
    settings.RETENTION_STORE_URL, later = "", timezone.now() + DAY * 5
    monkeypatch.setattr(timezone, "now", lambda: later)
    index()
    assert (overview().at, [cause.trend for cause in overview().causes]) == (later, ["growing"])


def test_the_largest_queue_comes_first_however_the_database_orders_keys(queue):
    queue.add("dlq", 1, queue="a")
    queue.add("dlq", 2, queue="longer")
    index()
    assert list(overview().causes[0].queues) == ["longer", "a"]


def test_a_summary_counts_the_filters_rows_and_keeps_the_trend_of_them_all(queue):
    now, error = timezone.now(), trace("System.TimeoutException", "Acme.Mail.Smtp.Send")
    queue.add("dlq", 3, at=now - DAY * 20, queue="Mail", error_details=error)
    queue.add("dlq", 9, at=now - HOUR * 7, queue="mail ", type="Other", error_details=error)
    queue.add("dlq", 2, queue="billing", reason=1, error_details="Cancelled by Ann Smith")
    index()

    timeouts, cancelled = overview().causes
    [old] = overview(Filter(queues=("mail",), before=now - DAY)).causes

    assert (timeouts.id, timeouts.exception) == (cause_id(error), "System.TimeoutException")
    assert (timeouts.frame, timeouts.row_count) == ("Acme.Mail.Smtp.Send", 12)
    assert (timeouts.first_seen, timeouts.last_seen) == (to_stamp(now - DAY * 20), to_stamp(now - HOUR * 7))
    assert (timeouts.queues, list(timeouts.types)) == ({"Mail": 12}, ["Other", "SendMail"])
    assert timeouts.bars == [0] * 26 + [9, 0]
    assert (cancelled.exception, cancelled.frame) == ("Cancelled", "")
    assert (old.row_count, old.last_seen, old.trend) == (3, timeouts.first_seen, "growing")
    assert overview(Filter(causes=(cancelled.id,))).causes == [cancelled]
