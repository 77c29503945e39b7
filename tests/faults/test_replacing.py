"""An erasure's worker dies or freezes at each step of replacing a file, in a folder and in a bucket."""

import pytest

from tests.faults import faults
from tests.faults.erasing import ErasureTrial
from tests.faults.steps import Replacing

pytestmark = pytest.mark.faults

# On waking it writes a file that nobody wants, tries to switch to one, or deletes on an old judgement.
FREEZES = [Replacing.INTENDED, Replacing.RECORDED, Replacing.REMOVING]


def test_removing_the_old_file_first_is_found_out(site):
    trial = ErasureTrial(site, faults=1, taken_out=["order"])
    first = site.share.path / trial.files_that_count()[0]
    content = first.read_bytes()

    faults.kill_worker_and_end_its_lease(trial, trial.catch(Replacing.INTENDED))

    assert trial.rows_without_a_copy() == 9
    # Later tests share this site, and an erasure reads all its files.
    first.write_bytes(content)
    site.director.reset()
    trial.check()


@pytest.mark.parametrize("site", ["folder", "bucket"], indirect=True)
def test_sigkill_at_every_step_and_freezes(site):
    steps = [step for step in Replacing if not (site.bucket and step == Replacing.FILE_UNNAMED)]
    trial = ErasureTrial(site, faults=len(steps) // 2 + len(FREEZES))

    for step in steps:
        trial.strike(faults.kill_worker_and_end_its_lease, step)
    for step in FREEZES:
        trial.strike(faults.freeze_machine, step)

    trial.check()


def test_a_worker_wakes_from_a_freeze_and_dies_while_removing_its_own_attempt(site):
    trial = ErasureTrial(site, faults=2)
    caught = trial.catch(Replacing.INTENDED)
    with faults.frozen(*faults.machine_of(trial, caught).processes()):
        caught.release()
        trial.advance()
        trap = site.director.set_trap(Replacing.REMOVING)
        site.director.allow(0)

    assert trial.wait(lambda: trap.worker, "the woken worker to give up") == caught.worker
    faults.kill_worker(trial, caught)
    trap.released.set()

    trial.check(strays_may_stay=True)
