"""Rows that another purge covers, or that are gone, and a page that said less than its button would do."""

import pytest

from approvals import services
from approvals.models import Request
from retention.purges import overlaps
from retention.purges.freezing import prepare
from retention.restores.services import start_restore
from tests.requests.pages import carried_by, press, state_of
from tests.support.people import api_of, browser_of
from tests.support.reading import look, words
from tests.support.work import approve, approved_purge, finish, pending_purge, set_safeguards


def warnings(actor, request):
    """The same in the API, its list, the page and the inbox."""
    found = api_of(actor).get(f"/api/v1/requests/{request.pk}/").json()["warnings"]
    listed = api_of(actor).get("/api/v1/requests/").json()["results"]
    assert [each["warnings"] for each in listed if each["id"] == request.pk] == [found]
    for page in (look(actor, request), browser_of(actor).get("/requests/?view=all")):
        assert all(warning in words(page) for warning in found)
    return found


@pytest.mark.large
def test_the_warning_follows_the_other_purge(queue, operator, approver):
    ids = queue.add("dlq", 5)
    first, second = pending_purge(operator, {"ids": ids[:3]}), pending_purge(operator, {"ids": ids[1:]})
    assert warnings(approver, first) == [f"Pending request {second.pk} also lists 2 of these jobs."]
    assert warnings(approver, second) == [f"Pending request {first.pk} also lists 2 of these jobs."]

    run = approve(approver, second).run
    assert warnings(approver, first) == [
        f"Run {run.pk}, for request {second.pk}, is already purging 2 of these jobs."
    ]
    finish(run)
    assert "may be gone already" in warnings(approver, first)[0]
    overlaps.survey_pending_purges()
    assert warnings(approver, first)[0] == "Already gone or changed, and so not deleted: 2 of these 3 jobs."

    finish(start_restore(operator, run.pk, reason="Mistake"))
    overlaps.survey_pending_purges()
    assert not any("Already gone" in warning for warning in warnings(approver, first))


def test_a_rejected_purge_is_no_cause_for_warning(queue, operator, approver):
    queue.add("dlq", 2)
    first, second = pending_purge(operator), pending_purge(operator)
    services.reject(approver, first.pk)
    assert warnings(approver, second) == []


def test_asking_for_rows_that_a_run_covers(queue, operator, approver):
    queue.add("dlq", 3)
    run = approved_purge(operator, approver)
    preview = browser_of(operator).post("/dlq/purge/preview/", {"all_queues": "on"})
    assert f"Run {run.pk} is already purging 3 of the jobs" in words(preview)
    assert "is already purging 3" in warnings(approver, pending_purge(operator))[0]


@pytest.mark.large
def test_rows_that_another_tool_took_are_counted_over_several_turns(queue, operator, approver, monkeypatch):
    ids = queue.add("dlq", 3)
    request = pending_purge(operator)
    queue.remove("dlq", ids[0])
    queue.requeue(ids[1])
    queue.fail_again(ids[1])
    queue.remove("dlq", ids[2])
    monkeypatch.setattr(overlaps, "_PAGE", 2)
    monkeypatch.setattr(overlaps, "one_turn", lambda: iter([True, False]).__next__)
    overlaps.survey_pending_purges()
    assert warnings(approver, request) == []
    overlaps.survey_pending_purges()
    assert "approving deletes nothing" in warnings(approver, request)[0]


@pytest.mark.large
def test_a_warning_that_came_after_the_page_is_shown_before_approving(queue, operator, approver):
    queue.add("dlq", 2)
    request = pending_purge(operator)
    seen = carried_by(look(approver, request))
    other = pending_purge(operator)
    assert press(approver, request, "comment", comment="Why?", **seen).status_code == 302

    again = press(approver, request, "approve", comment="Checked", **seen)

    assert again.status_code == 409 and state_of(request) == "pending"
    assert f"Pending request {other.pk} also lists" in words(again) and "Checked" in words(again)
    press(approver, request, "approve", **carried_by(again))
    assert state_of(request) == "approved"


def test_no_more_go_unapproved_than_the_preview_showed(queue, operator, approver):
    set_safeguards(operator, approver, unapproved_rows_per_day=100)
    queue.add("dlq", 2)
    browser, fields = browser_of(operator), {"all_queues": "on", "reason": "Resent"}
    seen = carried_by(browser.post("/dlq/purge/preview/", fields))
    queue.add("dlq", 40)

    for sent, state in (
        (seen, "pending"),
        (carried_by(browser.post("/dlq/purge/preview/", fields)), "approved"),
    ):
        browser.post("/dlq/purge/", fields | sent)
        prepare((request := Request.objects.latest("pk")).pk)
        assert state_of(request) == state


def test_a_form_that_promised_an_export_comes_back_once_there_is_none(queue, operator, approver):
    queue.add("dlq", 2)
    browser = browser_of(operator)
    seen = carried_by(browser.get("/dlq/purge/"))
    set_safeguards(operator, approver, export_required=False)
    again = browser.post("/dlq/purge/", {"all_queues": "on", "reason": "Resent by hand", **seen})
    assert again.status_code == 409 and "Resent by hand" in words(again)
    assert not Request.objects.filter(kind="purge").exists()
