"""A worker dies in mid-batch, and someone else gets to its rows before the next worker does."""

import pytest

from tests.faults import faults
from tests.faults.site import BATCH_SIZE
from tests.faults.steps import Step
from tests.faults.traffic import Meddler
from tests.faults.trial import Trial, Work

pytestmark = pytest.mark.faults

BEFORE, AFTER = Step.INTENT_JOURNALLED, Step.WRITTEN
# Where the worker dies; which rows are then touched, how many, and how; the outcome and its rows in doubt.
DELETING = [
    (AFTER, Meddler.last_deleted, 1, Meddler.put_back, ("in_doubt", 9)),
    (AFTER, Meddler.last_deleted, 1, Meddler.reuse_id, ("in_doubt", 10)),
    (AFTER, Meddler.last_deleted, 10, Meddler.add_twin, ("in_doubt", 10)),
    (AFTER, Meddler.last_deleted, 10, Meddler.put_back, ("abandoned", 0)),
    (BEFORE, Meddler.next_to_go, 0, None, ("abandoned", 0)),
]
STORIES = {
    Work.PURGE: [
        (BEFORE, Meddler.next_to_go, 10, Meddler.remove, ("done", 0)),
        (BEFORE, Meddler.next_to_go, 3, Meddler.requeue, ("in_doubt", 3)),
        *DELETING,
    ],
    Work.ARCHIVE_CLEANUP: [
        (AFTER, Meddler.last_deleted, 0, None, ("done", 0)),
        (BEFORE, Meddler.next_to_go, 0, None, ("abandoned", 0)),
        (BEFORE, Meddler.next_to_go, 1, Meddler.remove, ("in_doubt", 1)),
        (AFTER, Meddler.last_deleted, 1, Meddler.put_back, ("in_doubt", 9)),
    ],
    Work.RESTORE: [
        (AFTER, Meddler.last_restored, 0, None, ("done", 0)),
        (BEFORE, Meddler.next_to_return, 0, None, ("abandoned", 0)),
        (AFTER, Meddler.last_restored, 10, Meddler.requeue, ("in_doubt", 10)),
    ],
}


@pytest.mark.parametrize("work", STORIES)
def test_settling_says_no_more_than_the_job_store_shows(site, work):
    trial, meddler = Trial(site, work, seed=9, faults=3), Meddler(site.queue, work.table)
    for step, find, count, move, _ in STORIES[work]:
        caught = trial.catch(step)
        trial.set_lease(600)
        for row in find(meddler, BATCH_SIZE)[:count]:
            move(meddler, row)
        faults.kill_worker_and_end_its_lease(trial, caught)
        trial.advance()

    found = trial.check()

    (run,) = (run for run in found.runs if run["id"] == trial.run)
    settled = [(batch["state"], batch["in_doubt"]) for batch in run["batches"] if batch["recovered"]]
    assert settled == [outcome for *_, outcome in STORIES[work]]
    discarded = {file["name"] for file in run["files"] if not file["kept"]}
    assert len(discarded) == (2 if work.exports else 0)
    assert not discarded & found.storage.keys()


def test_a_run_that_kills_every_worker_fails_and_can_be_resumed(site):
    trial = Trial(site, Work.PURGE, seed=10)
    for _ in range(5):
        faults.kill_worker_and_end_its_lease(trial, trial.catch(Step.FILE_UNREAD))
    trial.wait(lambda: trial.state()["finished_at"], "the run to give up")
    assert (trial.state()["state"], trial.state()["cause"]) == ("failed", "keeps_dying")

    site.ask("control", run=trial.run, action="resume")
    found = trial.check()

    # The five files that the dead workers left behind have been cleared.
    assert found.storage.keys() == {file["name"] for file in found.runs[0]["files"]}
