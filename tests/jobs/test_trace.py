from datetime import datetime

import pytest

from retention.core.actors import SHELL
from retention.exports.lifetime import request_removal
from retention.exports.verification import verify_export
from retention.runs.models import Run
from tests.support.people import api_of, browser_of
from tests.support.work import approve, approved_purge, clean, finish, one_slice, pending_purge, policy


@pytest.fixture
def trace(viewer):
    def ask(job_id):
        response = api_of(viewer).get("/api/v1/trace/", {"job_id": job_id})
        assert response.status_code == 200, response.text
        return response.json()

    return ask


@pytest.fixture
def run(queue, operator, approver):
    queue.add("dlq", id="job-1", reason=7)
    queue.add("dlq", id="job-2")
    return finish(approved_purge(operator, approver))


@pytest.mark.parametrize(("table", "status"), [("hot", "live"), ("archive", "archived"), ("dlq", "dlq")])
def test_a_job_in_the_store(queue, trace, viewer, table, status):
    [key] = queue.add(table)

    assert (trace(key)["status"], trace(key)["results"]) == (status, [])
    assert trace("nothing")["status"] == "not_found"
    assert browser_of(viewer).get("/trace/", {"job_id": key}).status_code == 200


@pytest.mark.parametrize("typed", ["job-1", "JOB-1", " job-1\r\n"])
def test_a_purged_job_says_when_by_which_run_and_on_whose_approval(run, trace, typed):
    answer = trace(typed)

    [found] = answer["results"]
    assert answer["status"] == "deleted"
    assert run.started_at <= datetime.fromisoformat(found["deleted_at"]) <= run.finished_at
    expected = {
        "run": run.pk,
        "request": run.request_id,
        "requested_by": "operator",
        "approved_by": ["approver"],
    }
    assert found.items() >= {**expected, "job_id": "job-1", "failure_reason": 7, "restorable": True}.items()


def test_a_job_that_a_policy_took_names_the_policys_approval(queue, operator, approver, trace):
    [failed], [archived] = queue.add("dlq"), queue.add("archive")
    agreed = policy(operator, approver, table="dlq")
    clean(operator, agreed), clean(operator, policy(operator, export=True))

    assert trace(failed)["results"][0].items() >= {"request": agreed.approval_id, "kind": "cleanup"}.items()
    assert (
        trace(archived)["results"][0].items()
        >= {"request": None, "approved_by": [], "restorable": True}.items()
    )


def test_a_frozen_row_is_not_deleted_until_its_batch_is_done(
    queue, operator, approver, viewer, trace, settings
):
    settings.RETENTION_BATCH_SIZE = 1
    [gone], [skipped], [waiting] = (
        queue.add("dlq", at=f"2025-01-0{day} 00:00:00.0000000") for day in (1, 2, 3)
    )
    request = pending_purge(operator)
    assert f"Request {request.pk} lists this job" in browser_of(viewer).get("/trace/", {"job_id": gone}).text
    run = one_slice(approve(approver, request).run, 0)

    assert trace(gone)["results"][0]["not_restorable_because"] == "still_running"
    assert (trace(waiting)["status"], trace(waiting)["results"]) == ("dlq", [])
    queue.remove("dlq", skipped)
    finish(run)
    assert (trace(skipped)["status"], trace(waiting)["status"]) == ("not_found", "deleted")


def test_the_button_restores_that_job_alone(run, queue, operator, trace):
    browser = browser_of(operator)
    assert f'action="/trace/restore/{run.pk}/"' in browser.get("/trace/", {"job_id": "job-1"}).text

    refused = browser.post(f"/trace/restore/{run.pk}/", {"key": "job-1", "reason": " "})
    assert refused.status_code == 400 and "was not restored" in refused.text
    browser.post(f"/trace/restore/{run.pk}/", {"key": "job-1", "reason": "Customer asked"})
    restore = finish(Run.objects.get(kind="restore"))

    assert queue.ids("dlq") == {"job-1"}
    [found] = trace("JOB-1")["results"]
    assert trace("JOB-1")["status"] == "dlq"
    assert (found["not_restorable_because"], found["restores"]) == ("present", [restore.pk])
    assert trace("job-2")["results"][0]["restores"] == []


def test_a_viewer_has_no_button_and_cannot_post(run, viewer):
    browser = browser_of(viewer)

    assert "/trace/restore/" not in browser.get("/trace/", {"job_id": "job-1"}).text
    assert browser.post(f"/trace/restore/{run.pk}/", {"key": "job-1", "reason": "Mine"}).status_code == 403


def test_each_deletion_of_one_id_is_listed_newest_first(run, queue, operator, approver, trace):
    queue.add("dlq", id="job-1")
    second = finish(approved_purge(operator, approver, skip_export=True))

    found = [(each["run"], each["not_restorable_because"]) for each in trace("job-1")["results"]]
    assert found == [(second.pk, "no_export"), (run.pk, None)]


def test_a_damaged_or_removed_export_is_the_reason_given(run, operator, approver, trace, export_folder):
    next(export_folder.glob("*/*.age")).unlink()
    verify_export(SHELL, run.pk)
    assert trace("job-1")["results"][0]["not_restorable_because"] == "export_damaged"

    approve(approver, request_removal(operator, run.pk, reason="Erasure"))
    assert trace("job-1")["results"][0]["not_restorable_because"] == "export_removed"


def test_deletions_are_found_while_the_job_store_is_down(run, trace, viewer, settings, tmp_path):
    settings.RETENTION_STORE_URL = f"sqlite:///{tmp_path / 'gone' / 'store.sqlite3'}"

    answer = trace("job-1")

    assert (answer["status"], answer["results"][0]["run"]) == ("deleted", run.pk) and answer["store_problem"]
    assert trace("other")["status"] == "unknown"
    page = browser_of(viewer).get("/trace/", {"job_id": "job-1"}).text
    assert "cannot be asked" in page and "approver" in page


@pytest.mark.parametrize(
    "query", [{}, {"job_id": ""}, {"job_id": " "}, {"job_id": "x" * 51}, {"job_id": "a\0"}]
)
def test_a_bad_id_names_the_field(queue, viewer, query):
    response = api_of(viewer).get("/api/v1/trace/", query)

    assert (response.status_code, list(response.json())) == (400, ["job_id"])
    assert browser_of(viewer).get("/trace/", query).status_code == (400 if query else 200)


def test_an_id_stays_text(queue, operator, approver):
    queue.add("dlq", id='"><b>x', queue="<i>")
    finish(approved_purge(operator, approver, reason="<u>"))

    page = browser_of(operator).get("/trace/", {"job_id": '"><b>x'}).text

    assert "&lt;b&gt;x" in page and not any(tag in page for tag in ("<b>x", "<i>", "<u>"))
