import pytest

from approvals.models import Request
from tests.support.described import as_described
from tests.support.people import api_of
from tests.support.work import approve

URL = "/api/v1/safeguards/"
DEFAULTS = {
    "minimum_dlq_days": 30,
    "approvals_required": 1,
    "request_expiry_hours": 72,
    "unapproved_rows_per_day": 0,
    "sensitive_payloads": True,
    "export_required": True,
    "export_keep_days": 365,
    "minimum_archive_days": 7,
}


def test_a_viewer_reads_them_and_cannot_change_them(viewer):
    api = api_of(viewer)
    assert as_described(api.get(URL), "safeguards/") == DEFAULTS
    assert api.patch(URL, {"minimum_dlq_days": 60}).status_code == 403


def test_what_was_read_can_be_sent_back_tightened(operator):
    api = api_of(operator)
    answer = api.patch(URL, api.get(URL).json() | {"minimum_dlq_days": 60})
    assert answer.status_code == 200
    assert as_described(answer, "safeguards/") == DEFAULTS | {"minimum_dlq_days": 60}


def test_a_change_that_loosens_anything_waits_as_a_whole(operator, approver):
    api, change = api_of(operator), {"minimum_dlq_days": 60, "export_required": False}
    assert list(api.patch(URL, change).json()) == ["reason"]
    answer = api.patch(URL, change | {"reason": "No room for exports"})
    assert (answer.status_code, as_described(answer, "safeguards/")["kind"]) == (202, "safeguards")
    assert api.get(URL).json() == DEFAULTS
    approve(approver, Request.objects.get())
    assert api.get(URL).json() == DEFAULTS | change


@pytest.mark.parametrize(
    "body",
    [
        {"minimum_dlq_days": -1},
        {"minimum_dlq_days": "60"},
        {"approvals_required": 4},
        {"approvals_required": 2},
        {"export_required": 0},
        {"minimum_days": 60},
    ],
)
def test_bad_input_names_its_field(operator, approver, body):
    answer = api_of(operator).patch(URL, body)
    assert (answer.status_code, list(answer.json())) == (400, list(body))


@pytest.mark.parametrize(("encoding", "status"), [("utf-8-sig", 200), ("utf-16", 400)])
def test_a_body_is_utf_8_with_or_without_a_mark(operator, encoding, status):
    body = '{"minimum_dlq_days": 45}'.encode(encoding)
    answer = api_of(operator).generic("PATCH", "/api/v1/safeguards/", body, "application/json")
    assert answer.status_code == status
