"""The checker can fail: without the table's lock, its epoch or a doubtful file, and on any damage."""

import copy
import subprocess
import sys

import pytest

from tests.faults import checker, faults
from tests.faults.site import BATCH_SIZE
from tests.faults.steps import Step
from tests.faults.traffic import QUEUE, Meddler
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
        trial.set_lease(600)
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
    assert problems.keys() == {"copies", "journal"}
    assert problems["copies"] == ["10 deleted rows are in no file that is kept"]
    assert problems["journal"][0].endswith("is called rolled back, and changed 10 rows")


def test_an_intent_journalled_after_a_rival_deleted_its_rows_is_refused(site):
    assert journal_after_a_rival(site) == {}


def test_without_the_epoch_its_rows_count_twice(site):
    problems = journal_after_a_rival(site, "epoch")
    assert problems.keys() == {"journal"}
    assert problems["journal"][0].endswith("counts rows that it never changed")


def test_settling_that_discards_a_doubtful_batchs_file_is_found_out(site):
    trial, meddler = Trial(site, Work.PURGE, seed=3, taken_out=["doubtful file"]), Meddler(site.queue, "dlq")
    caught = trial.catch(Step.WRITTEN)
    trial.set_lease(600)
    meddler.put_back(*meddler.last_deleted(1))
    faults.kill_worker_and_end_its_lease(trial, caught)

    found = trial.evidence()
    problems = checker.problems(found, trial.authority)

    assert problems.keys() == {"copies", "exports"}
    assert problems["copies"] == ["9 deleted rows are in no file that is kept"]
    # The clearing has a check of its own, and leaves the file where it is.
    assert found.runs[0]["files"][0]["name"] in found.storage


def test_each_check_sees_its_own_kind_of_damage(site):
    with Trial(site, Work.PURGE, seed=4) as trial:
        sound = trial.check()

    def deletion(found):
        return next(change for change in found.changes if change["by_console"])

    def a_file(found):
        return found.storage[found.runs[0]["files"][0]["name"]]

    def a_batch(found, run=0):
        return found.runs[run]["batches"][0]

    damage = [
        ("copies", lambda found: found.storage.popitem()),
        ("copies", lambda found: found.runs[0]["files"][0].update(kept=False)),
        ("copies", lambda found: a_file(found)["rows"][0].update(Tags="not as it was")),
        ("authorized", lambda found: deletion(found)["old"].update(Payload="edited since the approval")),
        ("authorized", lambda found: deletion(found).update(table_name="JobsHot")),
        ("finished", lambda found: found.changes.remove(deletion(found))),
        ("finished", lambda found: found.runs[0]["batches"][0].update(state="open")),
        ("totals", lambda found: found.runs[0]["skips"].update(held=1)),
        ("totals", lambda found: found.runs[1].update(restored=0)),
        ("journal", lambda found: found.runs[0]["frozen"][0].update(key="another")),
        ("journal", lambda found: deletion(found).update(intent=None)),
        ("journal", lambda found: a_batch(found).update(state="abandoned", recovered=True)),
        ("journal", lambda found: a_batch(found).update(state="in_doubt", recovered=True, in_doubt=1)),
        ("journal", lambda found: a_batch(found, 1).update(state="in_doubt", recovered=True, in_doubt=1)),
        ("journal", lambda found: a_batch(found).update(size=BATCH_SIZE + 1)),
        ("counters", lambda found: found.counters[0].update(FailedTotal=-1)),
        ("exports", lambda found: a_file(found)["rows"][0].update(Tags="not as it was")),
        ("exports", lambda found: a_file(found).update(sha256=None)),
        ("exports", lambda found: found.runs[0]["manifest"]["document"]["files"].pop()),
        ("restores", lambda found: deletion(found)["old"].update(Tags="not as it came back")),
        ("restores", lambda found: found.runs[1].update(already_present=1)),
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
