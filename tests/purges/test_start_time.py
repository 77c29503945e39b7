"""A purge with an earliest start, and how long any purge's approval lasts."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from approvals.errors import Conflict
from approvals.models import Request
from retention.notifications.models import Message
from retention.purges.request_kinds import allowance_left
from retention.runs import services as runs
from retention.runs.chores import fail_purges_paused_too_long, report_stuck_runs
from retention.runs.models import Run
from retention.runs.pacing import change_pacing
from retention.web.preferences import TIME_ZONE_COOKIE
from tests.support.described import as_described
from tests.support.people import api_of, browser_of
from tests.support.reading import form_values, look, words
from tests.support.work import (
    ALL_QUEUES,
    approve,
    approved_purge,
    clean,
    finish,
    one_slice,
    pending_purge,
    policy,
    set_safeguards,
)

pytestmark = pytest.mark.django_db


@pytest.fixture
def saturday(queue, clocks):
    """At 02:00 UTC, more than an approval's life from now."""
    queue.add("dlq", 3)
    day = timezone.now() + timedelta(days=5)
    day += timedelta(days=(5 - day.weekday()) % 7)
    return day.replace(hour=2, minute=0, second=0, microsecond=0)


def go_to(clocks, moment, **more):
    clocks.advance(seconds=(moment + timedelta(**more) - timezone.now()).total_seconds())


def test_it_waits_for_its_time_whatever_anyone_does(queue, operator, approver, auditor, clocks, saturday):
    run = approved_purge(operator, approver, not_before=saturday)
    assert (run.state, run.cause) == ("waiting", "not_before")
    assert "Starts Saturday" in (page := words(look(operator, run)))
    assert "to start later" in page and "started the run" not in page
    assert "no earlier than Saturday" in Message.objects.get(event="request.decided").body

    queue.add("dlq", queue="old", age=timedelta(days=400))
    assert clean(operator, policy(operator, approver, table="dlq", keep="300d")).deleted == 1

    runs.set_ignore_window(operator, run.pk, ignore=True)
    runs.pause(operator, run.pk)
    go_to(clocks, saturday, hours=-3)
    fail_purges_paused_too_long()
    runs.resume(operator, run.pk)
    clocks.advance(hours=2)
    report_stuck_runs()
    assert not Message.objects.filter(event="run.overdue").exists()
    for whose in ("host", "store"):
        clocks.jump(whose, timedelta(days=1))
        assert one_slice(run).cause == "not_before"
        clocks.jump(whose, timedelta(days=-1))
    Run.objects.filter(pk=run.pk).update(terms=run.terms | {"not_before": "2020-01-01T00:00:00+00:00"})
    assert (one_slice(run).cause, one_slice(run).clock, queue.count("dlq")) == ("not_before", None, 3)

    Run.objects.filter(pk=run.pk).update(terms=run.terms)
    go_to(clocks, saturday, seconds=1)
    run = finish(run)
    assert (run.state, run.deleted, run.clock > saturday) == ("succeeded", 3, True)
    api = api_of(auditor)
    assert (
        api.get(f"/api/v1/runs/{run.pk}/receipt/").json()["document"]["terms"]["not_before"]
        == saturday.isoformat()
    )
    period = {"after": (saturday - timedelta(hours=1)).isoformat(), "before": timezone.now().isoformat()}
    report = api.get("/api/v1/reports/period/", period).json()["document"]
    assert [each["not_before"] for each in report["deletions"]] == [saturday.isoformat()]


def test_a_request_whose_time_was_altered_is_no_longer_approved(queue, operator, approver, saturday):
    run = approved_purge(operator, approver, not_before=saturday)
    Request.objects.update(terms=run.terms | {"not_before": None})
    assert (finish(run).cause, queue.count("dlq")) == ("not_approved", 3)


def test_the_window_applies_after_its_time(operator, approver, clocks, saturday):
    change_pacing(operator, values={"windows": [{"days": [6], "start": "04:00", "end": "06:00"}]})
    run = approved_purge(operator, approver, not_before=saturday)
    assert "Starts Sunday" in words(look(operator, run))
    go_to(clocks, saturday, seconds=1)
    assert one_slice(run).cause == "window"


def test_approved_after_its_time_it_starts_at_once(operator, approver, clocks, saturday):
    request = pending_purge(operator, not_before=timezone.now() + timedelta(hours=1))
    clocks.advance(hours=2)
    assert "That time has passed" in words(look(approver, request))
    copy = browser_of(operator).get("/dlq/purge/", {"copy": request.pk})
    assert ("was not copied" in words(copy), form_values(copy)["not_before"]) == (True, [""])
    assert one_slice(approve(approver, request).run).deleted == 3


@pytest.mark.parametrize("timed", [True, False])
def test_pausing_and_resuming_does_not_renew_an_approval(operator, approver, clocks, saturday, timed):
    run = approved_purge(operator, approver, not_before=saturday if timed else None)
    runs.pause(operator, run.pk)
    go_to(clocks, saturday if timed else timezone.now(), hours=40)
    runs.resume(operator, run.pk)
    runs.pause(operator, run.pk)
    clocks.advance(hours=31)
    runs.resume(operator, run.pk)
    runs.pause(operator, run.pk)
    clocks.advance(hours=2)
    with pytest.raises(Conflict, match="longer than an approval lasts"):
        runs.resume(operator, run.pk)


def test_allowances_cannot_be_saved_up_for_one_night(queue, operator, approver, clocks, saturday):
    set_safeguards(operator, approver, unapproved_rows_per_day=3)
    first = pending_purge(operator, not_before=saturday).run
    clocks.advance(hours=25)
    queue.add("dlq", 3, queue="other")
    second = pending_purge(operator, {"queues": ["other"]}, not_before=saturday).run
    go_to(clocks, saturday, seconds=1)
    assert (finish(first).deleted, allowance_left()) == (3, 0)
    assert (finish(second).cause, queue.count("dlq")) == ("allowance", 3)


def test_the_form_reads_the_viewers_zone_and_a_copy_keeps_the_time(operator, saturday):
    browser = browser_of(operator)
    browser.cookies[TIME_ZONE_COOKIE] = "Asia/Tokyo"
    typed = saturday.astimezone(ZoneInfo("Asia/Tokyo")).strftime("%Y-%m-%dT%H:%M:%S")
    browser.post("/dlq/purge/", {"queues": "mail", "reason": "Fixed upstream", "not_before": typed})
    request = Request.objects.get()
    assert request.terms["not_before"] == saturday.isoformat()
    assert form_values(browser.get("/dlq/purge/", {"copy": request.pk}))["not_before"] == [typed]
    past = browser.post("/dlq/purge/preview/", {"queues": "mail", "not_before": "2020-01-01T00:00"})
    assert "This time has passed" in words(past)


def test_the_api_takes_a_time_with_its_offset_within_thirty_days(operator, saturday):
    api, now = api_of(operator), datetime.now(UTC)

    def ask(start):
        return api.post("/api/v1/purges/", {"filter": ALL_QUEUES, "reason": "Fixed", "not_before": start})

    too_late, past = (now + timedelta(days=30, minutes=1)).isoformat(), now.isoformat()
    for bad in (
        too_late,
        past,
        saturday.isoformat()[:19],
        "Saturday",
        "",
        5,
        True,
        "9999-12-31T23:59:59-12:00",
    ):
        assert list(ask(bad).json()) == ["not_before"], bad
    assert not Request.objects.exists()
    assert (
        datetime.fromisoformat(as_described(ask(saturday.isoformat()), "purges/")["not_before"]) == saturday
    )
    assert "not_before" not in ask(None).json()["terms"]


@pytest.mark.parametrize(("minimums", "deleted"), [((10,), 4), ((90, 30), 3)])
def test_its_waiver_stays_lapsed_once_the_minimum_was_raised(queue, operator, approver, minimums, deleted):
    queue.add("dlq", 3)
    queue.add("dlq", age=timedelta(days=2))
    set_safeguards(operator, minimum_dlq_days=31)
    run = approved_purge(operator, approver, waive_minimum=True)

    for days in minimums:
        set_safeguards(operator, approver, minimum_dlq_days=days)

    assert finish(run).deleted == deleted
