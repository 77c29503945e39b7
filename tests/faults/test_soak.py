"""`make soak`. RETENTION_TEST_SEED repeats which faults strike at which steps, though not their timing.

Each run is a test of its own, so `-n` spreads them over several sites. conftest.py adds up their figures.
"""

import math
import os
import random
from collections import Counter

import pytest

from tests.faults import faults
from tests.faults.erasing import ErasureTrial
from tests.faults.steps import OF_THE_END, UNCOMMITTED, Replacing, Step
from tests.faults.trial import Trial, Work

pytestmark = pytest.mark.faults

_FAULTS = int(os.environ.get("RETENTION_TEST_SOAK", "0"))
_FAULTS_PER_RUN = 8
_WEIGHTS = {
    faults.kill_worker: 3,
    faults.kill_worker_and_end_its_lease: 3,
    faults.kill_machine: 1,
    faults.freeze_worker: 2,
    faults.freeze_machine: 3,
    faults.duplicate_tasks: 1,
    faults.duplicate_tasks_past_the_lease: 2,
    faults.cut_store_link: 3,
    faults.cut_store_link_unnoticed: 1,
    faults.lose_console_commit: 2,
    faults.lose_answer_to_console_commit: 2,
    faults.restart_store: 1,
    faults.crash_store: 1,
    faults.restart_console: 1,
    faults.crash_console: 1,
    faults.fill_export_disk: 3,
    faults.fill_store_disk: 1,
    faults.fill_console_disk: 1,
    faults.terminate_supervisor: 1,
    faults.terminate_machine: 1,
    faults.mute_store: 2,
    faults.unmount_exports: 3,
    faults.set_clock_ahead: 2,
    faults.set_clock_back: 1,
    faults.restore_console_from_backup: 2,
}
_OF_AN_ERASURE = [
    faults.kill_worker,
    faults.kill_machine,
    faults.freeze_worker,
    faults.freeze_machine,
    faults.cut_store_link,
    faults.lose_console_commit,
    faults.lose_answer_to_console_commit,
    faults.crash_console,
]
# Where the two databases disagree, so drawn more often than the other steps.
_IN_DOUBT = [Step.INTENT_JOURNALLED, Step.COMMITTING, Step.PREPARED_AHEAD, Step.WRITTEN]


def can_strike(fault, step, work, *, disks_fill):
    match fault:
        case faults.fill_export_disk:
            return work.exports and step not in OF_THE_END
        case faults.fill_store_disk | faults.fill_console_disk:
            return disks_fill
        case faults.cut_store_link | faults.cut_store_link_unnoticed | faults.mute_store:
            return step not in (Step.CLAIMED, Step.END_UNCOMMITTED, Step.WRAPPING_UP)  # it has no link
        case faults.duplicate_tasks | faults.duplicate_tasks_past_the_lease:
            return step not in UNCOMMITTED  # nobody can claim a run while the console's lock is held
    return True


def plan_run(draw, work, count, *, disks_fill):
    plan = []
    for number in range(1, count + 1):
        steps = [step for step in work.steps if step not in OF_THE_END] + 2 * _IN_DOUBT
        step = draw.choice(OF_THE_END if number == count else steps)
        able = [fault for fault in _WEIGHTS if can_strike(fault, step, work, disks_fill=disks_fill)]
        plan.append((draw.choices(able, [_WEIGHTS[fault] for fault in able])[0], step))
    return plan


@pytest.mark.parametrize("number", range(math.ceil(_FAULTS / _FAULTS_PER_RUN)))
def test_soak(site, number, record_property):
    draw, work = (
        random.Random(f"{os.environ['RETENTION_TEST_SEED']} {number}"),
        list(Work)[number % len(Work)],
    )
    count = min(_FAULTS_PER_RUN, _FAULTS - number * _FAULTS_PER_RUN)
    plan = plan_run(draw, work, count, disks_fill=site.share.disk.can_fill)
    with Trial(site, work, seed=draw.random(), faults=count, twins=draw.random() < 0.5) as trial:
        for fault, step in plan:
            print(f"{work} {trial.run}: {fault.__name__} at '{step}'", flush=True)
            trial.strike(fault, step)
        found = trial.check()
    record_property(
        "soak", {"faults": count} | Counter(f"  {fault.__name__}" for fault, _ in plan) | _totals(found)
    )


@pytest.mark.parametrize("number", range(math.ceil(_FAULTS / 100)))
def test_soak_of_an_erasure(site, number, record_property):
    draw = random.Random(f"{os.environ['RETENTION_TEST_SEED']} erasure {number}")
    trial = ErasureTrial(site, faults=_FAULTS_PER_RUN)
    for fault in draw.sample(_OF_AN_ERASURE, _FAULTS_PER_RUN):
        step = draw.choice(list(Replacing))
        print(f"erasure {trial.run}: {fault.__name__} at '{step}'", flush=True)
        trial.strike(fault, step)
    trial.check(strays_may_stay=True)
    record_property("soak", {"faults in erasures": _FAULTS_PER_RUN})


def _totals(found):
    settled = Counter(batch["state"] for run in found.runs for batch in run["batches"] if batch["recovered"])
    discarded = [file["name"] for run in found.runs for file in run["files"] if not file["kept"]]
    return {
        "runs": len(found.runs),
        "rows deleted": sum(run["deleted"] for run in found.runs),
        "rows restored": sum(run["restored"] for run in found.runs),
        "rows in doubt": sum(run["skips"].get("in_doubt", 0) for run in found.runs),
        "batches settled as done": settled["done"],
        "batches settled as rolled back": settled["abandoned"],
        "batches settled as in doubt": settled["in_doubt"],
        "files discarded": len(discarded),
        "files discarded and removed": sum(name not in found.storage for name in discarded),
    }
