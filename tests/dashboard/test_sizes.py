"""A table's growth and its budget."""

from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone
from prometheus_client import generate_latest

from retention.audit.models import Entry
from retention.core.sizes import parse_size, spell_size
from retention.dashboard.gathering import gather
from retention.dashboard.metrics import ConsoleCollector
from retention.dashboard.models import Budget, PastSize, TableFigure
from retention.runs.models import Run
from retention.store.rows import TableSize
from retention.store.sql.store import SqlStore
from retention.store.tables import Table
from tests.support.described import as_described
from tests.support.people import api_of, browser_of
from tests.support.reading import form_values, words
from tests.support.work import approved_purge, clean, policy

pytestmark = pytest.mark.django_db

MB, GB, ARCHIVE = 1024**2, 1024**3, "/api/v1/tables/archive/"


@pytest.fixture
def count(queue, clocks, monkeypatch):
    """Each row takes a megabyte, since an engine's pages make real sizes move in steps."""
    monkeypatch.setattr(SqlStore, "table_size", lambda store, table: TableSize(0, queue.count(table) * MB))

    def count(added=0, **later):
        clocks.advance(**later)
        queue.add("archive", added)
        gather(Table.ARCHIVE)
        return TableFigure.objects.get(table="archive")

    return count


def test_sizes_as_people_write_them():
    for text in ("50 GB", "50gb", " 50\xa0GiB ", "50G", "50 ГБ", "51200 MB", "50,0 GB", 50 * GB):
        assert parse_size(text) == 50 * GB
    for text in ("1.5 TB", "1500 MB", "1.1 GB", "100 GB", "1025 B"):
        assert spell_size(parse_size(text)) == text
    for bad in ("50", "", "GB", "0 GB", "-1 GB", "1,500 MB", "1e3 GB", "5 GX", "1001 TB", 0, True, 1.5, []):
        with pytest.raises(ValidationError):
            parse_size(bad)


def test_growth_is_net_and_taken_over_whole_days(count, operator, viewer):
    count(10)
    assert count(5, hours=12).growth_rows is None
    assert "Known after a day of counts" in words(browser_of(viewer).get("/"))
    clean(operator, policy(operator), max_rows=4)
    assert count(1, hours=12).growth_rows == pytest.approx(2, rel=0.01)
    # Half a day has filled it again, which a count at the same hour yesterday also shows.
    figure = count(5, hours=12)
    assert (round(figure.growth_rows), round(figure.growth_bytes / MB)) == (2, 2)
    PastSize.objects.update(store="another")
    assert count(hours=1).growth_rows is None


def test_a_budget_gives_a_date_and_warns_and_deletes_nothing(count, queue, operator, viewer):
    api = api_of(operator)
    assert api.get(ARCHIVE).json()["row_count"] is None
    assert api.patch(ARCHIVE, {"budget": "100 MB"}).json()["budget_state"] == "unknown"

    def seen():
        titles = [item.title for item in browser_of(viewer).get("/").context["attention"]]
        state = api_of(viewer).get(ARCHIVE).json()["budget_state"]
        return state, " ".join(each for each in titles if "budget" in each)

    count(10)
    count(7, days=7)
    assert seen() == ("within", "")
    table = as_described(api_of(viewer).get("/api/v1/tables/"), "tables/")["results"][0]
    assert table["budget_reached_at"][:10] == str((timezone.now() + timedelta(days=83)).date())
    count(28, days=7)
    assert (seen()[0], "reaches its size budget around" in seen()[1]) == ("near", True)
    count(60, days=1)
    assert seen() == ("over", "Archive is over its size budget")
    assert (queue.count("archive"), Run.objects.count()) == (105, 0)
    scraped = dict(line.rsplit(" ", 1) for line in generate_latest(ConsoleCollector()).decode().splitlines())
    names = ("rows", "bytes", "budget_bytes")
    found = [float(scraped[f'retention_table_{name}{{table="archive"}}']) for name in names]
    assert found == [105, 105 * MB, 100 * MB]


def test_a_budget_is_set_and_removed_on_its_page_and_audited(operator):
    browser, api, url = browser_of(operator), api_of(operator), "/budgets/archive/"
    assert browser.post(url, {"budget": "50"}).status_code == 400
    for body in ({}, {"budget": "lots"}, {"budget": True}, {"budget": ""}):
        assert list(api.patch(ARCHIVE, body).json()) == ["budget"]
    assert browser.get("/budgets/hot/").status_code == api.get("/api/v1/tables/hot/").status_code == 404
    browser.post(url, {"budget": "50gb"})
    page = form_values(browser.get(url))
    assert page["budget"] == ["50 GB"]
    api.patch(ARCHIVE, {"budget": 60 * GB})
    assert browser.post(url, page).status_code == 409
    browser.post(url, {"budget": ""})
    changes = Entry.objects.filter(action="budget.change", outcome="ok").order_by("id")
    assert [entry.after["budget"] for entry in changes] == ["50 GB", "60 GB", None]
    assert not Budget.objects.exists()


def test_the_overview_says_when_a_planned_purge_starts(queue, operator, approver):
    queue.add("dlq")
    start = timezone.now() + timedelta(days=4)
    run = approved_purge(operator, approver, not_before=start)
    assert f"{run} Starts {start:%A}" in words(browser_of(operator).get("/"))
