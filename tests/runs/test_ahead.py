"""The next batch is prepared while this one commits, and an unchanged stretch goes as one range."""

import time
from collections import Counter
from datetime import timedelta

import pytest

from retention.exports import storage
from retention.exports.models import ExportFile
from retention.holds.services import place_hold
from retention.restores.services import start_restore
from retention.runs import services as runs
from retention.runs import tasks
from retention.runs.engine import listed
from retention.runs.engine.prepare import Preparer
from retention.runs.engine.restore import RestorePreparer
from retention.runs.models import Batch
from retention.runs.pacing import change_pacing
from retention.runs.services import start_cleanup
from retention.storage.errors import ExportError
from retention.store.errors import StoreTimeout, StoreUnavailable
from retention.store.sql.writer import Writer
from tests.support.interleaving import Crash, raising
from tests.support.work import approved_purge, crash, finish, one_slice, policy

pytestmark = pytest.mark.usefixtures("small_batches")

SECOND = timedelta(seconds=1)


@pytest.fixture
def shapes(monkeypatch):
    """How often each kind of delete was tried."""
    tried = Counter()
    for name in ("delete_range", "delete_stretch", "delete_rows"):

        def counted(*args, name=name, delete=getattr(Writer, name)):  # noqa: B008
            tried[name] += 1
            delete(*args)

        monkeypatch.setattr(Writer, name, counted)
    return tried


@pytest.fixture
def open_intents(monkeypatch):
    """How many there were, each time that a batch had been prepared ahead."""
    seen = []
    for preparer in (Preparer, RestorePreparer):

        def watched(*args, prepare_after=preparer.prepare_after):
            if prepared := prepare_after(*args):
                seen.append(Batch.objects.filter(state="open").count())
            return prepared

        monkeypatch.setattr(preparer, "prepare_after", watched)
    return seen


def batch_files(run):
    return {name for name in storage.files_in(f"run-{run.pk}") if ".jsonl" in name}


def known_files():
    return set(ExportFile.objects.values_list("name", flat=True))


def test_a_purge_and_its_restore_look_ahead_with_one_intent_open(
    any_queue, operator, approver, shapes, open_intents
):
    any_queue.add("dlq", 35, step=SECOND)
    any_queue.add("dlq", 35, step=SECOND, queue="billing")
    rows = any_queue.rows("dlq")

    run = finish(approved_purge(operator, approver, {"queues": ["mail"]}))

    assert (run.deleted, shapes, open_intents) == (35, {"delete_stretch": 4}, [1] * 3)
    assert finish(start_restore(operator, run.pk, reason="Needed")).restored == 35
    assert (any_queue.rows("dlq"), open_intents) == (rows, [1] * 6)


@pytest.mark.parametrize(("table", "shape"), [("archive", "delete_range"), ("dlq", "delete_stretch")])
def test_so_does_a_cleanup(any_queue, operator, approver, shapes, open_intents, table, shape):
    any_queue.add(table, 35)

    run = finish(start_cleanup(operator, policy(operator, approver, table=table).pk))

    assert (run.deleted, shapes, open_intents) == (35, {shape: 4}, [1] * 3)


def test_only_a_batch_that_differs_goes_by_its_keys(any_queue, operator, approver, shapes):
    ids = any_queue.add("dlq", 30, step=SECOND)
    run = approved_purge(operator, approver)
    any_queue.edit(ids[15])

    run = finish(run)

    assert (run.deleted, run.skips, any_queue.ids("dlq")) == (29, {"changed": 1}, {ids[15]})
    assert shapes == {"delete_stretch": 2, "delete_rows": 1}
    assert not run.batches.filter(state="abandoned")


def test_a_row_edited_after_it_was_exported_ahead_stays(any_queue, operator, approver, steps):
    ids = any_queue.add("dlq", 30, step=SECOND)
    steps.after_write(lambda: any_queue.edit(ids[15]))

    run = finish(approved_purge(operator, approver))

    assert (run.deleted, run.skips, any_queue.ids("dlq")) == (29, {"changed": 1}, {ids[15]})
    assert batch_files(run) == known_files()


def test_a_hold_that_comes_after_a_batch_was_prepared_beats_it(queue, operator, approver, steps):
    ids = queue.add("dlq", 30, step=SECOND)
    steps.after_write(lambda: place_hold(operator, table="dlq", filter={"ids": [ids[15]]}, reason="Evidence"))

    run = finish(approved_purge(operator, approver))

    assert (run.deleted, run.skips, queue.ids("dlq")) == (29, {"held": 1}, {ids[15]})
    assert batch_files(run) == known_files()


def test_a_pause_leaves_no_file_of_the_batch_ahead(queue, operator, approver, steps):
    queue.add("dlq", 30)
    run = approved_purge(operator, approver)
    steps.after_write(lambda: runs.pause(operator, run.pk))

    run = finish(run)

    assert (run.state, run.deleted, len(batch_files(run))) == ("paused", 10, 1)


def test_a_smaller_batch_size_reaches_the_batch_ahead(queue, operator, steps):
    queue.add("archive", 40)
    steps.before_intent(lambda: change_pacing(operator, values={"batch_size": 5}), batch=2)

    finish(start_cleanup(operator, policy(operator).pk))

    assert steps.sizes == [10, 10, 5, 5, 5, 5]


def test_the_batch_in_flight_counts_towards_the_most_rows(queue, operator):
    queue.add("archive", 40)

    run = finish(start_cleanup(operator, policy(operator).pk, max_rows=13))

    assert (run.deleted, queue.count("archive")) == (13, 27)


def test_an_export_that_fails_ahead_fails_the_run_after_this_batch_is_counted(
    queue, operator, approver, steps, monkeypatch
):
    queue.add("dlq", 30)
    full = raising(ExportError("The disk is full."))
    steps.before_write(lambda: monkeypatch.setattr(listed, "write_batch", lambda **batch: full()))

    run = finish(approved_purge(operator, approver))

    assert (run.state, run.cause, run.deleted, queue.count("dlq")) == ("failed", "export", 10, 20)
    assert list(run.batches.values_list("state", "recovered")) == [("done", False)]


def test_a_login_that_may_have_only_one_connection_still_purges(
    queue, operator, approver, steps, monkeypatch
):
    queue.add("dlq", 30)
    run, open_store, opened = approved_purge(operator, approver), tasks.open_store, []

    def only_once(**options):
        opened.append(options)
        if len(opened) > 1:
            raise StoreUnavailable("Too many connections.")
        return open_store(**options)

    monkeypatch.setattr(tasks, "open_store", only_once)

    assert (finish(run).deleted, len(opened)) == (30, 2)


@pytest.fixture
def held_ids(any_queue, operator):
    """The third batch is all held, and the others have some."""
    ids = any_queue.add("archive", 45, step=SECOND)
    held = {*ids[:20:3], *ids[20:30], ids[-1]}
    place_hold(operator, table="archive", filter={"ids": sorted(held)}, reason="Evidence")
    return held


def test_a_cleanup_under_a_hold_on_ids_lists_no_row(any_queue, operator, held_ids):
    run = finish(start_cleanup(operator, policy(operator).pk))

    assert (run.state, run.deleted, run.skips) == ("succeeded", 27, {"held": 18})
    assert any_queue.ids("archive") == held_ids
    assert not run.batches.filter(first_seq__isnull=False)


@pytest.mark.parametrize("step", ["before_write", "after_write"])
def test_its_held_rows_put_no_batch_in_doubt_after_a_crash(any_queue, operator, held_ids, steps, step):
    getattr(steps, step)(raising(Crash()))
    run = start_cleanup(operator, policy(operator).pk)
    crash(run)

    run = finish(run)

    assert (run.state, run.deleted, run.skips) == ("succeeded", 27, {"held": 18})
    assert any_queue.ids("archive") == held_ids


def test_a_row_that_moves_under_a_hold_on_its_id_and_queue_stays(queue, operator, steps):
    key = queue.add("archive", 5, step=SECOND)[2]
    place_hold(operator, table="archive", filter={"ids": [key], "queues": ["legal"]}, reason="Evidence")
    move = f'UPDATE {queue.name("archive")} SET "Queue" = ? WHERE "Id" = ?'
    steps.before_write(lambda: queue.execute(move, "legal", key))

    assert (finish(start_cleanup(operator, policy(operator).pk)).deleted, queue.ids("archive")) == (4, {key})


def test_without_an_export_a_stretch_is_only_counted_first(
    any_queue, operator, approver, shapes, monkeypatch
):
    any_queue.add("dlq", 25, step=SECOND)
    run = approved_purge(operator, approver, skip_export=True)
    monkeypatch.setattr(listed.Listed, "look_for_a_stretch", raising(AssertionError("Its rows were read.")))

    run = finish(run)

    assert (run.deleted, shapes) == (25, {"delete_stretch": 3})
    assert run.byte_count == run.request.findings["byte_count"] > 0


def test_once_a_counted_stretch_is_rolled_back_the_others_are_read(any_queue, operator, approver, shapes):
    ids = any_queue.add("dlq", 40, step=SECOND)
    run = approved_purge(operator, approver, skip_export=True)
    for key in (ids[5], ids[25]):
        any_queue.edit(key)

    run = finish(run)

    assert (run.deleted, run.skips, any_queue.ids("dlq")) == (38, {"changed": 2}, {ids[5], ids[25]})
    assert (shapes, run.batches.filter(state="abandoned").count()) == (
        {"delete_stretch": 3, "delete_rows": 2},
        1,
    )


def test_a_batch_with_a_row_missing_or_held_is_never_just_counted(queue, operator, approver):
    ids = queue.add("dlq", 20, step=SECOND)
    run = approved_purge(operator, approver, skip_export=True)
    queue.remove("dlq", ids[5])
    place_hold(operator, table="dlq", filter={"ids": [ids[15]]}, reason="Evidence")

    run = finish(run)

    assert (run.deleted, run.skips, queue.ids("dlq")) == (18, {"missing": 1, "held": 1}, {ids[15]})
    assert not run.batches.filter(state="abandoned")


def test_a_run_with_long_rests_exports_each_batch_once(queue, operator, approver, open_intents, monkeypatch):
    queue.add("dlq", 30)
    delete = Writer.delete_stretch
    monkeypatch.setattr(Writer, "delete_stretch", lambda *args: time.sleep(0.05) or delete(*args))
    change_pacing(operator, values={"duty_cycle": 0.01})

    run = one_slice(approved_purge(operator, approver))

    assert (run.deleted, open_intents, len(batch_files(run))) == (10, [], 1)


def test_a_store_that_falls_silent_is_not_asked_about_the_file_ahead(queue, operator, approver, monkeypatch):
    queue.add("dlq", 30)
    run = approved_purge(operator, approver)

    def silent(*_):
        raise StoreTimeout("No answer.")

    monkeypatch.setattr(Writer, "delete_stretch", silent)

    run = one_slice(run)

    assert (run.state, len(batch_files(run) - known_files()), queue.count("dlq")) == ("waiting", 1, 30)
