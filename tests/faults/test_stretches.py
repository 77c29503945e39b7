"""A frozen range changes after it was checked, and before its one statement deletes it."""

import pytest

from tests.faults import checker
from tests.faults.site import BATCH_SIZE
from tests.faults.steps import Step
from tests.faults.traffic import Meddler
from tests.faults.trial import Trial, Work

pytestmark = pytest.mark.faults


def meddle_inside_a_range(site, work, step, move, *taken_out):
    """With one row from the middle of the batch that has the intent, or of the one that is prepared ahead."""
    trial, meddler = Trial(site, work, seed=4, taken_out=taken_out), Meddler(site.queue, "dlq")
    batches = meddler.next_to_go(2 * BATCH_SIZE)
    caught = trial.catch(step)
    trial.set_lease(600)
    row = batches[BATCH_SIZE // 2 + (BATCH_SIZE if step == Step.PREPARED_AHEAD else 0)]
    # A row that shares its time lies inside the range only if its Id does.
    move(meddler, row | {"Id": row["Id"] + "0"} if move is Meddler.put_back else row)
    site.director.allow()
    caught.release()
    return trial


@pytest.mark.parametrize("step", [Step.INTENT_JOURNALLED, Step.PREPARED_AHEAD])
@pytest.mark.parametrize("move", [Meddler.edit, Meddler.swap, Meddler.put_back], ids=["edit", "swap", "add"])
@pytest.mark.parametrize("work", [Work.PURGE, Work.BARE_PURGE])
def test_the_range_is_rolled_back_and_the_unchanged_rows_go_by_their_keys(site, work, step, move):
    trial = meddle_inside_a_range(site, work, step, move)

    found = trial.evidence()

    assert checker.problems(found, trial.authority) == {}
    (run,) = found.runs
    assert [batch["state"] for batch in run["batches"]].count("abandoned") == 1
    assert run["skips"] == {Meddler.edit: {"changed": 1}, Meddler.swap: {"missing": 1}}.get(move, {})


@pytest.mark.parametrize("move", [Meddler.edit, Meddler.swap])
def test_without_the_digest_a_row_goes_with_no_approval_and_no_copy(site, move):
    trial = meddle_inside_a_range(site, Work.PURGE, Step.INTENT_JOURNALLED, move, "digest")

    problems = checker.problems(trial.evidence(), trial.authority)

    assert problems["copies"] == ["1 deleted rows are in no file that is kept"]
    assert [problem.endswith("went without authority") for problem in problems["authorized"]] == [True]
