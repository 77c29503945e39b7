"""The causes on the DLQ's page, and a cause's own page."""

from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from retention.causes.models import Index, RootCause
from retention.causes.services import add_note, mark_causes
from retention.causes.views import listing
from retention.worker.health import write_heartbeat
from tests.support.causes import cause_id, index, trace
from tests.support.people import browser_of
from tests.support.reading import MARKUP, elements, form_values, links, queries_of, region, words

OLD, NEW = trace("System.TimeoutException", "Acme.Mail.Smtp.Send"), trace("System.NullReferenceException")
PAGE = f"/dlq/causes/{cause_id(OLD)}/"


@pytest.fixture
def failures(db, queue):
    queue.add("dlq", 30, error_details=OLD)
    queue.add("dlq", 5, queue="billing", type="Acme.Jobs.Charge", error_details=OLD)
    queue.add("dlq", 2, age=timedelta(hours=3), error_details=NEW)
    index()


def listed(page):
    return [box["value"] for box in elements(page, "input") if (box.get("name"), box["type"]) == BOX]


BOX = ("causes", "checkbox")


def add_many(queue, count, **columns):
    for number in range(count):
        queue.add(
            "dlq", error_details=trace(frame=f"Acme.Step{number}.{columns.get('queue', 'Run')}"), **columns
        )


def test_the_dlq_opens_on_its_causes_with_a_small_new_one_first(failures, viewer):
    page = browser_of(viewer).get("/dlq/")

    assert listed(page) == [cause_id(NEW), cause_id(OLD)]
    assert "2 causes 37 failed jobs New or returned: 1" in words(page)
    assert "mail, billing · SendMail, Charge Stopped" in words(page)
    assert "It broke" not in page.text
    assert "hx-get" not in page.text  # nothing is counted, and nothing polls
    assert "/dlq/purge/" not in page.text


def test_the_groups_are_one_click_away(failures, viewer):
    browser = browser_of(viewer)

    page = browser.get(*links(browser.get("/dlq/?queues=billing"), "Timeline and groups"))

    assert listed(page) == []
    assert "/dlq/groups/?by=all&amp;queues=billing" in page.text


def test_the_causes_and_their_actions_keep_to_the_filter(failures, operator):
    page = browser_of(operator).get("/dlq/?queues=billing")

    assert "1 cause 5 failed jobs" in words(page)
    [purge] = [link["href"] for link in elements(page, "a") if link.get("title") == "Purge its jobs"]
    assert parse_qs(urlsplit(purge).query) == {"queues": ["billing"], "causes": [cause_id(OLD)]}
    assert form_values(region(browser_of(operator), "/dlq/causes/table/?queues=billing")) == {
        "queues": ["billing"]
    }


def test_all_but_the_new_can_be_purged_in_one_step(failures, operator):
    [link] = links(browser_of(operator).get("/dlq/"), "Purge all but the new and returned")

    assert parse_qs(urlsplit(link).query)["causes"] == [cause_id(OLD)]


def test_it_says_how_many_are_not_indexed_and_why_and_refreshes_until_done(failures, queue, viewer):
    browser = browser_of(viewer)
    queue.add("dlq", 3, age=timedelta(minutes=1), error_details=NEW)

    page = browser.get("/dlq/")
    assert "3 jobs are still to be indexed" in words(page)
    assert "No worker is running" in words(page)
    assert "data-polls" in page.text
    assert "3 jobs are still to be indexed" in words(region(browser, f"{PAGE}jobs/"))

    write_heartbeat()
    Index.objects.update(problem="The job store is busy.")
    polled = region(browser, "/dlq/causes/table/")
    assert (polled.status_code, "The job store is busy." in words(polled)) == (200, True)

    index()
    polled = region(browser, "/dlq/causes/table/")
    assert (polled.status_code, "indexed" in words(polled)) == (286, False)


def test_a_large_dlq_adds_up_a_filter_after_the_page_has_opened(failures, viewer, monkeypatch):
    monkeypatch.setattr(listing, "_ADDED_UP_AT_ONCE", 10)
    browser = browser_of(viewer)

    page = browser.get("/dlq/?queues=billing")

    assert listed(page) == []
    [later] = [each for each in elements(page, "div") if each.get("id") == "causes"]
    assert later["hx-trigger"].startswith("load")
    assert listed(region(browser, later["hx-get"])) == [cause_id(OLD)]
    assert len(listed(browser.get("/dlq/"))) == 2


def test_many_new_causes_leave_room_for_the_largest_and_all_can_be_paged(
    failures, queue, viewer, monkeypatch
):
    browser = browser_of(viewer)
    queries = queries_of(browser, "/dlq/causes/")
    add_many(queue, 20, age=timedelta(hours=1))
    index()
    monkeypatch.setattr(listing, "PAGE_SIZE", 15)

    top = listed(browser.get("/dlq/"))
    pages = [listed(browser.get(f"/dlq/causes/?page={number}")) for number in (1, 2)]

    assert (len(top), top[-1]) == (listing.TOP, cause_id(OLD))
    assert sorted(pages[0] + pages[1]) == sorted(RootCause.objects.values_list("pk", flat=True))
    assert queries_of(browser, "/dlq/causes/") == queries


def test_a_cause_has_a_page_with_its_places_jobs_and_actions(failures, operator):
    browser, query = browser_of(operator), f"all_queues=true&causes={cause_id(OLD)}"

    page, jobs = browser.get(PAGE), region(browser, f"{PAGE}jobs/")

    assert "Queues mail 30 billing 5" in words(page)
    assert links(page, "Request a purge") == [f"/dlq/purge/?{query}"]
    assert links(page, "Place a hold") == [f"/holds/new/?table=dlq&{query}"]
    assert "Search Query Acme.Mail.Smtp.Send" in words(page)
    assert len(elements(jobs, "code")[0]["text"].split()) == 35


def test_a_cause_with_no_rows_keeps_its_page_and_notes(failures, queue, operator):
    add_note(operator, cause_id(OLD), text=MARKUP)
    mark_causes(operator, [cause_id(OLD)], mark="fixed")
    queue.execute(f"DELETE FROM {queue.name('JobsDLQ')}")
    index()
    browser = browser_of(operator)

    page = browser.get(PAGE)

    assert "No job in the DLQ has this cause" in words(page)
    assert MARKUP in words(page)
    assert MARKUP not in page.text
    assert "operator marked it as fixed" in words(page)
    assert PAGE in browser.get("/dlq/causes/").text


@pytest.mark.parametrize("path", ["0123456789ab/", "0123456789ab/jobs/", "0123456789ab/messages/", "x/"])
def test_an_unknown_cause_is_not_found(failures, viewer, path):
    assert browser_of(viewer).get(f"/dlq/causes/{path}").status_code == 404


def test_several_are_marked_together(failures, operator):
    browser = browser_of(operator)
    form = form_values(browser.get("/dlq/causes/mark/", {"causes": [cause_id(OLD), cause_id(NEW)]}))

    answer = browser.post("/dlq/causes/mark/", form | {"mark": "known", "note": "Seen"})

    assert answer.url == "/dlq/"
    assert list(RootCause.objects.values_list("mark", "notes__text")) == [("known", "Seen")] * 2


def test_a_mark_that_changed_since_the_page_was_shown_is_not_overwritten(failures, operator):
    browser = browser_of(operator)
    form = form_values(browser.get(PAGE)) | {"mark": "known"}
    mark_causes(operator, [cause_id(OLD)], mark="fixed")

    assert browser.post("/dlq/causes/mark/", form).status_code == 409
    assert RootCause.objects.get(pk=cause_id(OLD)).mark == "fixed"
    assert browser.post("/dlq/causes/mark/", form_values(browser.get(PAGE)) | {"mark": "clear"}).url == PAGE
    assert RootCause.objects.get(pk=cause_id(OLD)).mark == ""


def test_an_empty_note_is_refused_and_another_is_shown(failures, operator):
    browser = browser_of(operator)

    assert browser.post(f"{PAGE}notes/", {"text": " "}).status_code == 400
    assert "Ask the mail team" in words(
        browser.post(f"{PAGE}notes/", {"text": "Ask the mail team"}, follow=True)
    )


def test_messages_show_only_in_the_answer_to_a_reveal(failures, payload_reader):
    browser = browser_of(payload_reader)

    assert "It broke" in browser.post(f"{PAGE}reveal/").text
    assert "It broke" not in browser.get(PAGE).text + browser.get(f"{PAGE}messages/").text
