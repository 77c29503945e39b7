"""A worker dies with a batch open, and the job store changes before anyone looks."""

import json
from datetime import timedelta

import pytest
from django.core import serializers
from django.utils import timezone

from approvals.errors import Conflict
from retention.exports.lifetime import obstacle_to_removal
from retention.exports.models import Export, ExportFile
from retention.exports.reading import read_file
from retention.exports.removal import clear_files
from retention.holds.services import place_hold
from retention.jobs.trace import trace_job
from retention.notifications.models import Message
from retention.receipts.services import receipt_of
from retention.restores.services import start_restore
from retention.runs import services as runs
from retention.runs.chores import settle_open_intents
from retention.runs.models import Batch, Run
from retention.runs.services import start_cleanup
from tests.support.interleaving import Crash, raising
from tests.support.moving import another_store, copy_of, switch_to
from tests.support.people import browser_of
from tests.support.work import approved_purge, crash, finish, policy, tidy_up

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture
def cut_off(operator, approver, steps):
    """A purge of the whole DLQ, whose worker died just before or after its first delete."""

    def purge(step="after_write"):
        run = approved_purge(operator, approver)
        getattr(steps, step)(raising(Crash()))
        return crash(run)

    return purge


def kept_ids():
    tidy_up()
    return {row["Id"] for file in ExportFile.objects.filter(discarded_at=None) for row in read_file(file)}


def restore(operator, run):
    return finish(start_restore(operator, run.pk, reason="Needed after all"))


def totals(run):
    return run.state, run.deleted, run.skips


def test_rows_whose_ids_are_in_the_archive_too_keep_their_copy(any_queue, cut_off):
    ids = any_queue.add("dlq", 10)
    for id in ids:
        any_queue.add("archive", id=id)

    run = finish(cut_off())

    assert totals(run) == ("incomplete", 0, {"in_doubt": 10})
    assert kept_ids() == set(ids)


def test_a_row_whose_id_is_enqueued_again_keeps_its_copy(any_queue, cut_off):
    (only,) = any_queue.add("dlq")
    run = cut_off()
    any_queue.add("hot", id=only)

    assert totals(finish(run)) == ("incomplete", 0, {"in_doubt": 1})
    assert kept_ids() == {only}


def test_when_one_row_is_put_back_it_goes_on_and_the_others_trace_and_restore(any_queue, cut_off, operator):
    ids = any_queue.add("dlq", 15, step=timedelta(seconds=1))
    before = any_queue.rows("dlq")
    run = cut_off()
    any_queue.add("dlq", **before[ids[0]] | {"id": ids[0]})

    run = finish(run)

    assert (*totals(run), any_queue.count("dlq")) == ("incomplete", 6, {"in_doubt": 9}, 0)
    doubtful, certain = trace_job(ids[1]), trace_job(ids[0])
    assert (doubtful.status, doubtful.deletions[0].obstacle) == ("in_doubt", None)
    assert (certain.status, len(certain.deletions)) == ("deleted", 1)
    assert kept_ids() == set(ids)
    restored = restore(operator, run)
    assert (restored.state, restored.restored, restored.expected) == ("succeeded", 15, 15)
    assert (restored.skips, any_queue.rows("dlq")) == ({}, before)


def test_a_console_put_back_to_the_middle_of_a_batch_keeps_the_copy(queue, cut_off, operator):
    ids = queue.add("dlq", 10)
    run = cut_off()
    backup = serializers.serialize("json", [run, Batch.objects.get()])
    finish(start_restore(operator, finish(run).pk, filter={"ids": ids[:1]}, reason="One of them"))
    for saved in serializers.deserialize("json", backup):
        saved.save()

    run = finish(run)

    assert kept_ids() == set(ids)
    assert run.in_doubt == 9


@pytest.mark.parametrize("options", [(), ("--moved",)])
def test_at_a_new_address_a_batch_is_in_doubt_restorable_and_held(
    sqlite_queue, cut_off, settings, tmp_path, operator, options
):
    ids = sqlite_queue.add("dlq", 10)
    run = cut_off()
    switch_to(copy_of(sqlite_queue, tmp_path), settings, *options)

    settle_open_intents()
    run = finish(run)

    assert (run.deleted, run.skips, kept_ids()) == (0, {"in_doubt": 10}, set(ids))
    assert trace_job(ids[0]).deletions[0].obstacle is None
    assert obstacle_to_removal(Export.objects.get()) is None
    place_hold(operator, table="dlq", filter={"ids": ids[:1]}, reason="Evidence")
    assert obstacle_to_removal(Export.objects.get()).code == "held"


def test_at_a_new_address_rows_that_are_all_there_go_on(sqlite_queue, cut_off, settings, tmp_path, steps):
    sqlite_queue.add("dlq", 15)
    run = cut_off("before_write")
    moved = switch_to(copy_of(sqlite_queue, tmp_path), settings, "--moved")
    steps.after_write(raising(Crash()), batch=2)
    crash(run)

    assert (*totals(finish(run)), moved.count("dlq")) == ("succeeded", 15, {}, 0)


def test_another_store_with_the_same_rows_shows_nothing(sqlite_queue, cut_off, settings, tmp_path):
    ids = sqlite_queue.add("dlq", 10)
    copy = copy_of(sqlite_queue, tmp_path)
    run = cut_off()
    switch_to(copy, settings)

    settle_open_intents()

    assert (Run.objects.get(pk=run.pk).skips, kept_ids()) == ({"in_doubt": 10}, set(ids))


def test_no_live_job_is_on_a_receipt_as_deleted(any_queue, cut_off):
    *requeued, removed = any_queue.add("dlq", 10)
    run = cut_off("before_write")
    for id in requeued:
        any_queue.requeue(id)
    any_queue.remove("dlq", removed)

    finish(run)

    found = json.loads(receipt_of(run.pk).text)["document"]["totals"]
    assert (found["deleted"], found["queues"]) == (0, [])
    assert found["skipped"]["in_doubt"] == 10


def test_the_page_the_receipt_and_a_notification_say_how_many_and_why(queue, cut_off, operator):
    ids = queue.add("dlq", 12, step=timedelta(seconds=1))
    run = cut_off()
    queue.add("hot", id=ids[0])

    run, browser = finish(run), browser_of(operator)

    assert "Rows in doubt: 10. A batch was cut off" in browser.get(run.get_absolute_url()).text
    assert "Jobs in doubt: 10. A batch was cut off" in browser.get(f"/runs/{run.pk}/receipt/").text
    assert "nothing shows whether it deleted this job" in browser.get("/trace/", {"job_id": ids[1]}).text
    assert "Rows in doubt: 10. A batch was cut off" in Message.objects.get(event="run.in_doubt").body
    assert (run.cause, run.handled, Batch.objects.get(state="in_doubt").in_doubt) == ("in_doubt", 12, 10)
    with pytest.raises(Conflict):
        runs.resume(operator, run.pk)


def test_a_cancelled_run_still_tells_of_its_doubt(queue, cut_off, operator):
    ids = queue.add("dlq", 12, step=timedelta(seconds=1))
    run = cut_off()
    queue.add("hot", id=ids[0])
    runs.cancel(operator, run.pk)

    run = finish(run)

    assert (*totals(run), queue.count("dlq")) == ("cancelled", 0, {"in_doubt": 10}, 2)
    assert "Rows in doubt: 10" in browser_of(operator).get(run.get_absolute_url()).text


def test_a_trial_counts_rows_in_doubt_against_its_limit(queue, operator, approver, steps):
    ids = queue.add("dlq", 25, step=timedelta(seconds=1))
    run = start_cleanup(operator, policy(operator, approver, table="dlq").pk, max_rows=12)
    steps.after_write(raising(Crash()))
    crash(run)
    queue.add("hot", id=ids[0])

    assert (*totals(finish(run)), queue.count("dlq")) == ("incomplete", 2, {"in_doubt": 10}, 13)


@pytest.mark.parametrize(("removed", "in_doubt"), [([0, 9], 2), ([4], 1), ([0], 1)])
def test_a_range_that_another_tool_took_part_of_is_in_doubt(any_queue, operator, steps, removed, in_doubt):
    ids = any_queue.add("archive", 15, step=timedelta(seconds=1))
    run = start_cleanup(operator, policy(operator).pk)
    steps.before_write(raising(Crash()))
    crash(run)
    for index in removed:
        any_queue.remove("archive", ids[index])

    assert totals(finish(run)) == ("incomplete", 15 - in_doubt, {"in_doubt": in_doubt})


def test_a_range_whose_end_was_replaced_is_in_doubt_though_its_count_is_full(queue, operator, steps):
    start = timezone.now() - timedelta(days=60)
    ids = queue.add("archive", 10, at=start, step=timedelta(seconds=2))
    run = start_cleanup(operator, policy(operator).pk)
    steps.before_write(raising(Crash()))
    crash(run)
    queue.remove("archive", ids[0])
    queue.add("archive", at=start + timedelta(seconds=3))

    assert totals(finish(run)) == ("incomplete", 10, {"in_doubt": 1})


def test_a_range_is_judged_by_the_rows_that_its_delete_could_take(queue, operator, steps):
    start, step = timezone.now() - timedelta(days=60), timedelta(seconds=1)
    for name in ("mail", "held", "shielded"):
        queue.add("archive", 10, queue=name, at=start, step=step)
    place_hold(operator, table="archive", filter={"queues": ["held"]}, reason="Evidence")
    policy(operator, queue="shielded", keep="forever")
    run = start_cleanup(operator, policy(operator).pk)
    steps.after_write(raising(Crash()))
    crash(run)

    assert totals(finish(run)) == ("succeeded", 10, {"held": 10})


def test_a_range_of_another_store_is_in_doubt(sqlite_queue, operator, steps, settings, tmp_path):
    sqlite_queue.add("archive", 10)
    run = start_cleanup(operator, policy(operator).pk)
    steps.before_write(raising(Crash()))
    crash(run)
    switch_to(another_store(tmp_path), settings)

    settle_open_intents()

    assert totals(finish(run)) == ("failed", 0, {"in_doubt": 10})


@pytest.mark.parametrize("requeued", [3, 10])
def test_a_restore_whose_rows_are_requeued_states_its_doubt(any_queue, operator, approver, steps, requeued):
    ids = any_queue.add("dlq", 15, step=timedelta(seconds=1))
    run = start_restore(operator, finish(approved_purge(operator, approver)).pk, reason="Mistake")
    steps.after_write(raising(Crash()), batch=3)
    crash(run)
    for id in ids[:requeued]:
        any_queue.requeue(id)

    run = finish(run)

    assert (run.state, run.restored, run.skips) == ("incomplete", 15 - requeued, {"in_doubt": requeued})
    assert (run.already_present, any_queue.ids("dlq")) == (0, set(ids[requeued:]))


@pytest.mark.large
def test_a_restore_that_was_rolled_back_brings_back_all_but_an_id_in_use(
    any_queue, operator, approver, steps
):
    ids = any_queue.add("dlq", 10, step=timedelta(seconds=1))
    run = start_restore(operator, finish(approved_purge(operator, approver)).pk, reason="Mistake")
    any_queue.add("hot", id=ids[0])
    steps.before_write(raising(Crash()), batch=2)
    crash(run)
    any_queue.add("hot", id=ids[1])

    run = finish(run)

    assert (run.restored, run.already_present, run.skips) == (8, 1, {"in_doubt": 1})
    assert any_queue.ids("dlq") == set(ids[2:])


def test_the_file_of_a_batch_that_was_rolled_back_goes_once_its_rows_are_in_another(
    queue, cut_off, export_folder
):
    queue.add("dlq", 10)
    finish(cut_off("before_write"))

    tidy_up()

    files = [f"{path.parent.name}/{path.name}" for path in export_folder.glob("run-*/*.age")]
    assert files == [Batch.objects.get(state="done").file.name]


def test_a_discarded_file_stays_while_a_row_has_no_other_copy_and_goes_with_its_export(
    queue, cut_off, export_folder, operator
):
    ids = queue.add("dlq", 10)
    run = cut_off("before_write")
    runs.cancel(operator, run.pk)
    finish(run)
    queue.remove("dlq", ids[0])
    path = export_folder / ExportFile.objects.exclude(discarded_at=None).get().name

    tidy_up()
    assert path.exists()

    Export.objects.update(removed_at=timezone.now())
    clear_files()
    assert not path.exists()


def test_a_range_that_is_gone_at_a_new_address_is_in_doubt(sqlite_queue, operator, steps, settings, tmp_path):
    sqlite_queue.add("archive", 3)
    run = start_cleanup(operator, policy(operator).pk)
    steps.after_write(raising(Crash()))
    crash(run)
    switch_to(copy_of(sqlite_queue, tmp_path), settings, "--moved")

    assert totals(finish(run)) == ("incomplete", 0, {"in_doubt": 3})


def test_a_range_is_not_judged_by_a_hold_placed_since(queue, operator, steps):
    queue.add("archive", 5, queue="mail")
    run = start_cleanup(operator, policy(operator).pk)
    steps.before_write(raising(Crash()))
    crash(run)
    place_hold(operator, table="archive", filter={"queues": ["mail"]}, reason="Evidence")

    assert totals(finish(run)) == ("succeeded", 0, {"held": 5})
    assert Batch.objects.get().state == "abandoned"


def test_a_restore_counts_each_row_once_when_part_of_a_later_batch_is_gone_again(
    queue, operator, approver, steps
):
    ids = queue.add("dlq", 15, step=timedelta(seconds=1))
    run = start_restore(operator, finish(approved_purge(operator, approver)).pk, reason="Mistake")
    steps.after_write(raising(Crash()), batch=4)
    crash(run)
    queue.remove("dlq", ids[-1])

    run = finish(run)

    assert (run.state, run.restored, run.already_present, queue.ids("dlq")) == ("succeeded", 15, 0, set(ids))


def test_a_range_of_one_queue_is_not_judged_by_the_rows_of_another(queue, operator, steps):
    start, step = timezone.now() - timedelta(days=60), timedelta(seconds=1)
    for name in ("mail", "billing"):
        queue.add("archive", 10, queue=name, at=start, step=step)
    run = start_cleanup(operator, policy(operator, queue="mail").pk)
    steps.after_write(raising(Crash()))
    crash(run)

    assert totals(finish(run)) == ("succeeded", 10, {})
