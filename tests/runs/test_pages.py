import json
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.utils import timezone

from retention.holds.services import place_hold
from retention.policies.services import delete_policy
from retention.restores.services import start_restore
from retention.runs import services as runs
from retention.runs.errors import over_limit
from retention.runs.models import Run
from retention.runs.pacing import change_pacing
from retention.runs.services import start_cleanup
from retention.runs.tasks import wrap_up
from retention.worker.health import write_heartbeat
from tests.support.interleaving import Crash, raising
from tests.support.people import api_of, browser_of
from tests.support.reading import MARKUP, elements, links, look, queries_of, region, words
from tests.support.work import approved_purge, clean, crash, finish, one_slice, policy

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture
def ids(queue):
    return queue.add("dlq", 50, step=timedelta(seconds=1))


@pytest.fixture
def run(ids, operator, approver):
    return approved_purge(operator, approver, reason=MARKUP)


def buttons(page):
    """Those that can be pressed, by the last part of their address."""
    return [form["action"].split("/")[-2] for form in elements(page, "form")]


def press(actor, run, button):
    return browser_of(actor).post(f"{run.get_absolute_url()}{button}/", follow=True)


def polls(page):
    return any("data-polls" in element for element in elements(page, "div"))


def test_a_finished_purge_links_to_all_its_proof(run, operator, auditor, take_store_down):
    finish(run)
    take_store_down()
    page, browser = look(operator, run), browser_of(operator)
    for fact in (
        "Succeeded 50 of 50 100%",
        "Requested by operator Approved by approver",
        "It can be undone",
        "finished the run",
        MARKUP,
    ):
        assert fact in words(page)
    for name in ("Receipt", "Export", "Restore rows", f"#{run.request_id}, by operator"):
        assert browser.get(links(page, name)[0]).status_code == 200
    assert browser_of(auditor).get(links(look(auditor, run), "Whole story")[0]).status_code == 200
    assert len(json.loads(elements(page, "canvas")[0]["data-chart"])["labels"]) == 5
    assert (buttons(page), polls(page), elements(page, "img")) == ([], False, [])


def test_rate_and_time_left_leave_out_a_pause(run, viewer):
    start = timezone.now()
    for seconds in (0, 2, 3602):
        with time_machine.travel(start + timedelta(seconds=seconds), tick=False):
            one_slice(run, seconds=0)
    assert "Rows a second — Time left — No worker is running" in words(look(viewer, run))
    write_heartbeat()
    shown = words(look(viewer, run))
    assert "30 of 50 60% Deleted 30 about" in shown and "Skipped 0 Rows a second 5 Time left 4 s" in shown


def test_polling_ends_by_reloading_the_page(run, viewer):
    browser, url = browser_of(viewer), f"{run.get_absolute_url()}progress/"
    assert polls(look(viewer, run))
    one_slice(run, seconds=0)
    assert words(region(browser, url)).startswith("Running 10 of 50")
    finish(run)
    assert region(browser, url)["HX-Refresh"] == "true"
    assert browser.get(url).url == run.get_absolute_url()


def test_only_the_buttons_that_are_valid_now(run, operator, approver, viewer):
    assert [buttons(look(actor, run)) for actor in (operator, approver, viewer)] == [
        ["pause", "cancel"],
        ["cancel"],
        [],
    ]
    assert "This needs the operator role" in words(look(viewer, run))
    assert press(approver, run, "pause").status_code == press(viewer, run, "cancel").status_code == 403
    paused = press(operator, run, "pause")
    assert (buttons(paused), polls(paused)) == (["resume", "cancel"], False)
    assert "Its approval lasts until" in words(paused)
    assert buttons(press(operator, run, "resume")) == ["pause", "cancel"]
    assert buttons(press(approver, run, "cancel")) == []
    assert "cannot be done to a run in this state: cancelled" in words(press(operator, run, "resume"))


def test_a_purge_that_stood_too_long_says_why_it_cannot_resume(run, operator):
    runs.pause(operator, run.pk)
    with time_machine.travel(timezone.now() + timedelta(hours=73)):
        page = look(operator, run)
    assert buttons(page) == ["cancel"]
    assert "It stood stopped for longer than an approval lasts" in words(page)


def test_a_stop_is_taking_effect_while_a_batch_is_in_flight(run, operator, steps):
    steps.after_write(raising(Crash))
    crash(run)
    page = press(operator, run, "cancel")
    assert "The cancellation is taking effect" in words(page)
    assert "You cancelled" not in words(page)
    assert polls(page)
    assert "Cancelling" in words(browser_of(operator).get("/runs/"))


def test_it_says_why_it_waits_and_may_ignore_the_window(ids, operator, approver):
    saturday = {"days": [5], "start": "22:00", "end": "06:00"}
    change_pacing(operator, values={"windows": [saturday], "time_zone": "Europe/Berlin"})
    with time_machine.travel(datetime(2040, 1, 4, 12, tzinfo=UTC)):
        run = one_slice(approved_purge(operator, approver))
        text = words(look(operator, run))
        assert "It is outside the maintenance window." in text
        assert "The next window opens on 7 Jan 2040, 21:00 UTC" in text
        assert "keep-window" in buttons(press(operator, run, "ignore-window"))
        assert one_slice(run, seconds=0).deleted == 10
        press(operator, run, "keep-window")
        assert one_slice(run).cause == "window"


def test_skipped_rows_are_counted_and_listed_by_reason(run, ids, queue, operator, viewer):
    queue.edit(ids[0])
    queue.requeue(ids[1])
    place_hold(operator, table="dlq", filter={"ids": ids[2:5]}, reason="Dispute")
    page, browser = look(viewer, finish(run)), browser_of(viewer)
    assert "45 of 50 90% Deleted 45 about" in words(page) and "KB Skipped 5" in words(page)
    for label, expected in [
        ("Changed since it was chosen", ids[:1]),
        ("Requeued or already gone", ids[1:2]),
        ("Under a hold", ids[2:5]),
    ]:
        listed = words(browser.get(links(page, label)[0]))
        assert [key for key in ids if key in listed] == expected
    assert browser.get(f"{run.get_absolute_url()}skipped/locked/").status_code == 404


def test_a_failed_cleanup_outlives_its_policy(queue, operator):
    queue.add("archive", 25)
    archive = policy(operator, queue="mail")
    run = one_slice(start_cleanup(operator, archive.pk, max_rows=20), seconds=0)
    assert "10 of about 20" in words(look(operator, run))
    delete_policy(operator, archive.pk)
    page = look(operator, finish(run))
    for fact in (
        "Failed",
        "Its policy was disabled",
        "Removed since Queue mail Keep 30 days",
        "cannot be undone",
    ):
        assert fact in words(page)
    assert (buttons(page), links(page, "Restore rows")) == (["cancel"], [])


def test_a_run_costs_the_same_however_many_batches_it_has(queue, operator, approver):
    counts = []
    for rows in (1, 60):
        queue.add("dlq", rows)
        counts.append(
            queries_of(browser_of(operator), finish(approved_purge(operator, approver)).get_absolute_url())
        )
    assert counts[0] == counts[1]


def test_the_list(queue, operator, approver, take_store_down):
    browser = browser_of(operator)
    assert "Nothing has run yet" in words(browser.get("/runs/"))
    archive = policy(operator, queue=MARKUP)
    clean(operator, archive)
    few = queries_of(browser, "/runs/")
    queue.add("dlq", 3)
    purge = finish(approved_purge(operator, approver))
    clean(operator, archive)
    take_store_down()

    assert queries_of(browser, "/runs/") == few
    page = browser.get("/runs/")
    assert f"{purge} Succeeded DLQ 3" in words(page)
    assert (MARKUP in words(page), elements(page, "img")) == (True, [])
    assert list(browser.get("/runs/?kind=purge").context["page"]) == [purge]
    assert len(browser.get(f"/runs/?policy={archive.pk}").context["page"]) == Run.objects.count() - 1
    assert "Nothing has run yet" not in words(browser.get("/runs/?state=failed"))
    assert browser.get("/runs/?state=lost").status_code == 400
    assert browser.get(f"/runs/{10**30}/").status_code == 404


def test_a_purge_that_found_its_rows_gone_does_not_look_done(run, ids, queue, viewer):
    for key in ids:
        queue.remove("dlq", key)
    page = look(viewer, finish(run))
    assert "Succeeded 0 of 50 0% Deleted 0 Skipped 50" in words(page)
    assert "Nothing was deleted" in words(page)
    assert elements(page, "progress")[0]["value"] == "0"
    assert "Succeeded 0% DLQ 0 50" in words(browser_of(viewer).get("/runs/"))


def test_a_restore_that_found_its_rows_there_does_not_look_done(run, operator):
    finish(start_restore(operator, finish(run).pk, reason="Mistake"))
    text = words(look(operator, finish(start_restore(operator, run.pk, reason="Again"))))
    assert "Succeeded 0 of 50 0% Restored 0 Already there 50" in text
    assert "Nothing was restored" in text


def test_a_cancelled_run_and_its_receipt_account_for_the_rest(run, ids, queue, operator):
    queue.edit(ids[0])
    one_slice(run, seconds=0)
    runs.cancel(operator, run.pk)
    wrap_up(run.pk)

    totals = json.loads(run.receipts.get().text)["document"]["totals"]
    deleted, rest = 50 - queue.count("dlq"), queue.count("dlq") - 1
    assert (totals["deleted"], totals["skipped"]["changed"], totals["not_reached"]) == (deleted, 1, rest)
    shown = words(look(operator, run))
    assert f"Deleted {deleted} " in shown and f"Skipped 1 Not reached {rest}" in shown
    assert f"The rest Not reached {rest}" in words(browser_of(operator).get(f"/runs/{run.pk}/receipt/"))


@pytest.mark.parametrize(
    ("cause", "detail", "said"),
    [
        ("queue_late", over_limit(456512.2, 60), "late by 5 days, 6 hours, and the limit is 60 seconds."),
        ("queue_late", "90 s > 60 s", "late by 90 seconds, and the limit is 60 seconds."),
        ("log_full", over_limit(95.2, 90), "It is 95% full, and the limit is 90%."),
        ("table_busy", "session 5 on host 7", "session 5 on host 7"),
    ],
)
def test_a_wait_is_told_in_words(run, viewer, cause, detail, said):
    Run.objects.update(state="waiting", cause=cause, cause_detail=detail)
    assert said in words(look(viewer, run))
    assert said in " ".join(api_of(viewer).get(f"/api/v1/runs/{run.pk}/").json()["why"].split())


def test_runs_are_filtered_by_time_alike_in_page_and_api(queue, operator):
    archive = policy(operator)
    made = [clean(operator, archive).pk for _ in range(3)]
    times = [f"2026-03-0{day}T09:00:00Z" for day in (1, 2, 3)]
    for pk, at in zip(made, times, strict=True):
        Run.objects.filter(pk=pk).update(created_at=datetime.fromisoformat(at))
    browser, api = browser_of(operator), api_of(operator)

    for query, expected in [
        ({"after": times[1]}, made[1:]),
        ({"before": times[1]}, made[:1]),
        ({"after": "2026-03-02T10:00:00+01:00", "before": times[2], "kind": "cleanup"}, made[1:2]),
    ]:
        assert sorted(run.pk for run in browser.get("/runs/", query).context["page"]) == expected
        assert sorted(run["id"] for run in api.get("/api/v1/runs/", query).json()["results"]) == expected
    for query, field in [
        ({"after": "soon"}, "after"),
        ({"after": "0001-01-01T00:00:00+14:00"}, "after"),
        ({"after": times[1], "before": times[0]}, "before"),
    ]:
        page, answer = browser.get("/runs/", query), api.get("/api/v1/runs/", query)
        assert (page.status_code, list(page.context["form"].errors)) == (400, [field])
        assert (answer.status_code, list(answer.json())) == (400, [field])
