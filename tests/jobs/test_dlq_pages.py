import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from urllib.parse import parse_qs, urlsplit

import pytest

from retention.holds.services import place_hold
from retention.jobs.views import browser as views
from retention.store.errors import StoreTimeout
from retention.store.sql.store import SqlStore
from retention.web.preferences import TIME_ZONE_COOKIE
from tests.support.people import browser_of
from tests.support.reading import MARKUP, elements, form_values, links, queries_of, region, words

NOON = (datetime.now(UTC) - timedelta(days=90)).replace(hour=12, minute=0, second=0, microsecond=0)
PARTS = ("/dlq/", "/dlq/rows/", "/dlq/summary/", "/dlq/groups/")


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    monkeypatch.setattr(views, "_FIRST_PAINT_SECONDS", 60)


def listed(response):
    hrefs = [link["href"] for link in elements(response, "a") if link["href"].startswith("/jobs/dlq/")]
    return [query(href)["id"][0] for href in hrefs]


def query(url):
    return parse_qs(urlsplit(url).query)


def bars(response):
    chart = json.loads(elements(response, "canvas")[0]["data-chart"])
    return list(zip(chart["series"][0]["values"], chart["urls"], strict=True))


def time_out(*args, **options):
    raise StoreTimeout("The job store did not answer within 10 s.")


def test_an_empty_dlq_and_no_matches_differ(queue, viewer):
    browser = browser_of(viewer)
    assert "The DLQ is empty" in words(browser.get("/dlq/"))
    queue.add("dlq")
    page = browser.get("/dlq/?queues=billing")
    assert "The DLQ is empty" not in words(page)
    assert not listed(page)


def test_paging_goes_both_ways_through_a_tie(any_queue, viewer, monkeypatch):
    monkeypatch.setattr(views, "PAGE_SIZE", 3)
    ids = any_queue.add("dlq", 10, at=NOON)
    any_queue.add("dlq", queue="billing", at=NOON)
    browser = browser_of(viewer)
    pages = [browser.get("/dlq/?queues=mail")]
    while following := pages[-1].context["next_url"]:
        pages.append(browser.get(f"/dlq/{following}"))
    assert sorted(key for page in pages for key in listed(page)) == sorted(ids)
    for earlier, later in pairwise(pages):
        assert listed(browser.get(f"/dlq/{later.context['previous_url']}")) == listed(earlier)


def test_the_form_adds_a_value_and_a_chip_removes_one(queue, viewer):
    mail, billing, _ = (queue.add("dlq", queue=name, reason=99) for name in ("mail", "billing", "video"))
    browser = browser_of(viewer)
    sent = form_values(browser.get("/dlq/?queues=mail&failure_reasons=99"))
    page = browser.get("/dlq/", {**sent, "queues": [*sent["queues"], "billing"]})
    assert set(listed(page)) == {*mail, *billing}
    removers = {link.get("aria-label"): link["href"] for link in elements(page, "a")}
    assert "Remove the filter Reason: #99" in removers
    assert listed(browser.get(f"/dlq/{removers['Remove the filter Queue: mail']}")) == billing


def test_first_paint_counts_nothing(queue, viewer, monkeypatch):
    ids = queue.add("dlq")
    for slow in ("count", "summarize", "histogram", "table_size"):
        monkeypatch.setattr(SqlStore, slow, time_out)
    browser = browser_of(viewer)
    assert listed(browser.get("/dlq/")) == ids
    for url in ("/dlq/summary/", "/dlq/groups/"):
        assert "did not answer within 10 s" in words(region(browser, url))


def test_rows_that_are_slow_to_find_load_afterwards(queue, viewer, monkeypatch):
    ids, browser = queue.add("dlq", type="Rare"), browser_of(viewer)
    with monkeypatch.context() as patch:
        patch.setattr(SqlStore, "scan", time_out)
        page = browser.get("/dlq/?types=Rare")
    assert (page.status_code, listed(page)) == (200, [])
    assert listed(region(browser, elements(page, "div")[-1]["hx-get"])) == ids


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu"])
@pytest.mark.parametrize("step", [timedelta(seconds=1), timedelta(minutes=50), timedelta(days=11)])
def test_each_bar_leads_to_exactly_its_rows(queue, viewer, zone, step):
    queue.add("dlq", 6, at=NOON, step=step)
    queue.add("dlq", queue="billing", at=NOON)
    browser = browser_of(viewer)
    browser.cookies[TIME_ZONE_COOKIE] = zone
    after = (NOON + step).isoformat()
    drawn = [bar for bar in bars(browser.get("/dlq/summary/", {"queues": "mail", "after": after})) if bar[0]]
    assert sum(count for count, _ in drawn) == 5
    assert [len(listed(browser.get(url))) for _, url in drawn] == [count for count, _ in drawn]


def test_the_summary_takes_in_rows_of_any_year(queue, viewer):
    queue.add("dlq", at="0001-01-01 00:00:00.0000000")
    queue.add("dlq", at="9999-12-31 23:59:59.9999999")
    queue.add("dlq", age=timedelta(days=1))
    summary = region(browser_of(viewer), "/dlq/summary/")
    assert "Failed jobs 3 Past the minimum 1" in words(summary)
    assert sum(count for count, _ in bars(summary)) == 3


def test_a_group_leads_to_a_purge_or_a_hold_within_the_filter(queue, operator):
    queue.add("dlq", 3, reason=7, at=NOON)
    queue.add("dlq", 2, queue="billing", at=NOON)
    browser, before = browser_of(operator), (NOON + timedelta(days=1)).isoformat()
    groups = browser.get("/dlq/groups/", {"before": before})
    assert "mail SendMail Timeout 3" in words(groups)
    narrowed = {"queues": ["mail"], "types": ["SendMail"], "failure_reasons": ["7"], "before": [before]}
    assert query(links(groups, "Purge")[0]) == narrowed
    assert query(links(groups, "Hold")[0]) == {**narrowed, "table": ["dlq"]}
    by_reason = browser.get("/dlq/groups/?by=reason")
    assert query(links(by_reason, "Purge")[0]) == {"all_queues": ["true"], "failure_reasons": ["7"]}
    for link in ("Purge", "Hold"):
        filled = form_values(browser.get(links(by_reason, link)[0]))
        assert (filled["all_queues"], filled["failure_reasons"]) == (["on"], ["7"])


@pytest.mark.parametrize("name", ["", " ", "mail\nbilling"])
def test_a_group_that_no_filter_can_name_offers_no_purge(queue, operator, name):
    queue.add("dlq", type=name)
    groups = region(browser_of(operator), "/dlq/groups/")
    assert not links(groups, "Purge")
    assert "No filter can name this group" in words(groups)


def test_a_viewer_is_offered_nothing_to_do(queue, viewer):
    queue.add("dlq")
    browser = browser_of(viewer)
    assert "This needs the operator role" in words(page := browser.get("/dlq/"))
    assert "/dlq/purge/" not in page.text + browser.get("/dlq/groups/").text


def test_held_rows_are_marked_at_a_fixed_cost(queue, operator):
    browser, ids = browser_of(operator), queue.add("dlq", 2)
    place_hold(operator, table="dlq", filter={"ids": ids[:1]}, reason="Dispute")
    few = [queries_of(browser, url) for url in PARTS]
    for number in range(12):
        queue.add("dlq", queue=f"queue-{number}")
    assert [queries_of(browser, url) for url in PARTS] == few
    assert f"{ids[0]} Held" in (text := words(browser.get("/dlq/")))
    assert text.count("Held") == 1


def test_markup_in_names_is_text(queue, operator):
    queue.add("dlq", queue=MARKUP, type=MARKUP, id=f'">{MARKUP}')
    for url in ("/dlq/", "/dlq/groups/"):
        page = browser_of(operator).get(url, {"queues": MARKUP})
        assert MARKUP in words(page)
        assert not [image for image in elements(page, "img") if image["src"] == "x"]


def test_bad_filters_are_named(queue, viewer):
    browser = browser_of(viewer)
    for bad, field in [
        ({"after": "yesterday"}, "after"),
        ({"before": "0001-01-01T00:00+14:00"}, "before"),
        ({"after": "2026-02-01T00:00", "before": "2026-01-01T00:00"}, "after"),
        ({"failure_reasons": "Timeout"}, "failure_reasons"),
        ({"failure_reasons": "9" * 11}, "failure_reasons"),
        ({"ids": "x" * 51}, "ids"),
    ]:
        page = browser.get("/dlq/", bad)
        assert (page.status_code, list(page.context["form"].errors)) == (400, [field])
        assert browser.get("/dlq/groups/", bad).status_code == 400
    assert browser.get("/dlq/?older=nowhere").status_code == 400


def test_a_store_that_is_down_is_said_so(take_store_down, viewer):
    take_store_down()
    for url in PARTS:
        page = browser_of(viewer).get(url)
        assert (page.status_code, "The job store cannot be used" in words(page)) == (503, True)
