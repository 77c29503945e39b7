"""Failures at each step of the batch protocol. tests/faults does the same with real processes."""

from datetime import timedelta

import pytest

from retention.exports import storage
from retention.exports.models import ExportFile
from retention.exports.reading import read_file
from retention.holds.services import place_hold
from retention.policies.services import change_policy
from retention.runs import services as runs
from retention.runs.chores import settle_open_intents
from retention.runs.engine import listed
from retention.runs.engine.journal import raise_epoch
from retention.runs.models import Batch, Run
from retention.runs.services import start_cleanup
from retention.storage.errors import ExportError
from retention.store.errors import RowsLocked, StoreError, StoreTimeout, StoreUnavailable
from retention.store.sql.store import SqlStore
from tests.support.interleaving import Crash, raising
from tests.support.work import ALL_QUEUES, approved_purge, clean, crash, finish, one_slice, policy

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture(params=["range", "listed"])
def run_of_25(request, any_queue, operator, approver):
    if request.param == "range":
        any_queue.add("archive", 25)
        return start_cleanup(operator, policy(operator).pk)
    any_queue.add("dlq", 25)
    return approved_purge(operator, approver)


def exported_ids():
    return sorted(
        row["Id"] for file in ExportFile.objects.filter(discarded_at=None) for row in read_file(file)
    )


def assert_exact(run, queue):
    assert (run.state, run.deleted, run.handled) == ("succeeded", 25, 25)
    assert (queue.count(run.table), queue.counters()) == (0, {"mail": (0, 0)})
    assert len(set(exported_ids())) == len(exported_ids()) == (25 if run.table == "dlq" else 0)


@pytest.mark.parametrize(("step", "recovered_as"), [("before_write", "abandoned"), ("after_write", "done")])
def test_a_crash_round_the_delete_is_settled_and_counted_once(
    any_queue, run_of_25, steps, step, recovered_as
):
    getattr(steps, step)(raising(Crash()), batch=2)
    assert crash(run_of_25).deleted == 10

    assert_exact(finish(run_of_25), any_queue)
    assert Batch.objects.get(recovered=True).state == recovered_as


@pytest.mark.parametrize(
    ("step", "error"),
    [("after_write", StoreUnavailable), ("before_write", StoreTimeout), ("before_write", RowsLocked)],
)
def test_a_lost_link_a_timeout_or_a_deadlock_costs_no_row(any_queue, run_of_25, steps, step, error):
    getattr(steps, step)(raising(error("It went wrong.")), batch=2)
    assert_exact(finish(run_of_25), any_queue)


def test_an_open_intent_of_a_failed_run_is_settled_with_no_other_run(any_queue, run_of_25, steps):
    steps.after_write(raising(StoreError("Something odd.")))
    assert (finish(run_of_25).state, Run.objects.get().deleted) == ("failed", 0)

    settle_open_intents()

    assert (Run.objects.get().state, Run.objects.get().deleted) == ("failed", 10)


def test_a_second_run_settles_the_first_ones_batch_so_each_row_belongs_to_one(
    queue, operator, approver, steps
):
    queue.add("dlq", 25)
    first, second = approved_purge(operator, approver), approved_purge(operator, approver)
    steps.after_write(raising(Crash()))
    crash(first)

    second, first = finish(second), finish(first)

    assert (first.deleted, first.skips, second.deleted, second.skips) == (
        10,
        {"missing": 15},
        15,
        {"missing": 10},
    )


def test_an_intent_from_an_earlier_epoch_is_refused(any_queue, run_of_25, steps):
    steps.before_intent(lambda: raise_epoch(run_of_25.table))
    assert one_slice(run_of_25).deleted == 0
    assert (Batch.objects.count(), any_queue.count(run_of_25.table)) == (0, 25)
    assert_exact(finish(run_of_25), any_queue)


def test_a_row_requeued_after_its_worker_died_is_in_doubt(any_queue, operator, approver, steps):
    (only,) = any_queue.add("dlq")
    run = approved_purge(operator, approver)
    steps.before_write(raising(Crash()))
    crash(run)
    any_queue.requeue(only)

    run = finish(run)

    assert (run.deleted, run.skips, any_queue.ids("hot")) == (0, {"in_doubt": 1}, {only})


def test_a_row_requeued_between_read_and_delete_is_untouched(any_queue, operator, approver, steps):
    ids = any_queue.add("dlq", 5)
    run = approved_purge(operator, approver)
    steps.before_write(lambda: any_queue.requeue(ids[0]))

    run = finish(run)

    assert (run.deleted, run.skips, any_queue.ids("hot")) == (4, {"missing": 1}, {ids[0]})
    assert exported_ids() == sorted(ids[1:])
    assert len(set(ExportFile.objects.values_list("name", flat=True))) == 2


def test_a_row_edited_after_a_cleanup_exported_it_stays(any_queue, operator, approver, steps):
    ids = any_queue.add("dlq", 5)
    steps.before_write(lambda: any_queue.edit(ids[0]))
    run = clean(operator, policy(operator, approver, table="dlq"))
    assert (run.deleted, run.skips, any_queue.ids("dlq")) == (4, {"changed": 1}, {ids[0]})


def test_no_batch_is_over_the_size_when_rows_tie_and_more_enter_a_range(any_queue, operator, steps):
    at = "2020-01-01 00:00:00.1234560"
    any_queue.add("archive", 50, at=at)
    steps.before_write(lambda: any_queue.add("archive", 200, at=at))
    run = clean(operator, policy(operator))
    assert max(steps.sizes) == 10
    assert run.deleted == 250 - any_queue.count("archive") >= 50
    assert Batch.objects.filter(state="abandoned").exists()


def test_one_locked_row_stays_and_makes_the_run_incomplete_until_resumed(postgres_queue, operator):
    locked = postgres_queue.add("archive", 25, step=timedelta(seconds=1))[12]
    with postgres_queue.locking("archive", locked):
        run = clean(operator, policy(operator))
    assert (run.state, run.deleted, run.skips) == ("incomplete", 24, {"locked": 1})

    run = finish(runs.resume(operator, run.pk))

    assert (run.state, run.deleted, run.skips, postgres_queue.count("archive")) == ("succeeded", 25, {}, 0)


@pytest.mark.parametrize("table", ["archive", "dlq"])
@pytest.mark.parametrize("arrival", ["hold", "cancel", "longer policy", "queue policy"])
def test_what_arrives_between_read_and_intent_saves_the_batch(
    queue, operator, approver, steps, table, arrival
):
    queue.add(table, 5)
    default = policy(operator, approver, table=table)
    run = start_cleanup(operator, default.pk)
    arrive = {
        "hold": lambda: place_hold(operator, table=table, filter=ALL_QUEUES, reason="Wait"),
        "cancel": lambda: runs.cancel(approver, run.pk),
        "longer policy": lambda: change_policy(operator, default.pk, terms={"keep": "31d"}),
        "queue policy": lambda: policy(operator, approver, table=table, queue="mail", keep="forever"),
    }
    steps.before_intent(arrive[arrival])

    run = finish(run)

    assert (run.deleted, queue.count(table)) == (0, 5)
    assert run.state == {"cancel": "cancelled", "longer policy": "failed"}.get(arrival, "succeeded")


def test_a_hold_placed_during_a_batch_stops_the_following_ones(any_queue, run_of_25, operator, steps):
    steps.before_write(lambda: place_hold(operator, table=run_of_25.table, filter=ALL_QUEUES, reason="Wait"))
    run = finish(run_of_25)
    assert (run.deleted, run.skipped["held"], any_queue.count(run.table)) == (10, 15, 15)


def test_a_cancel_takes_effect_only_when_no_delete_can_follow(any_queue, run_of_25, approver, steps):
    asked = []
    steps.before_write(lambda: asked.append(runs.cancel(approver, run_of_25.pk)))
    run = finish(run_of_25)
    assert (asked[0].state, asked[0].stopping_as) == ("running", "cancelled")
    assert (run.state, run.deleted, any_queue.count(run.table)) == ("cancelled", 10, 15)


def test_a_full_disk_stops_the_run_before_the_batch_and_it_resumes(queue, operator, approver, monkeypatch):
    queue.add("dlq", 25)
    run = one_slice(approved_purge(operator, approver), seconds=0)
    with monkeypatch.context() as full:
        full.setattr(storage, "save", lambda *_: raising(ExportError("No space left on device."))())
        run = finish(run)
    assert (run.state, run.cause_detail, queue.count("dlq")) == ("failed", "No space left on device.", 15)

    assert_exact(finish(runs.resume(operator, run.pk)), queue)


def test_batches_are_bounded_in_bytes_and_an_unexportable_row_blocks_no_other(
    queue, operator, approver, monkeypatch
):
    monkeypatch.setattr(listed, "MAX_BATCH_BYTES", 50_000)
    monkeypatch.setattr(listed, "MAX_ROW_BYTES", 200_000)
    queue.add("dlq", 9, payload="x" * 20_000)
    huge = queue.add("dlq", payload="x" * 300_000)

    run = finish(approved_purge(operator, approver))

    assert (run.state, run.deleted, run.skips) == ("incomplete", 9, {"unexportable": 1})
    assert queue.ids("dlq") == set(huge)
    assert max(run.batches.values_list("size", flat=True)) <= 2


def test_a_stopped_run_backs_off_while_its_last_batch_cannot_be_settled(
    queue, operator, approver, steps, monkeypatch
):
    queue.add("dlq", 25)
    steps.after_write(raising(StoreUnavailable("The link dropped.")))
    run = one_slice(approved_purge(operator, approver))
    runs.cancel(approver, run.pk)

    with monkeypatch.context() as outage:
        outage.setattr(SqlStore, "identity", lambda store: raising(StoreUnavailable("It is down."))())
        run = one_slice(run)
    assert (run.state, run.cause, run.stopping_as) == ("waiting", "retry", "cancelled")

    run = one_slice(run)
    assert (run.state, run.deleted, queue.count("dlq")) == ("cancelled", 10, 15)
