"""What a job's page, its API and its trace say will become of it."""

from datetime import UTC, datetime, timedelta

import pytest

from retention.holds.services import place_hold
from retention.policies.services import change_policy
from tests.policies.pages import words
from tests.support.people import api_of, browser_of
from tests.support.work import policy

NOON = datetime(2090, 3, 1, 12, tzinfo=UTC)


def told(reader, table, key):
    found = api_of(reader).get(f"/api/v1/jobs/{table}/", {"id": key}).json()["retention"]
    assert api_of(reader).get("/api/v1/trace/", {"job_id": key}).json()["retention"] == found
    return found


@pytest.mark.large
def test_a_job_under_overlapping_policies(operator, approver, queue):
    [key] = queue.add("dlq", queue="Billing", reason=1, at=NOON)
    page = f"/jobs/dlq/?id={key}"
    assert told(operator, "dlq", key)["status"] == "no_policy"
    default = policy(operator, approver, table="dlq", keep="300d")
    cancelled = policy(operator, approver, table="dlq", failure_reason=1, keep="30d")
    billing = policy(operator, approver, table="dlq", queue="billing", keep="60d", schedule="0 2 * * *")

    assert told(operator, "dlq", key) == {
        "status": "scheduled",
        "policies": [billing.pk],
        "overruled": [default.pk, cancelled.pk],
        "goes_at": "2090-04-30T12:00:00Z",
        "run_at": "2090-05-01T02:00:00Z",
        "holds": [],
        "export_keep_days": 365,
    }
    shown = words(browser_of(operator).get(page))
    assert "30 days Gives way to “DLQ, queue billing”, which is longer" in shown
    assert "300 days Gives way to “DLQ, queue billing”, which is narrower" in shown
    assert "A copy is kept for 365 days" in shown

    change_policy(operator, cancelled.pk, terms={"keep": "60d"})
    assert told(operator, "dlq", key)["policies"] == [cancelled.pk, billing.pk]
    change_policy(operator, cancelled.pk, terms={"enabled": False})
    found = told(operator, "dlq", key)
    assert (found["status"], found["policies"], found["goes_at"]) == ("disabled", [], None)
    assert "which is disabled and so keeps its rows" in words(browser_of(operator).get(page))
    hold = place_hold(operator, table="dlq", filter={"ids": [key]}, reason="A dispute")
    found = told(operator, "dlq", key)
    assert (found["status"], found["holds"]) == ("held", [{"id": hold.pk, "until": None}])


def test_an_archived_job_in_its_trace_whatever_its_date(operator, queue):
    [key], [last] = queue.add("archive"), queue.add("archive", at=datetime(9999, 12, 1, 12, tzinfo=UTC))
    made = policy(operator)
    shown = words(browser_of(operator).get("/trace/", {"job_id": key}))
    assert "runs only when asked" in shown and "Passed its cutoff" in shown and "cannot be restored" in shown
    change_policy(operator, made.pk, terms={"schedule": "0 2 * * *"})
    soon = datetime.fromisoformat(told(operator, "archive", key)["run_at"]) - datetime.now(UTC)
    assert timedelta() < soon <= timedelta(days=1)
    assert told(operator, "archive", last)["run_at"] is None
    place_hold(operator, table="archive", filter={"all_queues": True}, younger_than="7y", reason="The law")
    assert told(operator, "archive", last)["run_at"] is None
