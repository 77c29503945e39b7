from datetime import timedelta

import pytest

from retention.searches import tasks
from retention.searches.models import Search
from retention.searches.services import start_search
from tests.support.browser import check_page, see
from tests.support.moving import another_store, switch_to
from tests.support.people import api_of, browser_of, person
from tests.support.searches import found, one_turn, searched

TEXT = "zq7marker4711"
API = "/api/v1/searches/"
POLL = {"HX-Request": "true"}


@pytest.fixture
def reader(db):
    return person("reader", "payload_reader", "operator")


@pytest.fixture
def ids(queue):
    queue.add("dlq", 2)
    return queue.add("dlq", 5, step=timedelta(seconds=1), queue="billing", tags=TEXT)


def test_the_api_from_start_to_results(ids, payload_reader):
    api = api_of(payload_reader)
    started = api.post(API, {"table": "dlq", "text": TEXT.upper()})
    assert (started.status_code, started.json()["state"]) == (202, "queued")
    tasks.work()

    address = f"{API}{started.json()['id']}/"
    search, listed = api.get(address).json(), api.get(API).json()
    first = api.get(f"{address}jobs/?limit=3").json()
    jobs = first["results"] + api.get(first["next"]).json()["results"]

    assert (search["state"], search["row_count"], search["rows_read"]) == ("succeeded", 5, 7)
    assert listed["results"] == [search]
    assert [(job["id"], job["matched"]) for job in jobs] == [(id, ["tags"]) for id in reversed(ids)]
    assert TEXT not in str([started.json(), search, jobs]).lower()


def test_the_api_cancels_once(ids, payload_reader):
    api, search = api_of(payload_reader), start_search(payload_reader, table="dlq", text=TEXT)
    assert api.post(f"{API}{search.pk}/cancel/").json()["state"] == "cancelled"
    assert api.post(f"{API}{search.pk}/cancel/").status_code == 409


@pytest.mark.parametrize(
    "wrong",
    [
        {"text": "   "},
        {"text": " ab "},
        {"text": TEXT * 100},
        {"text": f"{TEXT}\0"},
        {"text": 4711},
        {"text": None},
        {"table": "metrics"},
        {"table": ["dlq"]},
        {"filter": []},
        {"filter": {"queues": []}},
        {"filter": {"failure_reasons": [7]}},
        {"filter": {"causes": ["0123456789ab"]}},
        {"txet": TEXT},
    ],
)
def test_bad_input_is_named_and_not_quoted(queue, payload_reader, wrong):
    answer = api_of(payload_reader).post(API, {"table": "archive", "text": TEXT, **wrong})
    assert (answer.status_code, list(answer.json())) == (400, list(wrong))
    assert TEXT not in answer.text and not Search.objects.exists()


def test_the_pages_from_form_to_actions(ids, reader, small_pages):
    browser = browser_of(reader)
    started = browser.post("/searches/new/", {"table": "dlq", "text": TEXT, "queues": "billing"}, follow=True)
    search = Search.objects.get()
    address = search.get_absolute_url()
    assert started.redirect_chain == [(address, 302)] and "No worker is running" in started.text

    one_turn(search, 0)
    running = browser.get(f"{address}progress/", headers=POLL)
    assert running.status_code == 200 and "3 of about 5" in running.text and "?search=" not in running.text

    one_turn(search)
    ended = browser.get(f"{address}progress/", headers=POLL)
    assert ended.status_code == 286 and f"/jobs/dlq/?id={ids[0]}" in ended.text
    assert f"/holds/new/?search={search.pk}" in ended.text and f"/purge/?search={search.pk}" in ended.text
    assert browser.get(f"{address}ids.txt").getvalue().decode().split() == ids
    pages = [started, running, ended, browser.get("/searches/")]
    assert TEXT not in str([[page.text for page in pages], dict(browser.session), browser.cookies])


def test_a_list_hands_its_filter_to_the_form(queue, reader):
    queue.add("archive", queue="billing")
    browser, link = browser_of(reader), "/searches/?table=archive&amp;queues=billing"
    assert link in browser.get("/archive/?queues=billing").text

    page = browser.get(f"{link.replace('amp;', '')}&text={TEXT}").text
    assert "<details open>" in page and "billing</textarea>" in page and "Search the archive" in page
    assert f'value="{TEXT}"' not in page


def test_a_refused_form_says_why_and_is_not_cached(queue, reader):
    page = browser_of(reader).post("/searches/new/", {"table": "dlq", "text": "ab"})
    assert page.status_code == 400 and "at least 3 characters" in page.text
    assert "no-store" in page["Cache-Control"]


def test_without_the_role_the_page_says_why_and_lists_nothing(ids, reader, operator):
    search = searched(reader, TEXT)
    page = browser_of(operator).get("/searches/").text
    assert "needs the payload reader role" in page and search.get_absolute_url() not in page


def test_the_archive_offers_no_purge(queue, reader):
    queue.add("archive", tags=TEXT)
    page = browser_of(reader).get(searched(reader, TEXT, "archive").get_absolute_url()).text
    assert "Place a hold" in page and "Request a purge" not in page


def test_partial_results_are_called_so(ids, reader, small_pages, monkeypatch):
    monkeypatch.setattr(tasks, "MOST_KEPT", 1)
    search = start_search(reader, table="dlq", text=TEXT, filter={"queues": ["billing"]})
    one_turn(search, 0)
    page = browser_of(reader).post(f"{search.get_absolute_url()}cancel/", follow=True).text
    assert "other jobs may match too" in page and "Only the oldest 1 are listed" in page


def test_results_from_another_store_are_withheld(ids, reader, settings, tmp_path):
    search = searched(reader, TEXT)
    switch_to(another_store(tmp_path), settings)

    page = browser_of(reader).get(search.get_absolute_url()).text
    assert "another job store" in page and ids[0] not in page
    assert api_of(reader).get(f"{API}{search.pk}/jobs/").status_code == 409


@pytest.mark.journey
def test_in_a_browser(page_of, ids, reader):
    page = page_of(reader, phone=True, dark=True)
    page.goto("/searches/")
    check_page(page)
    page.get_by_label("Text to look for").fill(TEXT)
    page.get_by_role("button", name="Search the DLQ").click()
    see(page, "Cancel the search")

    assert found(one_turn(Search.objects.get())) == ids

    see(page, "Download the ids")
    check_page(page)
