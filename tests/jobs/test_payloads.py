"""A job's page and its API route."""

import logging

import pytest

from approvals.errors import Forbidden
from retention.audit.models import Entry
from retention.holds.services import place_hold
from retention.jobs import services as jobs
from tests.support.described import as_described
from tests.support.people import api_of, browser_of
from tests.support.reading import MARKUP, elements, links, words
from tests.support.work import set_safeguards

PAGE, API = "/jobs/dlq/", "/api/v1/jobs/dlq/"
KEY = "order/7?a=b&c #1"
SECRETS = {"payload": f"\n{MARKUP} s3cret-payload", "tags": "s3cret-tag", "error_details": "s3cret-error"}


@pytest.fixture
def job(queue):
    queue.add("dlq", id=KEY, reason=7, **SECRETS)
    return {"id": KEY}


def reveals():
    return list(Entry.objects.filter(action="job.reveal").values_list("actor", "subject", "outcome"))


def test_even_a_payload_reader_is_shown_only_lengths(job, payload_reader):
    page = browser_of(payload_reader).get(PAGE, job)
    assert "Reason Timeout" in words(page)
    assert "Error 12 characters Payload 27 characters Tags 10 characters" in words(page)
    answer = api_of(payload_reader).get(API, job)
    assert as_described(answer, "jobs/{table}/")["tags"] == {"text": None, "length": 10}
    assert "s3cret" not in page.text + answer.text
    assert not reveals()


def test_a_reveal_shows_text_once_and_is_audited(job, payload_reader, caplog):
    caplog.set_level(logging.DEBUG)
    browser = browser_of(payload_reader)
    page = browser.post(f"{PAGE}reveal/", job)
    assert {block["text"] for block in elements(page, "pre")} == set(SECRETS.values())
    assert not elements(page, "img")
    answer = api_of(payload_reader).post(f"{API}reveal/", job)
    assert as_described(answer, "jobs/{table}/reveal/")["error"]["text"] == "s3cret-error"
    assert all("no-store" in each["Cache-Control"] for each in (page, answer))
    assert reveals() == [("payload_reader", f"job:dlq:{KEY}", "ok")] * 2
    assert "s3cret" not in browser.get(PAGE, job).text + caplog.text + str(list(Entry.objects.values()))
    assert browser.get(f"{PAGE}reveal/", job).status_code == 405


def test_nobody_else_reveals(job, operator):
    assert "This needs the payload reader role" in words(browser_of(operator).get(PAGE, job))
    for refused in (
        browser_of(operator).post(f"{PAGE}reveal/", job),
        api_of(operator).post(f"{API}reveal/", job),
    ):
        assert (refused.status_code, "s3cret" in refused.text) == (403, False)
    with pytest.raises(Forbidden):
        jobs.reveal_job(operator, "dlq", KEY)
    assert reveals() == [("operator", f"job:dlq:{KEY}", "refused")]


def test_with_the_safeguard_off_every_viewer_sees_them(job, viewer, operator, approver):
    set_safeguards(operator, approver, sensitive_payloads=False)
    assert "s3cret-payload" in words(browser_of(viewer).get(PAGE, job))
    assert api_of(viewer).get(API, job).json()["payload"]["text"] == SECRETS["payload"]
    assert not reveals()


def test_a_50_mb_payload_is_cut_short(queue, payload_reader):
    [key] = queue.add("dlq", payload="x" * 50_000_000)
    page = browser_of(payload_reader).post(f"{PAGE}reveal/", {"id": key})
    assert len(page.content) < 100_000
    assert "Only the start is shown. Characters: 65,536 of 50,000,000." in words(page)


def test_an_archived_job_has_no_error_and_no_purge(any_queue, operator, payload_reader):
    [key] = any_queue.add("archive", payload="héllo")
    place_hold(operator, table="archive", filter={"queues": ["mail"]}, reason="Dispute")
    page = browser_of(operator).get("/jobs/archive/", {"id": key})
    assert "This job is under a hold" in words(page)
    assert "Payload 5 characters Tags Not set" in words(page)
    assert (len(links(page, "Place a hold")), links(page, "Request a purge")) == (1, [])
    answer = api_of(payload_reader).post("/api/v1/jobs/archive/reveal/", {"id": key})
    found = as_described(answer, "jobs/{table}/reveal/")
    assert (found["payload"]["text"], found["tags"], found["error"]) == ("héllo", None, None)


def test_a_job_that_is_not_there(job, queue, payload_reader):
    browser, api = browser_of(payload_reader), api_of(payload_reader)
    queue.requeue(KEY)
    gone = browser.post(f"{PAGE}reveal/", job)
    assert gone.status_code == 404
    assert "waiting or running" in words(browser.get(links(gone, "Find out where it went")[0]))
    for table in ("dlq", "hot", "metrics"):
        assert browser.get(f"/jobs/{table}/", job).status_code == 404
        assert api.post(f"/api/v1/jobs/{table}/reveal/", job).status_code == 404
    for bad in ({}, {"id": " "}, {"id": "x" * 51}):
        assert browser.get(PAGE, bad).status_code == 400
        assert list(api.get(API, bad).json()) == ["id"]
    assert not reveals()


def test_with_the_store_down_nothing_is_recorded_as_revealed(job, payload_reader, take_store_down):
    take_store_down()
    assert browser_of(payload_reader).post(f"{PAGE}reveal/", job).status_code == 503
    assert api_of(payload_reader).get(API, job).status_code == 503
    assert not reveals()
