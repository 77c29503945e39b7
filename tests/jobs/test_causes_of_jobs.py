import pytest

from retention.causes.models import RootCause
from retention.jobs.views import browser as views
from tests.support.causes import cause_id, index, trace
from tests.support.people import api_of, browser_of
from tests.support.reading import elements, region, words

NULL = trace("System.NullReferenceException", "Acme.Billing.Invoice.Total", "card 4111")
CAUSE = cause_id(NULL)


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    monkeypatch.setattr(views, "_FIRST_PAINT_SECONDS", 60)


@pytest.fixture
def nulls(queue, db):
    queue.add("dlq", 3, error_details=trace())
    ids = queue.add("dlq", 2, error_details=NULL)
    index()
    return ids


def causes_linked(page):
    return [link["href"].split("/")[3] for link in elements(page, "a") if "/dlq/causes/" in link["href"]]


def test_lists_counts_and_the_api_answer_a_filter_by_cause(nulls, viewer):
    browser, api, query = browser_of(viewer), api_of(viewer), f"?causes={CAUSE}"

    rows = region(browser, f"/dlq/rows/{query}")

    assert {row.key for row in rows.context["rows"]} == set(nulls)
    assert causes_linked(rows) == [CAUSE, CAUSE] and "no cause yet" not in words(rows)
    assert region(browser, f"/dlq/summary/{query}").context["total"].rows == 2
    [(group, narrowed)] = region(browser, f"/dlq/groups/{query}").context["groups"]
    assert group.rows == 2 and f"causes={CAUSE}" in narrowed
    assert {row["id"] for row in api.get(f"/api/v1/dlq/{query}").json()["results"]} == set(nulls)
    assert api.get(f"/api/v1/dlq/groups/{query}").json()["results"][0]["row_count"] == 2
    assert api.get("/api/v1/dlq/?causes=").status_code == 400


def test_jobs_that_are_not_indexed_yet_are_owned_up_to(nulls, queue, viewer):
    queue.add("dlq", error_details=NULL)
    browser = browser_of(viewer)

    assert "Not indexed yet" in words(browser.get("/dlq/"))
    assert "1 job has no cause yet" in words(browser.get(f"/dlq/?causes={CAUSE}"))
    download = api_of(viewer).get(f"/api/v1/dlq/export.csv?causes={CAUSE}")
    assert download["Unindexed-Rows"] == "1"
    assert b"".join(download.streaming_content).count(CAUSE.encode()) == 2


@pytest.mark.parametrize("padding", [0, 100_000])
def test_a_job_shows_its_cause_before_it_is_indexed_and_keeps_its_message(any_queue, viewer, padding):
    [key] = any_queue.add("dlq", error_details=NULL.replace("card", "x" * padding + " card"))

    page = browser_of(viewer).get(f"/jobs/dlq/?id={key}")
    answer = api_of(viewer).get(f"/api/v1/jobs/dlq/?id={key}")

    assert answer.json()["cause"] == {
        "id": CAUSE,
        "exception": "System.NullReferenceException",
        "frame": "Acme.Billing.Invoice.Total",
    }
    assert "NullReferenceException" in words(page) and "card 4111" not in page.text + answer.text
    assert not causes_linked(page) and not RootCause.objects.exists()
    index()
    assert causes_linked(browser_of(viewer).get(f"/jobs/dlq/?id={key}")) == [CAUSE]


def test_an_archived_job_has_none(queue, viewer):
    [key] = queue.add("archive")
    assert api_of(viewer).get(f"/api/v1/jobs/archive/?id={key}").json()["cause"] is None
