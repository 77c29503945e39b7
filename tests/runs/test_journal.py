"""A worker that has lost its run, or whose batch someone else has settled, changes nothing."""

import pytest

from retention.runs.engine.journal import Journal, close_batch, raise_epoch
from retention.runs.engine.recover import table_taken
from retention.runs.errors import Superseded
from retention.runs.models import Batch, BatchState, Run
from retention.runs.services import start_cleanup
from retention.store.connection import open_store
from retention.store.tables import Table
from tests.support.interleaving import Crash, raising
from tests.support.work import approved_purge, crash, finish, policy, set_safeguards


@pytest.fixture
def journal(queue, operator):
    run = start_cleanup(operator, policy(operator).pk)
    Run.objects.update(lease="ours")
    return Journal(run.pk, "ours", raise_epoch("archive"))


@pytest.fixture
def open_batch(queue, operator, approver, steps):
    queue.add("dlq", 3)
    steps.after_write(raising(Crash()))
    crash(approved_purge(operator, approver))
    return Batch.objects.get()


@pytest.mark.parametrize(
    ("change", "audited"),
    [({"lease": "theirs"}, False), ({"lease": "theirs"}, True), ({"stopping_as": "paused"}, True)],
    ids=str,
)
def test_a_worker_whose_run_was_taken_or_stopped_journals_nothing(journal, operator, change, audited):
    Run.objects.update(**change)
    if audited:
        set_safeguards(operator, request_expiry_hours=1)

    with pytest.raises(Superseded), journal.checked():
        pass


def test_a_working_run_is_not_due_for_a_second_worker(journal):
    with journal.checked():
        pass
    assert (Run.objects.get().state, Run.objects.due().count()) == ("running", 0)


@pytest.mark.parametrize("state", [BatchState.DONE, BatchState.ABANDONED])
def test_a_late_outcome_changes_neither_the_count_nor_the_copy(open_batch, state):
    finish(open_batch.run)

    assert not close_batch(open_batch, "purge", state)

    batch = Batch.objects.get()
    assert (batch.state, batch.run.deleted, batch.file.discarded_at) == ("done", 3, None)


def test_a_batch_that_may_still_be_in_flight_is_not_settled(open_batch):
    def state_after_taking(table):
        with open_store() as store, table_taken(store, table):
            return Batch.objects.get().state

    for _ in range(2):  # the archive's epoch passes the batch's
        assert state_after_taking(Table.ARCHIVE) == "open"
    Batch.objects.update(epoch=open_batch.epoch + 1)
    assert state_after_taking(Table.DLQ) == "open"
    assert state_after_taking(Table.DLQ) == "done"
