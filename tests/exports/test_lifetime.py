from datetime import UTC, datetime, timedelta

import pytest

from approvals.errors import Conflict, Forbidden
from retention.audit.models import Entry
from retention.exports import lifetime, writing
from retention.exports.lifetime import remove_expired_exports, request_removal
from retention.exports.models import Export
from retention.exports.removal import clear_files, kept_until
from retention.holds.services import place_hold, request_release
from retention.restores.services import start_restore
from retention.runs import services as runs
from tests.support.exports import dlq_row, exported
from tests.support.work import approve, approved_purge, finish, one_slice, set_safeguards

FAILED_AT = datetime(2025, 3, 1, 12, tzinfo=UTC)


@pytest.fixture
def run(queue, operator, approver):
    queue.add("dlq", id="Job-1", queue="Почта", type="Send", reason=7, at=FAILED_AT)
    queue.add("dlq", id="job-2", queue="billing", type="Charge", reason=1, at=FAILED_AT - timedelta(days=9))
    return finish(approved_purge(operator, approver))


@pytest.fixture
def is_kept_after(clocks, export_folder):
    def check(**span):
        clocks.advance(**span)
        remove_expired_exports()
        clear_files()
        on_disk = any(export_folder.glob("run-*"))
        assert on_disk == (Export.objects.get().removed_at is None)
        return on_disk

    return check


def test_it_goes_when_its_time_is_up_and_not_before(run, operator, is_kept_after):
    assert is_kept_after(days=364)
    assert not is_kept_after(days=2)

    assert not is_kept_after(days=1)
    assert Entry.objects.get(action="export.remove").before["row_count"] == 2
    assert Export.objects.get().files.count() == 1
    with pytest.raises(Conflict, match="removed"):
        start_restore(operator, run.pk, reason="Too late")


@pytest.mark.parametrize(("keep_days", "expected"), [(30, 365), (500, 500)])
def test_the_longer_of_its_own_time_and_the_safeguard_counts(
    run, operator, approver, is_kept_after, keep_days, expected
):
    set_safeguards(operator, approver, export_keep_days=keep_days)

    export = Export.objects.get()
    assert kept_until(export) == export.written_at + timedelta(days=expected)
    assert is_kept_after(days=expected - 1)
    assert not is_kept_after(days=2)


@pytest.mark.parametrize(
    ("table", "filter", "covers"),
    [
        ("dlq", {"queues": ["ПОЧТА "]}, True),
        ("dlq", {"ids": ["JOB-1"]}, True),
        ("dlq", {"all_queues": True, "failure_reasons": [1], "types": ["charge"]}, True),
        ("dlq", {"queues": ["почта"], "after": FAILED_AT.isoformat()}, True),
        ("dlq", {"queues": ["почта"], "before": FAILED_AT.isoformat()}, False),
        ("dlq", {"queues": ["billing"], "failure_reasons": [7]}, False),
        ("dlq", {"ids": ["job-1"], "queues": ["billing"]}, False),
        ("dlq", {"ids": ["job-3"]}, False),
        ("archive", {"all_queues": True}, False),
    ],
)
def test_only_a_hold_over_its_rows_keeps_it(run, operator, is_kept_after, table, filter, covers):
    place_hold(operator, table=table, filter=filter, reason="Legal")

    assert is_kept_after(days=366) == covers


def test_it_goes_once_the_hold_is_released(run, operator, approver, is_kept_after):
    hold = place_hold(operator, table="dlq", filter={"all_queues": True}, reason="Legal")
    assert is_kept_after(days=400)

    approve(approver, request_release(operator, hold.pk, reason="Case closed"))

    assert not is_kept_after(days=0)


def test_a_hold_placed_during_the_search_for_holds_keeps_it(run, operator, is_kept_after, monkeypatch):
    def nothing_found_and_then_a_hold(export):
        place_hold(operator, table="dlq", filter={"all_queues": True}, reason="Legal")

    monkeypatch.setattr(lifetime, "obstacle_to_removal", nothing_found_and_then_a_hold)

    assert is_kept_after(days=366)


def test_a_paused_restore_keeps_it_until_cancelled(run, operator, is_kept_after):
    restore = runs.pause(operator, start_restore(operator, run.pk, reason="Needed").pk)
    assert is_kept_after(days=366)

    runs.cancel(operator, restore.pk)

    assert not is_kept_after(days=0)


def test_a_paused_run_keeps_its_export(queue, operator, approver, is_kept_after, settings):
    settings.RETENTION_BATCH_SIZE = 1
    queue.add("dlq", 3)
    run = runs.pause(operator, one_slice(approved_purge(operator, approver), 0).pk)

    assert (run.state, run.deleted) == ("paused", 1)
    assert is_kept_after(days=366)


def test_early_deletion_takes_a_second_person(run, operator, approver, viewer, is_kept_after):
    with pytest.raises(Forbidden):
        request_removal(viewer, run.pk, reason="Erasure")
    request = request_removal(operator, run.pk, reason="Erasure")
    with pytest.raises(Conflict, match=f"Request {request.pk} already"):
        request_removal(operator, run.pk, reason="Erasure")
    assert is_kept_after(days=1)

    approve(approver, request)

    assert not is_kept_after(days=0)
    entry = Entry.objects.get(action="export.remove", outcome="ok")
    assert (entry.actor, entry.thread, entry.reason) == ("approver", run.thread, "Erasure")
    assert entry.details == {"request": request.pk}


def test_a_hold_beats_early_deletion_whenever_it_comes(run, operator, approver, is_kept_after, time_machine):
    request = request_removal(operator, run.pk, reason="Erasure")
    hold = place_hold(operator, table="dlq", filter={"ids": ["job-2"]}, reason="Legal")

    with pytest.raises(Conflict, match=f"Hold {hold.pk} covers"):
        approve(approver, request)
    assert is_kept_after(days=4)
    with pytest.raises(Conflict, match=f"Hold {hold.pk} covers"):
        request_removal(operator, run.pk, reason="Erasure")


def test_an_export_that_grew_since_the_request_is_not_deleted_on_it(run, operator, approver):
    request = request_removal(operator, run.pk, reason="Erasure")
    exported(dlq_row("after-a-resume"), run_id=run.pk)

    with pytest.raises(Conflict, match="has changed"):
        approve(approver, request)


def test_clearing_takes_no_file_of_a_kept_export(run, export_folder):
    before = set(export_folder.glob("*/*.age"))
    in_flight, rolled_back = exported(run_id=run.pk), exported(run_id=run.pk)
    writing.discard_file(rolled_back)

    clear_files()

    assert set(export_folder.glob("*/*.age")) == before | {
        export_folder / file.name for file in (in_flight, rolled_back)
    }


def test_removal_leaves_files_that_the_console_does_not_know(run, operator, approver, export_folder):
    unknown = export_folder / f"run-{run.pk}" / "notes.txt"
    unknown.write_text("Not ours")

    approve(approver, request_removal(operator, run.pk, reason="Erasure"))
    clear_files()

    assert list(unknown.parent.iterdir()) == [unknown]


def test_a_console_that_is_not_accepted_removes_no_export(queue, operator, approver, clocks, settings):
    queue.add("dlq")
    purge = finish(approved_purge(operator, approver))
    clocks.advance(days=400)
    asked = request_removal(operator, purge.pk, reason="No longer needed")
    name, settings.RETENTION_ENVIRONMENT = settings.RETENTION_ENVIRONMENT, "Staging"

    remove_expired_exports()
    with pytest.raises(Conflict, match="accept_console"):
        approve(approver, asked)
    assert Export.objects.get().removed_at is None

    settings.RETENTION_ENVIRONMENT = name
    remove_expired_exports()
    assert Export.objects.get().removed_at
