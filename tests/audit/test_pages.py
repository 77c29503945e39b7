import html
import re

import pytest
from django.db import connection
from django.template import RequestContext, Template
from django.test.utils import CaptureQueriesContext

from retention.audit import search, verifications
from retention.audit.actions import ACTIONS, Action, Subject
from retention.audit.checkpoints import write_checkpoint
from retention.audit.lines import Line
from retention.audit.models import Entry, Outcome
from retention.audit.wording import ATTEMPTS
from retention.core.actors import WORKER
from tests.audit.history import START, local_checkpoints, note, tamper, write_history, write_purge
from tests.support.people import browser_of

PAGES = [
    "/audit/",
    "/audit/1/",
    "/audit/story/?subject=policy:3",
    "/audit/verification/",
    "/audit/checkpoints/",
]
MARKUP = '<img src=x onerror="alert(1)">%(actor)s'


@pytest.fixture
def browser(auditor):
    return browser_of(auditor)


def words(content):
    text = content if isinstance(content, str) else content.content.decode()
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", text)).split())


def trail(rf, actor, arguments='"policy:3"'):
    request = rf.get("/")
    request.user = actor.user
    return Template(f"{{% load audit %}}{{% audit_trail {arguments} %}}").render(RequestContext(request))


@pytest.mark.parametrize("path", PAGES)
def test_pages_open_for_auditors_only_and_need_no_job_store(path, auditor, admin, settings):
    settings.RETENTION_STORE_URL = "sqlite:////no/such/folder/store.sqlite3"
    note()
    assert browser_of(auditor).get(path).status_code == 200
    assert browser_of(admin).get(path).status_code == 403


@pytest.mark.parametrize("path", ["/audit/export.csv", "/audit/export.jsonl", "/audit/verification/start/"])
def test_only_auditors_download_and_verify(path, operator):
    assert browser_of(operator).post(path).status_code == 403


def test_every_declared_action_makes_a_sentence():
    assert set(ATTEMPTS) <= set(ACTIONS)
    for code in ACTIONS:
        done, refused = (
            words(Line(Entry(actor="operator", action=code, subject="run:1", outcome=outcome)).sentence)
            for outcome in (Outcome.OK, Outcome.REFUSED)
        )
        assert "%" not in done + refused
        assert refused.startswith(("operator tried to ", "operator attempted "))


def test_a_refusal_or_failure_never_reads_as_done(browser, operator):
    note(operator, ACTIONS["request.approve"], Subject("request", 5, "#5"), outcome=Outcome.REFUSED)
    note(WORKER, START, outcome=Outcome.FAILED)
    page = words(browser.get("/audit/"))
    assert "Refused operator tried to approve the request #5" in page
    assert "Failed The worker attempted sample.start on the mail policy" in page
    assert "approved the" not in page and "started the" not in page


def test_an_action_that_this_release_does_not_know_still_shows(browser):
    note(action=Action("future.thing", ""), subject=Subject("gadget", 7))
    del ACTIONS["future.thing"]
    assert "Someone at the shell did future.thing on gadget:7" in words(browser.get("/audit/"))


def test_typed_text_stays_text(browser, rf, viewer):
    subject = Subject("policy", 3, MARKUP, MARKUP)
    note(
        subject=subject,
        reason=MARKUP,
        before={MARKUP: 1},
        after={MARKUP: MARKUP},
        details={"warnings": [MARKUP]},
    )
    pages = [browser.get(path).content.decode() for path in [*PAGES[:3], f"/audit/?action={MARKUP}"]]
    for content in [*pages, trail(rf, viewer)]:
        assert "<img src=x" not in content
        assert "&lt;img src=x" in content


def test_waivers_stand_out_everywhere(browser, rf, viewer):
    note(details={"warnings": ["waive_minimum", "skip_export"]})
    for content in [*(browser.get(path).content.decode() for path in PAGES[:3]), trail(rf, viewer)]:
        assert "tone-danger" in content
        assert "Minimum retention waived" in content and "No export: cannot be undone" in content


def test_filters_show_as_chips_and_the_download_keeps_them(browser):
    write_history(3)
    content = browser.get("/audit/", {"q": "step 2", "outcome": "ok"}).content.decode()
    assert re.findall(r"Entry (\d+)", content) == ["3"]
    assert "Remove the filter Outcome: Done" in content
    download = browser.post(html.unescape(re.search(r'action="(/audit/export.jsonl[^"]*)"', content)[1]))
    assert b"".join(download.streaming_content).count(b'"sample.edit"') == 1


def test_bad_input(browser):
    bad_time = browser.get("/audit/?after=soon")
    assert (bad_time.status_code, "Write a time such as" in words(bad_time)) == (400, True)
    assert browser.get("/audit/?cursor=x").status_code == 400
    assert browser.post("/audit/export.csv?after=soon").status_code == 400
    for path in (
        "999/",
        "9" * 30 + "/",
        "story/",
        "checkpoints/..",
        "checkpoints/a.json",
    ):
        assert browser.get(f"/audit/{path}").status_code == 404


def test_a_search_that_stops_early_says_so_and_goes_on(browser, monkeypatch):
    monkeypatch.setattr(search, "STRETCH", 2)
    note(reason="red green")
    for reason in ["red", "green"] * 4:
        note(reason=reason)
    first = browser.get("/audit/?q=red+green")
    assert "Search further back" in words(first) and "Nothing matches" not in words(first)
    assert "Entry 1 " in words(browser.get("/audit/" + first.context["next_url"].removeprefix("/audit/")))


@pytest.mark.parametrize("path", ["/audit/", "/audit/?subject=policy:3&q=step", PAGES[2]])
def test_the_number_of_queries_is_fixed(browser, path):
    counts = []
    for more in (2, 60):
        write_history(more)
        browser.get(path)
        with CaptureQueriesContext(connection) as queries:
            browser.get(path)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_an_entry_shows_both_sides_and_says_when_it_was_edited(browser):
    note(before={"keep": "90d", "queue": "mail"}, after={"keep": "30d", "queue": "mail"})
    assert "Keep 90d 30d Queue mail No change" in words(browser.get("/audit/1/"))
    assert "does not match its hash" not in words(browser.get("/audit/1/"))
    tamper("UPDATE audit_entry SET details = '[1]', \"before\" = '7'")
    assert "does not match its hash" in words(browser.get("/audit/1/"))


def test_a_purge_reads_from_request_to_end_on_one_page(browser, operator, approver):
    write_purge(operator, approver)
    note(reason="something else")
    page = words(browser.get("/audit/story/?subject=request:5"))
    steps = [
        "made the request",
        "tried to approve",
        "approver approved",
        "started the run",
        "finished the run",
    ]
    assert sorted(steps, key=page.index) == steps
    assert "Approved by approver" in page and "Rows deleted 12,400" in page
    assert "something else" not in page


def test_verifying_from_the_page_names_the_entry_on_both_pages(browser):
    write_history(3)
    assert "is intact" in words(browser.post("/audit/verification/start/", follow=True))
    tamper("UPDATE audit_entry SET actor = 'other' WHERE id = 2")
    assert "Entry 2 was edited." in words(browser.post("/audit/verification/start/", follow=True))
    assert "Entry 2 was edited." in words(browser.get("/audit/"))


def test_the_page_polls_until_the_worker_is_done(browser, monkeypatch):
    monkeypatch.setattr(verifications, "LONG_CHAIN", 1)
    assert "No worker is running" in words(browser.post("/audit/verification/start/", follow=True))
    assert browser.get("/audit/verification/", HTTP_HX_REQUEST="true").status_code == 200
    verifications.run_verification(verifications.unfinished().pk)
    done = browser.get("/audit/verification/", HTTP_HX_REQUEST="true")
    assert (done.status_code, "is intact" in words(done)) == (286, True)


def test_a_checkpoint_is_listed_and_downloaded_from_its_good_copy(browser):
    note()
    checkpoint = write_checkpoint()
    local_checkpoints()[0].write_text("damaged")
    assert "Damaged or forged Signature valid" in words(browser.get("/audit/checkpoints/"))
    assert browser.get(f"/audit/checkpoints/{checkpoint.name}").content == checkpoint.content


def test_a_trail_shows_differences_to_a_viewer_and_more_to_an_auditor(rf, viewer, auditor, operator):
    note(operator, before={"keep": "90d"}, after={"keep": "30d"})
    note(operator, outcome=Outcome.REFUSED, reason="Too short.")
    note(subject=Subject("policy", 30), reason="Another policy.")
    seen = trail(rf, viewer)
    assert "operator edited the mail policy" in words(seen) and "Keep 90d 30d" in words(seen)
    for hidden in (operator.address, "/audit/", "Too short.", "Another policy."):
        assert hidden not in seen
    assert "/audit/?subject=policy%3A3" in trail(rf, auditor, '"policy" 3')


def test_a_trail_takes_three_queries(rf, viewer, django_assert_num_queries):
    write_history(12)
    with django_assert_num_queries(3):
        assert "step 0" in trail(rf, viewer)
