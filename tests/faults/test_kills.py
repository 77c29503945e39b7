import pytest

from tests.faults import faults
from tests.faults.trial import Trial, Work

pytestmark = pytest.mark.faults


@pytest.mark.parametrize("work", Work)
def test_sigkill_at_every_step(site, work):
    with Trial(site, work, seed=1, faults=len(work.steps) // 2 + 1) as trial:
        for step in work.steps:
            trial.strike(faults.kill_worker_and_end_its_lease, step)
        found = trial.check()

    batches = [batch for run in found.runs for batch in run["batches"]]
    assert sum(batch["recovered"] for batch in batches) >= 4  # test_doubt.py has each outcome
    assert any(batch["intent"]["first"] for batch in batches) == (work.table == "archive")
    assert any(batch["intent"].get("held_ids") for batch in batches) == (work == Work.SIFTED_CLEANUP)
