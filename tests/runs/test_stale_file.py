"""A batch whose file looks too old is not journalled, and leaves no trace in the attempt that follows."""

from datetime import timedelta

import pytest
from django.utils import timezone

from retention.exports import writing
from retention.jobs.trace import trace_job
from retention.restores.services import start_restore
from retention.runs.engine import listed
from retention.runs.pruning import prune
from tests.support.work import approved_purge, clean, finish, policy


@pytest.fixture(autouse=True)
def suspended(clocks, time_machine, monkeypatch):
    """The machine stands still for two hours, just after it has written the first file."""
    write_batch = writing.write_batch

    def write_and_stand_still(**batch):
        monkeypatch.setattr(listed, "write_batch", write_batch)
        written = write_batch(**batch)
        time_machine.move_to(timezone.now() + timedelta(hours=2))
        return written

    monkeypatch.setattr(listed, "write_batch", write_and_stand_still)


def test_the_rows_of_a_cleanup_still_trace_and_restore(queue, operator, approver):
    ids = queue.add("dlq", 3)
    run = clean(operator, policy(operator, approver, table="dlq"))
    prune()

    restored = finish(start_restore(operator, run.pk, reason="Mistake"))

    assert (run.deleted, restored.state, restored.restored) == (3, "succeeded", 3)
    assert len(trace_job(ids[0]).deletions) == 1


def test_a_skipped_row_is_counted_once(queue, operator, approver):
    ids = queue.add("dlq", 3)
    run = approved_purge(operator, approver)
    queue.edit(ids[0])

    run = finish(run)

    assert (run.state, run.cause, run.deleted, run.skips) == ("succeeded", "", 2, {"changed": 1})
