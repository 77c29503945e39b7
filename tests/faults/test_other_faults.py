"""Each fault where it is most likely to hurt. The soak tries the other steps."""

import pytest

from tests.faults import faults
from tests.faults.steps import Step
from tests.faults.trial import Trial, Work

pytestmark = pytest.mark.faults

PLANS = {
    Work.PURGE: [
        (faults.cut_store_link, Step.COMMITTING),
        (faults.lose_answer_to_console_commit, Step.INTENT_UNCOMMITTED),
        (faults.duplicate_tasks_past_the_lease, Step.INTENT_JOURNALLED),
        (faults.fill_export_disk, Step.EXPORTING),
        (faults.crash_console, Step.WRITTEN),
        (faults.freeze_worker, Step.END_UNCOMMITTED),
    ],
    Work.DLQ_CLEANUP: [
        (faults.duplicate_tasks, Step.READ),
        (faults.lose_console_commit, Step.OUTCOME_UNCOMMITTED),
        (faults.freeze_machine, Step.INTENT_UNCOMMITTED),
        (faults.fill_export_disk, Step.WRITTEN),
        (faults.restart_store, Step.INTENT_JOURNALLED),
        (faults.kill_machine, Step.FILE_UNREAD),
    ],
    Work.ARCHIVE_CLEANUP: [
        (faults.cut_store_link, Step.COMMITTING),
        (faults.lose_answer_to_console_commit, Step.OUTCOME_UNCOMMITTED),
        (faults.freeze_worker, Step.INTENT_JOURNALLED),
        (faults.crash_store, Step.COMMITTING),
        (faults.restart_console, Step.INTENT_UNCOMMITTED),
        (faults.kill_worker, Step.WRITTEN),
    ],
    Work.RESTORE: [
        (faults.cut_store_link, Step.COMMITTING),
        (faults.freeze_machine, Step.INTENT_JOURNALLED),
        (faults.cut_store_link_unnoticed, Step.READ),
        (faults.duplicate_tasks_past_the_lease, Step.WRITTEN),
        (faults.crash_store, Step.WRITTEN),
    ],
}


@pytest.mark.parametrize("work", PLANS)
def test_freezes_duplicates_cuts_restarts_and_a_full_export_disk(site, work):
    with Trial(site, work, seed=5, faults=len(PLANS[work])) as trial:
        for fault, step in PLANS[work]:
            trial.strike(fault, step)
        trial.check()


SURROUNDINGS = {
    Work.PURGE: [
        (faults.unmount_exports, Step.EXPORTING),
        (faults.set_clock_ahead, Step.FILE_UNREAD),
        (faults.restore_console_from_backup, Step.INTENT_JOURNALLED),
        (faults.mute_store, Step.INTENT_JOURNALLED),
    ],
    Work.DLQ_CLEANUP: [
        (faults.set_clock_ahead, Step.CLAIMED),
        (faults.unmount_exports, Step.FILE_UNNAMED),
        (faults.restore_console_from_backup, Step.READ),
    ],
    Work.RESTORE: [
        (faults.unmount_exports, Step.WRITTEN),
        (faults.set_clock_back, Step.READ),
    ],
}


@pytest.mark.parametrize("work", SURROUNDINGS)
def test_lost_storage_a_wrong_clock_a_restored_backup_and_a_mute_store(site, work):
    with Trial(site, work, seed=8, faults=len(SURROUNDINGS[work]), twins=True) as trial:
        for fault, step in SURROUNDINGS[work]:
            trial.strike(fault, step)
        trial.check()


def test_a_full_disk_under_either_database(site):
    if not site.store.disk.can_fill:
        pytest.skip("needs the right to mount a tmpfs")
    with Trial(site, Work.PURGE, seed=6, faults=2) as trial:
        trial.strike(faults.fill_store_disk, Step.INTENT_JOURNALLED)
        trial.strike(faults.fill_console_disk, Step.WRITTEN)
        trial.check()


@pytest.mark.parametrize("fault", [faults.terminate_supervisor, faults.terminate_machine])
def test_sigterm_ends_the_batch_in_flight(site, fault):
    with Trial(site, Work.PURGE, seed=7) as trial:
        caught = trial.catch(Step.INTENT_JOURNALLED)
        command, logged = site.machine_of(caught.worker).command, len(site.log.read_text())

        fault(trial, caught)

        assert command.returncode == 0
        assert "SIGTERM. Replacing it" not in site.log.read_text()[logged:]
        batches = site.console.query("SELECT state, recovered FROM runs_batch WHERE run_id = %s", trial.run)
        assert batches == [{"state": "done", "recovered": False}]
        trial.check()
