"""Times round a clock change, and notes with line breaks, in the forms that take them."""

from datetime import UTC, datetime

import pytest
from django.utils import timezone

from approvals.models import Request
from retention.holds.models import Hold
from retention.web.forms import MomentField
from retention.web.preferences import TIME_ZONE_COOKIE
from tests.policies.pages import fields, submit, words
from tests.support.people import browser_of

LONG_NOTE = "\r\n".join(["x" * 99] * 19 + ["x" * 90])


@pytest.fixture
def in_berlin(operator, queue):
    browser = browser_of(operator)
    browser.cookies[TIME_ZONE_COOKIE] = "Europe/Berlin"
    return browser


@pytest.mark.parametrize(
    ("after", "before"), [("00:05", "00:10"), ("01:05", "01:10"), ("00:55", "01:00"), ("00:05", "01:05")]
)
def test_a_bar_of_the_repeated_hour_is_purged_exactly(in_berlin, after, before):
    period = {"after": f"2026-10-25T{after}:00+00:00", "before": f"2026-10-25T{before}:00+00:00"}
    chosen = {"queues": ["mail"], **period}
    searched_again = in_berlin.get("/dlq/", fields(in_berlin.get("/dlq/", period)))
    assert searched_again.context["form"].chosen.as_json() == {"all_queues": True, **period}
    in_berlin.post("/dlq/purge/", fields(in_berlin.get("/dlq/purge/", chosen)) | {"reason": "Fixed"})
    assert Request.objects.get().terms["filter"] == chosen


@pytest.mark.parametrize(
    ("typed", "fold", "meant"),
    [
        ("2026-10-25T02:05", 0, (10, 25, 0, 5)),
        ("2026-10-25T02:05", 1, (10, 25, 1, 5)),
        ("10/25/2026 02:05", 1, (10, 25, 1, 5)),
        ("2026-03-29T02:30:15", 0, (3, 29, 1, 0)),
        ("2026-07-01T12:00", 1, (7, 1, 10, 0)),
    ],
)
def test_a_typed_time_round_a_clock_change(typed, fold, meant):
    with timezone.override("Europe/Berlin"):
        assert MomentField(fold=fold).clean(typed) == datetime(2026, *meant, tzinfo=UTC)


def test_a_hold_takes_both_passes_of_a_repeated_time(in_berlin, queue):
    queue.add("dlq", age=timezone.now() - datetime(2026, 10, 25, 1, tzinfo=UTC))
    typed = {"queues": "mail", "after": "2026-10-25T02:05", "before": "2026-10-25T02:30", "reason": "Dispute"}
    submit(in_berlin, "/holds/new/", **typed)
    held = Hold.objects.get().conditions
    assert (held["after"], held["before"]) == ("2026-10-25T00:05:00+00:00", "2026-10-25T01:30:00+00:00")


def test_the_history_takes_such_times(auditor):
    browser = browser_of(auditor)
    browser.cookies[TIME_ZONE_COOKIE] = "Europe/Berlin"
    page = browser.get("/audit/", {"after": "2026-03-29T02:30", "before": "2026-10-25T02:05"})
    assert page.status_code == 200
    assert fields(page)["before_offset"] == "+0200"


def test_a_line_break_counts_as_one_character(in_berlin, queue):
    queue.add("dlq")
    hold = submit(in_berlin, "/holds/new/", queues="mail", reason=LONG_NOTE).url
    submit(in_berlin, f"{hold}release/", reason=LONG_NOTE)
    submit(in_berlin, "/dlq/purge/", queues="mail", reason=LONG_NOTE)
    assert [len(each.reason) for each in (Hold.objects.get(), *Request.objects.all())] == [1990] * 3
    assert submit(in_berlin, "/holds/new/", queues="mail", reason=LONG_NOTE + "x" * 11).status_code == 400


@pytest.mark.parametrize("url", ["/policies/new/", "/safeguards/edit/"])
def test_a_reason_that_may_be_needed_is_not_called_optional(in_berlin, url):
    page = words(in_berlin.get(url))
    assert "Reason Required" in page
    assert "Reason (optional)" not in page
