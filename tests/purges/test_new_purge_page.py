from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from approvals import services
from approvals.models import Request
from retention.holds.services import place_hold
from retention.purges.models import Preparation
from retention.web.preferences import TIME_ZONE_COOKIE
from tests.support.people import browser_of
from tests.support.reading import form_values, links, words
from tests.support.work import pending_purge, set_safeguards

NEW, PREVIEW = "/dlq/purge/", "/dlq/purge/preview/"
MAIL = {"queues": "mail"}


def preview(actor, **fields):
    return words(browser_of(actor).post(PREVIEW, fields, headers={"HX-Request": "true"}))


def test_a_filter_in_the_address_becomes_the_request(queue, operator):
    chosen = {
        "queues": ["mail", " spaced, with a comma"],
        "types": ["SendMail"],
        "failure_reasons": [7, 99],
        "after": "2026-01-05T12:00:00+00:00",
    }
    browser = browser_of(operator)
    browser.cookies[TIME_ZONE_COOKIE] = "Asia/Tokyo"
    answer = browser.post(NEW, {**form_values(browser.get(NEW, chosen)), "reason": "Fixed upstream"})
    asked = Request.objects.get()
    assert answer.url == asked.get_absolute_url()
    assert (asked.terms["filter"], asked.reason) == (chosen, "Fixed upstream")
    assert asked.terms["waive_minimum"] is asked.terms["skip_export"] is False


def test_an_empty_form_is_not_everything(queue, operator):
    browser = browser_of(operator)
    for fields, field in [
        (form_values(browser.get(NEW)), "queues"),
        ({"queues": " \r\n", "types": "SendMail"}, "queues"),
        ({**MAIL, "all_queues": "on"}, "all_queues"),
        ({"ids": "x" * 51}, "ids"),
        ({**MAIL, "before": "soon"}, "before"),
    ]:
        page = browser.post(NEW, {**fields, "reason": "Why not"})
        assert (page.status_code, list(page.context["form"].errors)) == (400, [field])
    assert list(browser.post(NEW, {**MAIL, "reason": " "}).context["form"].errors) == ["reason"]
    assert not Request.objects.exists()


def test_only_an_operator_gets_the_form(queue, approver):
    browser = browser_of(approver)
    assert browser.get(NEW).status_code == browser.post(PREVIEW, MAIL).status_code == 403
    assert browser.post(NEW, {**MAIL, "reason": "Mine"}).status_code == 403


def test_the_preview_agrees_with_the_request(any_queue, operator):
    held = any_queue.add("dlq", 5)[:2]
    any_queue.add("dlq", 4, age=timedelta(days=1))
    any_queue.add("dlq", queue="billing")
    place_hold(operator, table="dlq", filter={"ids": held}, reason="Dispute")
    text = preview(operator, **MAIL)
    assert "Failed jobs 3 about" in text
    assert "4 jobs are younger than the minimum, and stay. 2 jobs are under a hold" in text
    assert "It can be undone" in text
    waived = preview(operator, **MAIL, waive_minimum="on", skip_export="on")
    assert "Failed jobs 7 about" in waived and "younger" not in waived
    assert "It cannot be undone" in waived
    assert not Request.objects.exists()
    found = pending_purge(operator, {"queues": ["mail"]}).findings
    assert (found["row_count"], found["left_out"]) == (3, {"too_young": 4, "held": 2})


def test_the_preview_warns_when_nobody_has_to_approve(queue, operator, approver):
    queue.add("dlq", 2)
    assert "until 1 other person approves" in preview(operator, **MAIL)
    set_safeguards(operator, approver, unapproved_rows_per_day=2)
    assert "It will start at once" in preview(operator, **MAIL)
    assert "It will start at once" not in preview(operator, **MAIL, skip_export="on")


def test_an_overlap_is_counted_by_the_rows_that_were_frozen(queue, operator):
    start = datetime(2025, 1, 5, tzinfo=UTC)
    ids = queue.add("dlq", 3, at=start, step=timedelta(days=1))
    queue.add("dlq", 2, reason=7, type="Digest", at=start)
    queue.add("dlq", queue="billing")
    other = pending_purge(operator, {"queues": ["mail"]})
    for fields, shared in [
        ({"queues": "MAIL "}, "5 jobs"),
        ({"all_queues": "on", "failure_reasons": 7}, "2 jobs"),
        ({**MAIL, "types": "digest"}, "2 jobs"),
        ({**MAIL, "after": "2025-01-07T00:00"}, "1 job"),
        ({**MAIL, "before": "2025-01-06T00:00"}, "3 jobs"),
        ({"ids": f"{ids[0].upper()}\nunknown"}, "1 job"),
    ]:
        assert f"Request {other.pk} by operator already lists {shared} " in preview(operator, **fields)
    for fields in ({"queues": "billing"}, {**MAIL, "types": "Other"}, {**MAIL, "before": "2025-01-05T00:00"}):
        assert "overlaps" not in preview(operator, **fields)
    with time_machine.travel(other.expires_at + timedelta(seconds=1)):
        assert "overlaps" not in preview(operator, **MAIL)


def test_a_rejected_request_is_copied_whole(queue, operator, approver):
    ids = queue.add("dlq", 150)
    rejected = pending_purge(operator, {"ids": ids}, reason="Erasure", skip_export=True)
    services.reject(approver, rejected.pk, comment="Not this week")
    browser = browser_of(operator)
    [copy] = links(browser.get(rejected.get_absolute_url()), "Copy into a new request")
    browser.post(NEW, form_values(browser.get(copy)))
    again = Request.objects.latest("pk")
    assert (again.state, again.reason, again.terms) == ("preparing", "Erasure", rejected.terms)
    assert Preparation.objects.latest("pk").filter == {"ids": ids}


@pytest.mark.parametrize(("copy", "status"), [("999", 404), ("x", 400), ("9" * 30, 400)])
def test_copying_what_is_no_purge(operator, copy, status):
    assert browser_of(operator).get(NEW, {"copy": copy}).status_code == status


def test_with_the_store_down_what_was_typed_is_kept(take_store_down, operator):
    take_store_down()
    assert "The jobs could not be counted" in preview(operator, **MAIL)
    page = browser_of(operator).post(NEW, {**MAIL, "reason": "A long story"})
    assert (page.status_code, form_values(page)["reason"]) == (503, ["A long story"])
