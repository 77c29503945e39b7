"""The sample store tells the story that the demo shows, on whichever day it is made."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from retention.causes.summaries import overview
from retention.store.filters import Filter
from retention.store.sample import SampleSize, create_sample
from tests.support.causes import index

pytestmark = [pytest.mark.django_db, pytest.mark.large]


@pytest.mark.parametrize("now", [datetime(2026, 3, day, 17, tzinfo=UTC) for day in (1, 2, 6)], ids=str)
def test_one_cause_is_new_one_grows_and_two_have_stopped(sqlite_queue, now):
    sqlite_queue.drop_tables()
    with time_machine.travel(now):
        create_sample(SampleSize(archive=0, metrics=0, hot=0))
        index()
        causes = overview().causes
        around = {"after": now - timedelta(days=45, hours=2), "before": now - timedelta(days=44, hours=16)}
        incident = overview(Filter(queues=("webhooks",), **around)).causes

    assert Counter(cause.trend for cause in causes) == {"steady": 10, "stopped": 2, "growing": 1, "new": 1}
    [new] = [cause for cause in causes if cause.trend == "new"]
    assert (new.exception, new.row_count) == ("System.NullReferenceException", 314)
    assert [(cause.trend, cause.row_count > 9) for cause in incident] == [
        ("stopped", True),
        ("steady", False),
    ]
