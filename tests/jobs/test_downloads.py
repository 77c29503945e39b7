import csv
import io
from datetime import UTC, datetime
from itertools import product

import pytest
from django.core.exceptions import ValidationError

from retention.core import shares, spreadsheets
from retention.filters.id_lists import read_id_file
from retention.jobs import downloads
from retention.store.errors import StoreError
from tests.support.causes import cause_id, index, trace
from tests.support.people import api_of, browser_of
from tests.support.reading import links

NOON = datetime(2020, 5, 1, 12, tzinfo=UTC)
AWKWARD = [
    "=1+1",
    "-5",
    "'-5",
    "@a",
    "a;=b",
    "a,b",
    'say "x"',
    "'q'",
    " lead",
    "# 1",
    "id",
    "{b}",
    "a\r\nb",
    "\tt",
]


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(downloads, "ROWS_AT_ONCE", 3)


def content(response):
    assert response.status_code == 200
    return b"".join(response.streaming_content)


def table_in(response):
    return list(csv.DictReader(io.StringIO(content(response).decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("table", ["dlq", "archive"])
@pytest.mark.parametrize("count", [0, 6, 7])
def test_each_matching_job_comes_once_through_a_tie(queue, viewer, table, count):
    ids = queue.add(table, count, at=NOON) if count else []
    queue.add(table, queue="billing")

    answer = api_of(viewer).get(f"/api/v1/{table}/export.csv?queues=mail", headers={"Accept": "text/csv"})
    listed = content(browser_of(viewer).get(f"/{table}/ids.txt?queues=mail")).decode().splitlines()

    assert [row["id"] for row in table_in(answer)] == listed
    assert sorted(listed) == sorted(ids)
    assert "attachment" in answer["Content-Disposition"] and answer["Cache-Control"] == "no-store"


def test_the_buttons_give_the_filters_jobs_less_what_is_sensitive(any_queue, viewer):
    personal = dict.fromkeys(["payload", "tags", "created_by", "last_modified_by"], "ann@example.com")
    ids = any_queue.add("dlq", 4, at=NOON, reason=7, error_details=trace(), **personal)
    any_queue.add("dlq", queue="billing")
    index()
    browser = browser_of(viewer)
    page = browser.get("/dlq/rows/?queues=mail")

    rows = table_in(browser.get(links(page, "Download CSV")[0]))

    assert {row.pop("id") for row in rows} == set(ids)
    assert (
        rows[0]
        == rows[3]
        == {
            "queue": "mail",
            "type": "SendMail",
            "ended_at": "2020-05-01T12:00:00.000000Z",
            "failure_reason": "Timeout",
            "cause": cause_id(trace(), 7),
        }
    )
    assert set(content(browser.get(links(page, "Download the ids")[0])).decode().split()) == set(ids)


def test_by_cause_a_job_that_leaves_meanwhile_repeats_no_other(queue, viewer):
    ids = queue.add("dlq", 8, at=NOON, error_details=trace())
    queue.add("dlq", 2, at=NOON, error_details=trace(frame="Acme.Other.Run"))
    index()
    chunks = iter(browser_of(viewer).get(f"/dlq/ids.txt?causes={cause_id(trace())}").streaming_content)

    listed = next(chunks).decode().split()
    queue.requeue(listed[-1])
    index()
    listed += b"".join(chunks).decode().split()

    assert sorted(listed) == sorted(ids)


@pytest.mark.parametrize("table", ["dlq", "archive"])
def test_awkward_ids_are_safe_in_a_spreadsheet_and_are_read_back_exactly(queue, viewer, table):
    for key in AWKWARD:
        queue.add(table, id=key, queue="=cmd()", type="id")
    browser = browser_of(viewer)

    file = content(browser.get(f"/{table}/export.csv"))

    assert sorted(read_id_file(file).written) == sorted(read_id_file(file + file).written) == sorted(AWKWARD)
    cells = [cell for row in table_in(browser.get(f"/{table}/export.csv")) for cell in row.values()]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@\t"))]
    listed = content(browser.get(f"/{table}/ids.txt"))
    assert len(listed.splitlines()) == len(AWKWARD)
    assert sorted(read_id_file(listed).written) == sorted(AWKWARD)


def test_every_guarded_cell_can_be_told_back():
    texts = ["".join(text) for size in range(1, 6) for text in product("'=; \ta", repeat=size)]
    [cells] = csv.reader([spreadsheets.rows([texts]).decode()])
    assert list(map(spreadsheets.original, cells)) == texts


@pytest.mark.parametrize("name", ["export.csv", "ids.txt"])
def test_a_store_that_fails_midway_never_leaves_a_file_that_looks_whole(queue, viewer, name):
    queue.add("dlq", 7)
    chunks, received = browser_of(viewer).get(f"/dlq/{name}").streaming_content, []
    queue.drop_tables()

    with pytest.raises(StoreError):
        received.extend(chunks)

    assert b"".join(received).splitlines()[-1].startswith(b"INCOMPLETE")
    with pytest.raises(ValidationError, match="longer than 50"):
        read_id_file(b"".join(received))


def test_a_store_that_fails_at_once_gives_an_error_and_no_file(queue, viewer):
    queue.drop_tables()
    answer = api_of(viewer).get("/api/v1/dlq/export.csv", headers={"Accept": "text/csv"})
    assert answer.status_code == 503 and answer["Content-Type"] == "application/json"


def test_it_takes_a_place_among_the_downloads(queue, viewer, monkeypatch):
    monkeypatch.setattr(shares, "DOWNLOADS", shares.Share(working=0, waiting=0, message="Too many."))
    assert api_of(viewer).get("/api/v1/archive/export.csv").status_code == 503
