import gzip

import pytest

from approvals.models import Request
from retention.exports.verification import verify_due_exports
from retention.holds.services import place_hold
from tests.support.people import api_of, browser_of
from tests.support.work import approve, approved_purge, finish


@pytest.fixture
def run(queue, operator, approver, settings):
    settings.RETENTION_BATCH_SIZE = 2
    queue.add("dlq", 3)
    return finish(approved_purge(operator, approver))


def test_the_api_lists_size_and_expiry_and_pages_the_files(run, viewer, export_folder):
    api = api_of(viewer)

    [export] = api.get("/api/v1/exports/").json()["results"]

    size = sum(path.stat().st_size for path in export_folder.glob("*/*.age"))
    assert export.items() >= {"run": run.pk, "row_count": 3, "file_count": 2, "size": size}.items()
    assert export["expires_at"] > export["created_at"]
    assert api.get(f"/api/v1/exports/{run.pk}/").json() == export
    assert api.get("/api/v1/exports/?state=removed").json()["results"] == []
    first = api.get(f"/api/v1/exports/{run.pk}/files/?limit=1").json()
    assert [page["results"][0]["row_count"] for page in (first, api.get(first["next"]).json())] == [1, 2]


@pytest.mark.parametrize(
    ("route", "status"),
    [
        ("exports/99/", 404),
        (f"exports/{10**30}/files/", 404),
        ("runs/99/receipt/", 404),
        ("exports/?run=1", 400),
    ],
)
def test_what_is_not_there_is_said_so(run, viewer, route, status):
    assert api_of(viewer).get(f"/api/v1/{route}").status_code == status


def test_downloads_are_streamed_and_only_to_a_payload_reader(run, payload_reader, operator):
    def fetch(actor):
        return [
            api_of(actor).get(f"/api/v1/exports/{run.pk}/rows.jsonl.gz", HTTP_ACCEPT="application/gzip"),
            browser_of(actor).post(f"/exports/{run.pk}/rows/"),
            api_of(actor).get(f"/api/v1/exports/{run.pk}/files.tar"),
            browser_of(actor).post(f"/exports/{run.pk}/files/"),
        ]

    assert [response.status_code for response in fetch(operator)] == [403] * 4
    responses = fetch(payload_reader)
    bodies = [b"".join(response.streaming_content) for response in responses]
    assert [gzip.decompress(body).count(b"someone@example.com") for body in bodies[:2]] == [3, 3]
    assert [len(body) for body in bodies[2:]] == [
        int(response["Content-Length"]) for response in responses[2:]
    ]
    assert all("no-store" in response["Cache-Control"] for response in responses)


def test_verification_is_queued_and_its_result_shown(run, auditor, export_folder):
    damaged = min(export_folder.glob("*/*.age"))
    damaged.write_bytes(b"x")
    api, browser = api_of(auditor), browser_of(auditor)

    queued = api.post(f"/api/v1/exports/{run.pk}/verify/")
    assert (queued.status_code, queued.json()["verifying"]) == (202, True)
    assert "Files verified" in browser.get(f"/exports/{run.pk}/verifying/").text
    verify_due_exports()

    assert damaged.name in api.get(f"/api/v1/exports/{run.pk}/").json()["problem"]
    assert "truncated or replaced" in browser.get(f"/exports/{run.pk}/").text
    assert "1 export failed verification" in browser.get("/exports/").text


def test_deletion_by_api_needs_a_reason_and_an_approval(run, operator, approver, payload_reader):
    api, route = api_of(operator), f"/api/v1/exports/{run.pk}/delete/"
    assert list(api.post(route, {}).json()) == ["reason"]

    asked = api.post(route, {"reason": "Erasure"})

    assert (asked.status_code, asked.json()["kind"], asked.json()["state"]) == (
        202,
        "export_deletion",
        "pending",
    )
    request = Request.objects.get(pk=asked.json()["id"])
    assert "Approve deletion of 3 rows" in browser_of(approver).get(request.get_absolute_url()).text
    approve(approver, request)
    assert (
        api_of(payload_reader).get(f"/api/v1/exports/{run.pk}/files.tar").json()["code"] == "export_removed"
    )
    for page in ("/exports/?show=removed", f"/exports/{run.pk}/"):
        assert f"Deleted early on request {request.pk}" in browser_of(operator).get(page).text


def test_the_page_says_why_deletion_cannot_be_asked_for(run, operator):
    hold = place_hold(operator, table="dlq", filter={"all_queues": True}, reason="Legal")
    browser = browser_of(operator)

    refused = browser.post(f"/exports/{run.pk}/delete/", {"reason": "Erasure"})

    assert refused.status_code == 409
    for page in (refused, browser.get(f"/exports/{run.pk}/")):
        assert f"Hold {hold.pk} covers rows in this export." in page.text
