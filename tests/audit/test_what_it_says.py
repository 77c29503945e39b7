"""What the history, stories, trails and CSV say of real work, and of entries that were tampered with."""

import csv
import io
import re

import pytest
from django.db import connection

from retention.audit.actions import ACTIONS, Subject
from retention.audit.models import Entry, Outcome
from retention.core.actors import WORKER
from retention.policies.services import delete_policy
from retention.runs.pacing import change_pacing
from tests.audit.history import note, rehash, tamper, write_purge
from tests.audit.test_pages import words
from tests.support.people import api_of, browser_of
from tests.support.work import approved_purge, clean, finish, policy

BYLINE = "Requested by operator, approved by approver"


@pytest.fixture
def browser(auditor):
    return browser_of(auditor)


def rows_of(auditor):
    content = b"".join(api_of(auditor).get("/api/v1/audit/export.csv").streaming_content)
    return {row["action"]: row for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig")))}


def test_a_purge_is_its_requesters_everywhere(browser, queue, operator, approver, auditor, viewer):
    queue.add("dlq", 2)
    run = finish(approved_purge(operator, approver))
    start = Entry.objects.get(action="run.queue")
    pages = [browser.get(f"/audit/{path}") for path in ("", f"{start.id}/", f"story/?subject={start.thread}")]
    for page in map(words, [*pages, browser_of(viewer).get(run.get_absolute_url())]):
        assert f"{BYLINE} · Export: Yes" in page
        assert "operator started the run" in page and "approver started" not in page
    row = rows_of(auditor)["run.queue"]
    assert (row["requested_by"], row["approved_by"], row["copy"]) == ("operator", "approver", "all")
    assert (row["actor"], row["altered"]) == ("approver", "")


def test_a_dlq_cleanup_names_its_approver_and_its_export(browser, queue, operator, approver):
    queue.add("dlq", 2)
    rule = policy(operator, approver, table="dlq")
    run = clean(WORKER, rule)
    story = words(browser.get(f"/audit/story/?subject=run:{run.pk}"))
    assert "Approved by approver" in story and f"{BYLINE} · Export: Yes" in story
    of_policy = words(browser.get(f"/audit/story/?subject=request:{rule.approval_id}"))
    assert "operator created the policy" in of_policy and BYLINE in of_policy
    assert not re.search("Export:? ?No", story + of_policy)


@pytest.mark.parametrize("careful", [False, True], ids=["plainly", "with a new hash"])
def test_an_edited_entry_is_marked_wherever_it_shows(browser, operator, approver, auditor, careful):
    write_purge(operator, approver)
    note()
    story = "/audit/story/?subject=request:5"
    assert "altered" not in words(browser.get(story)).lower()
    tamper("""UPDATE audit_entry SET details = '{"deleted": 7}' WHERE id = 6""")
    if careful:
        rehash(6, 6, head=False)
    browser.post("/audit/verification/start/")
    assert "Rows deleted 7 Read from an altered entry" in words(browser.get(story))
    for path in ("/audit/", story):
        assert "Altered The worker finished" in words(browser.get(path))
    assert "Do not rely on what it says" in words(browser.get("/audit/6/"))
    assert [action for action, row in rows_of(auditor).items() if row["altered"]] == ["run.finish"]


def test_a_forged_approver_is_marked_on_the_entries_that_repeat_it(browser, operator, approver):
    write_purge(operator, approver)
    tamper("""UPDATE audit_entry SET details = '{"approvers": ["other"]}' WHERE id = 4""")
    assert re.search("approved by other · Export: \\w+ Read from an altered", words(browser.get("/audit/6/")))


@pytest.mark.parametrize("which", range(3))
def test_an_unreadable_time_breaks_no_page(browser, queue, operator, approver, auditor, which):
    times = {
        "sqlite": ["2026-13-01 00:00:00", "soon", "0001-01-01 00:00:00"],
        "postgresql": ["infinity", "20000-01-01", "0001-01-01 00:00:00+00"],
    }.get(connection.vendor, ["0001-01-01"] * 3)
    queue.add("dlq")
    run = finish(approved_purge(operator, approver))
    tamper(f"UPDATE audit_entry SET at = '{times[which]}' WHERE thread = '{run.thread}'")
    for path in (
        "/audit/",
        "/audit/?q=worker",
        f"/audit/story/?subject={run.thread}",
        run.get_absolute_url(),
    ):
        assert "Altered" in words(browser.get(path))
    for path in (f"/requests/{run.request_id}/", f"/runs/{run.pk}/receipt/", "/audit/verification/", "/"):
        assert browser.get(path).status_code == 200
    assert "does not match its hash" in words(browser.get(f"/audit/{run.entry_id}/"))
    assert rows_of(auditor)["run.finish"]["altered"] == "yes"
    for path in ("audit/", "audit/?after_id=0"):
        assert None in [entry["at"] for entry in api_of(auditor).get(f"/api/v1/{path}").json()["results"]]


def test_a_deleted_policy_keeps_a_page_with_its_history(queue, operator):
    rule = policy(operator)
    path, run = rule.get_absolute_url(), clean(operator, rule)
    delete_policy(operator, rule.pk)
    browser = browser_of(operator)
    assert f'href="{path}"' in browser.get(run.get_absolute_url()).content.decode()
    assert "operator deleted the policy archive/*" in words(browser.get(path))
    assert browser.get("/policies/999/").status_code == 404


def test_windows_refusals_and_actions_are_in_words(browser, operator):
    change_pacing(operator, values={"windows": [{"days": [0, 5], "start": "22:00", "end": "06:00"}]})
    note(operator, ACTIONS["invitation.create"], Subject("invitation"), outcome=Outcome.REFUSED)
    for path in ("/audit/", "/audit/story/?subject=pacing"):
        assert "Mon, Sat 22:00\N{EN DASH}06:00" in words(browser.get(path))
    page = browser.get("/audit/?action=invitation.create")
    assert "operator tried to invite someone" in words(page)
    assert '<option value="request.approve">Approved the request …</option>' in page.content.decode()
    assert "Remove the filter Action: Invited …" in page.content.decode()


def test_a_russian_story_has_no_english_of_the_consoles_own(browser, queue, operator, approver):
    queue.add("dlq", 2)
    run = finish(approved_purge(operator, approver, reason="Исправлено"))
    note(
        WORKER,
        ACTIONS["export.remove"],
        Subject("export", 1, "#1 (dlq)", run.thread),
        reason="Its time was up.",
    )
    page = browser.get(f"/audit/story/?subject={run.thread}", HTTP_ACCEPT_LANGUAGE="ru").content.decode()
    told = words(page[page.index('<ol class="timeline">') :].partition("</ol>")[0])
    assert not re.findall(r"\b(?:purge|dlq|time|Requested|Export\w*|Request)\b", told)
    assert "(удаление, DLQ)" in told
