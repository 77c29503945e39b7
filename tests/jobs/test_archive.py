import re
from datetime import UTC, datetime, timedelta

import pytest

from retention.holds.services import place_hold
from retention.jobs import services
from retention.jobs.views import browser as views
from retention.store.errors import StoreTimeout
from retention.store.filters import Filter, Selection
from retention.store.rows import TableSize
from retention.store.sql.store import SqlStore
from retention.store.tables import Table
from tests.support.people import api_of, browser_of
from tests.support.reading import elements, form_values, links, region, words

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    monkeypatch.setattr(views, "_FIRST_PAINT_SECONDS", 60)


def keys(page):
    return [row.key for row in page.context["rows"]]


def test_it_lists_archived_jobs_newest_first_and_no_failed_one(any_queue, viewer):
    ids = any_queue.add("archive", 3, step=HOUR)
    any_queue.add("archive", queue="billing")
    any_queue.add("dlq")

    page = browser_of(viewer).get("/archive/?queues=mail")
    first = api_of(viewer).get("/api/v1/archive/?queues=mail&limit=2").json()
    second = api_of(viewer).get(first["next"]).json()

    assert keys(page) == [row["id"] for row in first["results"] + second["results"]] == ids[::-1]
    assert second["next"] is None
    assert links(page, ids[0]) == [f"/jobs/archive/?id={ids[0]}"]
    assert "Reason" not in words(page) and "Root cause" not in words(page)


def test_an_empty_archive_says_so(queue, viewer):
    queue.add("dlq")
    assert "The archive is empty" in words(browser_of(viewer).get("/archive/"))


@pytest.mark.parametrize("query", ["failure_reasons=7", "causes=0123456789ab"])
def test_what_only_the_dlq_has_is_refused_and_not_passed_over(queue, viewer, query):
    queue.add("archive")
    browser = browser_of(viewer)
    page = browser.get(f"/archive/?{query}")
    assert page.status_code == 400 and "Only DLQ rows" in words(page)
    for part in ("rows/", "groups/", "export.csv", "ids.txt"):
        assert browser.get(f"/archive/{part}?{query}").status_code == 400
    for part in ("", "groups/", "export.csv"):
        assert api_of(viewer).get(f"/api/v1/archive/{part}?{query}").status_code == 400


def test_groups_are_by_queue_and_type(queue, viewer):
    queue.add("archive", 2)
    queue.add("archive", type="Digest")
    groups = api_of(viewer).get("/api/v1/archive/groups/?by=type").json()["results"]
    assert [(group["type"], group["row_count"]) for group in groups] == [("SendMail", 2), ("Digest", 1)]
    assert api_of(viewer).get("/api/v1/archive/groups/?by=reason").status_code == 400
    assert len(region(browser_of(viewer), "/archive/groups/?by=reason").context["groups"]) == 2


def test_an_operator_may_hold_and_never_purge(queue, operator):
    [key] = queue.add("archive")
    place_hold(operator, table="archive", filter={"ids": [key]}, reason="Disputed")
    browser = browser_of(operator)
    page, groups = browser.get("/archive/?queues=mail"), region(browser, "/archive/groups/")

    assert "Held" in words(page)
    assert "/purges/" not in page.text.partition("<main")[2] + groups.text
    assert [button["value"] for button in elements(page, "button") if "formaction" in button] == ["archive"]
    for address in (*links(page, "Place a hold"), *links(groups, "Hold")):
        form = browser.get(address)
        ticked = {box["name"]: box.get("value") for box in elements(form, "input") if "checked" in box}
        assert ticked["table"] == "archive" and form_values(form)["queues"] == ["mail"]


@pytest.mark.parametrize("table", ["dlq", "archive"])
def test_a_jobs_page_belongs_to_its_table(queue, viewer, table):
    [key] = queue.add(table)
    for job in (key, "gone"):
        page = browser_of(viewer).get(f"/jobs/{table}/?id={job}").text
        assert set(re.findall(r'href="([^"]*)"[^>]*aria-current', page)) == {f"/{table}/"}
        assert page.count(f'href="/{table}/"') == page.count('href="/holds/"') + 1  # the way back


def test_a_slow_search_by_type_is_explained(queue, viewer, monkeypatch):
    def time_out(*args, **options):
        raise StoreTimeout("Too slow.")

    monkeypatch.setattr(SqlStore, "scan", time_out)
    assert "no index on types" in words(browser_of(viewer).get("/archive/?types=Rare"))


@pytest.fixture
def large(queue, monkeypatch):
    """A job each hour for twenty days, of which a page counts at most 30."""
    monkeypatch.setattr(services, "MOST_COUNTED", 30)
    queue.add("archive", 480, at=datetime.now(UTC) - 500 * HOUR, step=HOUR)
    queue.add("archive", 3, queue="quiet", at=datetime.now(UTC) - 5000 * HOUR, step=1000 * HOUR)
    return queue


def test_a_large_archive_is_counted_only_for_its_latest_period_until_asked(large, viewer, monkeypatch):
    counts, count = [], SqlStore.count
    monkeypatch.setattr(SqlStore, "count", lambda *args: counts.append(found := count(*args)) or found)
    monkeypatch.setattr(SqlStore, "table_size", lambda *args: TableSize(483, None))
    browser = browser_of(viewer)

    summary, groups = region(browser, "/archive/summary/"), region(browser, "/archive/groups/")

    assert 1 < summary.context["total"].rows <= 30 and max(counts) <= 30
    assert "only the jobs since" in words(summary) and "Groups since" in words(groups)
    [(group, _query)] = groups.context["groups"]
    assert len(keys(browser.get(links(groups, "Show")[0]))) == group.rows == summary.context["total"].rows

    whole = browser.get(links(summary, "Count them all")[0])
    summary, groups = (region(browser, part["hx-get"]) for part in elements(whole, "div") if "hx-get" in part)
    assert (
        summary.context["total"].rows == sum(group.rows for group, _query in groups.context["groups"]) == 483
    )
    assert "only the jobs since" not in words(summary)


def test_a_small_part_of_a_large_archive_is_counted_whole(large, db):
    recent = Filter(after=datetime.now(UTC) - 30 * HOUR)
    with services.looking(10) as store:
        for chosen in (Filter(queues=("quiet",)), Filter(ids=("a",)), Filter(queues=("none",)), recent):
            selection = Selection(Table.ARCHIVE, chosen)
            assert services.quick_to_count(store, selection) == selection
        # Finding a rare type reads as many rows as counting them all.
        by_type = services.quick_to_count(store, Selection(Table.ARCHIVE, Filter(types=("Rare",))))
    assert by_type.filter.after > datetime.now(UTC) - 50 * HOUR
