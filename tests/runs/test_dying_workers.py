import pytest

from retention.notifications.models import Message
from retention.runs import services as runs
from retention.runs.engine import listed
from retention.store.connection import open_store
from retention.store.tables import Table
from tests.support.interleaving import Crash, raising
from tests.support.work import approved_purge, crash, finish, one_slice

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.mark.large
def test_a_run_that_keeps_killing_its_worker_fails_aloud_and_can_be_resumed(
    queue, operator, approver, monkeypatch
):
    queue.add("dlq", 25)
    run, sizes = approved_purge(operator, approver), []

    def die(*, rows, **_):
        sizes.append(len(rows))
        raise Crash

    with monkeypatch.context() as deadly:
        deadly.setattr(listed, "write_batch", die)
        for _ in range(5):
            crash(run)
        run = one_slice(run)

    assert (run.state, run.cause, queue.count("dlq")) == ("failed", "keeps_dying", 25)
    assert sizes == [10, 10, 2, 1, 1]
    assert "died several times" in Message.objects.get(event="run.failed").body
    assert finish(runs.resume(operator, run.pk)).deleted == 25


@pytest.mark.large
def test_deaths_with_progress_between_them_do_not_add_up(queue, operator, approver, steps):
    queue.add("dlq", 80)
    run = approved_purge(operator, approver)
    for batch in range(1, 8):
        steps.after_write(raising(Crash()), batch=batch)
        crash(run)

    assert (finish(run).state, queue.count("dlq")) == ("succeeded", 0)


@pytest.mark.large
def test_a_row_too_large_to_hold_in_memory_is_never_fetched(sqlite_queue, operator, approver):
    (huge,) = sqlite_queue.add("dlq")
    sqlite_queue.execute('UPDATE "JobsDLQ" SET "Payload" = hex(zeroblob(?))', 33 * 1024 * 1024)
    sqlite_queue.add("dlq", 3)

    run = finish(approved_purge(operator, approver))

    assert (run.deleted, run.skips, sqlite_queue.ids("dlq")) == (3, {"unexportable": 1}, {huge})


@pytest.mark.large
def test_waiting_for_the_table_between_deaths_is_no_progress(queue, operator, approver, steps):
    queue.add("dlq", 25)
    run = approved_purge(operator, approver)
    for _ in range(5):
        with open_store() as store, store.lock(Table.DLQ, lease_seconds=60):
            assert one_slice(run).cause == "table_busy"
        steps.before_intent(raising(Crash()))
        crash(run)

    assert one_slice(run).cause == "keeps_dying"
