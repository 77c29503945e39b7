"""The hold and purge forms, opened on a cause's jobs or a search's results."""

from datetime import timedelta

import pytest

from approvals.models import Request
from retention.accounts.models import Role
from retention.filters import views
from retention.holds.models import Hold
from retention.searches.models import Search
from retention.searches.services import start_search
from retention.searches.tasks import work
from tests.support.causes import cause_id, index, trace
from tests.support.people import api_of, browser_of, person
from tests.support.reading import elements, form_values, words

HOLD, PURGE = "/holds/new/", "/dlq/purge/"
SMTP, TEXT = trace("Acme.SmtpException"), "zq7marker4711"
BY_SMTP = {"causes": cause_id(SMTP)}


@pytest.fixture
def reader(db):
    return person("rita", Role.OPERATOR, Role.PAYLOAD_READER)


def search_of(actor, table="dlq"):
    search = start_search(actor, table=table, text=TEXT)
    work(60)
    return {"search": search.pk}


def press(browser, page):
    ticked = {each["name"]: each["value"] for each in elements(page, "input") if "checked" in each}
    values = form_values(page) | ticked  # of radio buttons, only that one
    return browser.post(page.wsgi_request.path, {**values, "reason": "Dispute"})


def held():
    return set(Hold.objects.get().ids.values_list("key", flat=True))


def test_a_hold_on_a_cause_takes_the_ids_that_its_page_counted(queue, operator):
    meant = queue.add("dlq", 3, error_details=SMTP) + queue.add("dlq", id="a, b", error_details=SMTP)
    queue.add("dlq", error_details=SMTP, queue="billing")
    queue.add("dlq", error_details=trace())
    index()
    browser = browser_of(operator)
    page = browser.get(HOLD, {**BY_SMTP, "table": "dlq", "queues": "mail"})
    assert "4 jobs, by their ids" in words(page) and "later are not held" in words(page)
    assert "behind" not in words(page)

    queue.add("dlq", 2, error_details=SMTP, age=timedelta(hours=1))
    assert "Jobs still to be indexed: 2" in words(browser.get(HOLD, BY_SMTP))
    index()
    assert press(browser, page).status_code == 302
    assert (held(), Hold.objects.get().conditions) == (set(meant), {"all_queues": True})


def test_where_a_cause_gives_no_ids_there_is_no_form(queue, operator, monkeypatch):
    monkeypatch.setattr(views, "MAX_IDS", 2)
    queue.add("dlq", 3, error_details=SMTP)
    browser = browser_of(operator)
    assert "Try again soon" in words(browser.get(HOLD, BY_SMTP))
    index()
    for query, status, said in [
        (BY_SMTP, 409, "Hold one period at a time"),
        ({"causes": "0123456789ab"}, 409, "no ids to hold"),
        ({"causes": "nonsense"}, 400, "not a cause's id"),
        ({**BY_SMTP, "table": "archive"}, 400, "Only DLQ rows"),
    ]:
        page = browser.get(HOLD, {**query, "all_queues": "true"})
        assert (page.status_code, said in words(page), "form" in page.context) == (status, True, False)


def test_a_hold_itself_refuses_causes(queue, operator):
    chosen = {"causes": [cause_id(SMTP)], "all_queues": True}
    answer = api_of(operator).post("/api/v1/holds/", {"table": "dlq", "filter": chosen, "reason": "Dispute"})
    assert "give the jobs' ids instead" in answer.json()["filter"][0]
    page = browser_of(operator).post(HOLD, {"table": "dlq", **chosen, "reason": "Dispute"})
    assert (page.status_code, Hold.objects.exists()) == (400, False)


@pytest.mark.parametrize("table", ["dlq", "archive"])
def test_a_search_becomes_a_hold_in_its_own_table(queue, reader, table):
    meant = queue.add(table, 2, tags=TEXT)
    queue.add(table)
    browser = browser_of(reader)
    page = browser.get(HOLD, search_of(reader, table))
    assert TEXT not in page.text
    press(browser, page)
    assert (Hold.objects.get().table, held()) == (table, set(meant))


def test_a_search_becomes_a_purge_and_a_long_list_is_folded(queue, reader):
    queue.add("dlq", 1001, tags=TEXT)
    queue.add("dlq")
    browser = browser_of(reader)
    page = browser.get(PURGE, search_of(reader))
    assert "1,001 jobs, by their ids" in words(page) and "the long list of ids" in words(page)
    press(browser, page)
    assert Request.objects.get().terms["filter"]["id_count"] == 1001


def test_a_search_that_cannot_be_used_says_why(queue, reader, operator):
    browser, empty = browser_of(reader), search_of(reader)
    queue.add("dlq", 3, tags=TEXT)
    queue.add("archive", tags=TEXT)
    found, archived = search_of(reader), search_of(reader, "archive")
    unfinished = start_search(reader, table="dlq", text=TEXT)
    assert {browser_of(operator).get(url, found).status_code for url in (HOLD, PURGE)} == {403}
    assert [browser.get(PURGE, {"search": given}).status_code for given in ("", "x", 999)] == [400, 400, 404]
    for query, said in [
        (empty, "found no jobs"),
        (archived, "deletes only from the DLQ"),
        ({"search": unfinished.pk}, "not ended yet"),
        ({**found, **BY_SMTP}, "not both"),
    ]:
        assert said in words(browser.get(PURGE, query))


def test_the_form_says_when_a_search_does_not_list_every_match(queue, reader):
    queue.add("dlq", 3, tags=TEXT)
    browser, query = browser_of(reader), search_of(reader)
    assert "stopped before" not in words(browser.get(HOLD, query))
    Search.objects.update(state="cancelled", row_count=10)
    said = words(browser.get(HOLD, query))
    assert "stopped before the end" in said and "lists only the oldest of the 10 jobs" in said
