"""The checker can fail: without the table's lock, without its epoch, and on each kind of damage."""

import copy
import subprocess
import sys

import pytest

from tests.faults import checker, faults
from tests.faults.steps import Step
from tests.faults.traffic import QUEUE
from tests.faults.trial import Trial, Work

pytestmark = pytest.mark.faults


def wake_after_a_cancel(site, work, *taken_out):
    """A worker freezes just before its delete, its lease lapses, the run is cancelled, and it wakes."""
    trial = Trial(site, work, seed=2, taken_out=taken_out)
    caught = trial.catch(Step.INTENT_JOURNALLED)
    machine = site.machine_of(caught.worker)
    # The supervisor stays frozen until the worker has had its chance, or it might kill the worker first.
    with faults.frozen(machine.supervisor):
        with faults.frozen(*machine.processes()[1:]):
            caught.release()
            assert site.ask("control", run=trial.run, action="cancel") != "cancelled"
            trial.wait(lambda: trial.state()["state"] == "cancelled", "the cancel to take effect")
        trial.wait(lambda: not site.store_proxy.links_of(caught.worker), "the woken worker to give up")
    return checker.problems(trial.evidence(), trial.authority)


def journal_after_a_rival(site, *taken_out):
    """A reads a batch and loses its link; B deletes those rows; A then journals its intent."""
    trial = Trial(site, Work.PURGE, seed=3, taken_out=taken_out)
    first, caught = trial.run, trial.catch(Step.READ)
    with faults.frozen(site.machine_of(caught.worker).supervisor):
        trial.set_lease(3600)
        faults.cut_store_link(trial, caught)
        trial.run = trial.start("purge", queue=QUEUE)
        trial.advance(1000)
        caught.release()
        trial.wait(lambda: trial.state(first)["finished_at"], "the first run to end")
    return checker.problems(trial.evidence(), trial.authority)


@pytest.mark.parametrize("work", [Work.PURGE, Work.ARCHIVE_CLEANUP])
def test_a_worker_that_wakes_after_a_cancel_deletes_nothing(site, work):
    assert wake_after_a_cancel(site, work) == {}


def test_without_the_lock_it_deletes_rows_that_no_journal_or_export_has(site):
    problems = wake_after_a_cancel(site, Work.PURGE, "lock")
    assert problems["totals"] == ["the runs say 0 rows were deleted, and the store says 10"]
    assert problems.keys() == {"totals", "journal", "exports"}


def test_an_intent_journalled_after_a_rival_deleted_its_rows_is_refused(site):
    assert journal_after_a_rival(site) == {}


def test_without_the_epoch_its_rows_count_twice(site):
    problems = journal_after_a_rival(site, "epoch")
    assert problems["totals"] == ["the runs say 82 rows were deleted, and the store says 72"]
    assert problems.keys() == {"totals", "journal", "exports"}


def test_each_check_sees_its_own_kind_of_damage(site):
    with Trial(site, Work.PURGE, seed=4) as trial:
        sound = trial.check()

    def deletion(found):
        return next(change for change in found.changes if change["by_console"])

    def a_file(found):
        return next(iter(found.runs[0]["files"].values()))

    damage = [
        ("authorized", lambda found: deletion(found)["old"].update(Payload="edited since the approval")),
        ("authorized", lambda found: deletion(found).update(table_name="JobsHot")),
        ("finished", lambda found: found.changes.remove(deletion(found))),
        ("finished", lambda found: found.runs[0]["batches"][0].update(state="open")),
        ("totals", lambda found: found.runs[0]["skips"].update(held=1)),
        ("totals", lambda found: found.runs[1].update(restored=0)),
        ("journal", lambda found: found.runs[0]["frozen"][0].update(key="another")),
        ("counters", lambda found: found.counters[0].update(FailedTotal=-1)),
        ("exports", lambda found: a_file(found)["rows"][0].update(Tags="not as it was")),
        ("exports", lambda found: a_file(found).update(found_sha256=None)),
        ("exports", lambda found: found.runs[0]["manifest"]["document"]["files"].pop()),
        ("restores", lambda found: deletion(found)["old"].update(Tags="not as it came back")),
        ("queues_own", lambda found: found.tables["JobsHot"].popitem()),
        ("audit", lambda found: found.audit[1].update(actor="someone else")),
        ("audit", lambda found: found.audit.pop()),
    ]
    for number, (check, spoil) in enumerate(damage):
        spoil(spoilt := copy.deepcopy(sound))
        assert check in checker.problems(spoilt, trial.authority), number


def test_the_checker_loads_nothing_of_the_product(request):
    script = "import sys, tests.faults.checker; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=request.config.rootpath, text=True)
    assert "pyrage" in loaded.split()
    assert not {"retention", "approvals", "django"} & set(loaded.split())
