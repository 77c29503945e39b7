"""`make soak`. RETENTION_TEST_SEED repeats which faults strike at which steps, though not their timing."""

import os
import random
import time
from collections import Counter

import pytest

from tests.faults import faults
from tests.faults.steps import OF_THE_END, UNCOMMITTED, Step
from tests.faults.trial import Trial, Work

pytestmark = pytest.mark.faults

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
}
# Where the two databases disagree, so drawn more often than the other steps.
_IN_DOUBT = [Step.INTENT_JOURNALLED, Step.COMMITTING, Step.WRITTEN]


def can_strike(fault, step, work, *, disks_fill):
    match fault:
        case faults.fill_export_disk:
            return work.exports and step not in OF_THE_END
        case faults.fill_store_disk | faults.fill_console_disk:
            return disks_fill
        case faults.cut_store_link | faults.cut_store_link_unnoticed:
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


def test_soak(site):
    if not (wanted := int(os.environ.get("RETENTION_TEST_SOAK", "0"))):
        pytest.skip("only for make soak")
    seed = int(os.environ.get("RETENTION_TEST_SEED") or random.randrange(10**6))
    print(f"\nRETENTION_TEST_SEED={seed}")
    print("A full disk is", "a tmpfs." if site.exports.can_fill else "a file size limit, for exports only.")
    draw, struck, totals, began = random.Random(seed), Counter(), Counter(), time.monotonic()
    try:
        for number, done in enumerate(range(0, wanted, _FAULTS_PER_RUN)):
            work = list(Work)[number % len(Work)]
            plan = plan_run(draw, work, min(_FAULTS_PER_RUN, wanted - done), disks_fill=site.exports.can_fill)
            with Trial(site, work, seed=draw.random(), faults=len(plan)) as trial:
                for fault, step in plan:
                    print(
                        f"{struck.total() + 1:4}  {work} {trial.run}: {fault.__name__} at '{step}'",
                        flush=True,
                    )
                    trial.strike(fault, step)
                    struck[fault.__name__] += 1
                totals += _totals(trial.check())
    finally:
        print(f"\n{struck.total()} faults in {time.monotonic() - began:.0f} s, RETENTION_TEST_SEED={seed}")
        for name, count in [*sorted(struck.items()), *totals.items()]:
            print(f"{count:7,}  {name}")


def _totals(found):
    batches = [batch for run in found.runs for batch in run["batches"]]
    return Counter(
        {
            "(runs that passed the checker)": len(found.runs),
            "(rows deleted)": sum(run["deleted"] for run in found.runs),
            "(rows restored)": sum(run["restored"] for run in found.runs),
            "(rows skipped)": sum(sum(run["skips"].values()) for run in found.runs),
            "(batches settled as done)": sum(b["recovered"] and b["state"] == "done" for b in batches),
            "(batches settled as rolled back)": sum(b["recovered"] and b["state"] != "done" for b in batches),
        }
    )
