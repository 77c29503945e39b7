import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from retention.audit.models import Entry
from retention.runs.models import Pacing
from retention.runs.services import start_cleanup
from tests.support.described import as_described
from tests.support.people import api_of
from tests.support.work import approved_purge, clean, finish, one_slice, policy

RUNS, PACING = "/api/v1/runs/", "/api/v1/pacing/"

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture
def run(queue, operator, approver):
    queue.add("dlq", 25)
    return one_slice(approved_purge(operator, approver), seconds=0)


def press(actor, run, action, body=None):
    response = api_of(actor).post(f"{RUNS}{run.pk}/{action}/", body)
    return response.status_code, as_described(response, f"runs/{{id}}/{action}/")


def test_pause_and_resume(run, queue, operator):
    status, paused = press(operator, run, "pause")
    assert (status, paused["state"], paused["deleted"], paused["expected"]) == (202, "paused", 10, 25)
    assert press(operator, run, "pause")[1]["code"] == "wrong_state"
    status, resumed = press(operator, run, "resume")
    assert (status, resumed["state"]) == (202, "queued")
    finish(run)
    assert queue.count("dlq") == 0


def test_an_approver_may_only_cancel_and_that_is_final(run, operator, approver, viewer):
    assert [press(approver, run, action)[0] for action in ("pause", "resume", "ignore-window")] == [403] * 3
    assert press(viewer, run, "cancel")[0] == 403
    status, cancelled = press(approver, run, "cancel")
    assert (status, cancelled["state"]) == (202, "cancelled")
    assert press(operator, run, "resume")[0] == 409


def test_ignoring_the_window(run, operator):
    assert press(operator, run, "ignore-window")[1]["ignore_window"] is True
    assert list(press(operator, run, "ignore-window", {"ignore": "no"})[1]) == ["ignore"]
    status, answer = press(operator, run, "ignore-window", {"ignore": False})
    assert (status, answer["ignore_window"]) == (200, False)


def test_unknown_runs_and_fields(run, operator):
    api = api_of(operator)
    assert api.get(f"{RUNS}{10**30}/").status_code == api.get(f"{RUNS}999/batches/").status_code == 404
    assert api.post(f"{RUNS}999/pause/").status_code == 404
    assert list(press(operator, run, "cancel", {"force": True})[1]) == ["force"]


def test_batches_come_newest_first(run, viewer):
    finish(run)
    batches = as_described(api_of(viewer).get(f"{RUNS}{run.pk}/batches/"), "runs/{id}/batches/")["results"]
    assert [(batch["size"], batch["state"]) for batch in batches] == [(5, "done"), (10, "done"), (10, "done")]


def test_the_list_filters_and_pages_with_the_store_down(run, operator, viewer, take_store_down):
    cleanup = start_cleanup(operator, policy(operator).pk)
    take_store_down()
    api = api_of(viewer)
    first = as_described(api.get(RUNS, {"limit": 1}), "runs/")
    assert [page["results"][0]["id"] for page in (first, api.get(first["next"]).json())] == [
        cleanup.pk,
        run.pk,
    ]
    for query in (
        {"kind": "cleanup"},
        {"state": "queued"},
        {"table": "archive"},
        {"policy": cleanup.policy_id},
    ):
        assert [found["id"] for found in api.get(RUNS, query).json()["results"]] == [cleanup.pk]
    for query in ({"state": ""}, {"kind": "sweep"}, {"status": "failed"}):
        assert list(api.get(RUNS, query).json()) == list(query)


def test_the_list_costs_the_same_at_any_length(queue, operator):
    archive, api, counts = policy(operator), api_of(operator), []
    api.get(RUNS)
    for more in (1, 3):
        for _ in range(more):
            clean(operator, archive)
        with CaptureQueriesContext(connection) as queries:
            api.get(RUNS)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_pacing_is_changed_in_part_and_audited(operator, viewer):
    window = {"days": [5, 6], "start": "22:00", "end": "06:00"}
    changes = {"batch_size": 5, "windows": [window], "time_zone": "Europe/Berlin"}
    assert api_of(viewer).patch(PACING, changes).status_code == 403
    changed = as_described(api_of(operator).patch(PACING, changes), "pacing/")
    assert changed == as_described(api_of(viewer).get(PACING), "pacing/")
    assert changed.items() >= {**changes, "max_log_used_percent": 90, "most_batch_size": 10}.items()
    assert Entry.objects.get(action="pacing.change").after == changes


def test_bad_pacing_changes_nothing(operator):
    for bad in (
        {"batch_size": 11},
        {"duty_cycle": 0},
        {"rows_per_second": "5"},
        {"windows": [{"days": [], "start": "22:00", "end": "06:00"}]},
        {"time_zone": "Mars"},
        {"most_batch_size": 4000},
    ):
        response = api_of(operator).patch(PACING, {"max_queue_lag_seconds": 60, **bad})
        assert (response.status_code, list(response.json())) == (400, list(bad))
    assert not Pacing.objects.exists()


def test_a_signal_that_cannot_be_read_is_null(queue, viewer, take_store_down):
    signals = as_described(api_of(viewer).get(f"{PACING}signals/"), "pacing/signals/")
    assert signals == {"queue_lag_seconds": 0, "log_used_percent": None}
    take_store_down()
    assert api_of(viewer).get(f"{PACING}signals/").status_code == 503
