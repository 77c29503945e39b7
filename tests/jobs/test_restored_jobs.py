"""A job that was restored: who brought it back, and the copy that it leaves behind."""

import json
from datetime import datetime, timedelta

import pytest

from retention.exports.lifetime import request_removal
from retention.restores.services import start_restore
from retention.runs import earlier_copies
from retention.runs.models import Batch
from retention.runs.pruning import prune
from tests.support.interleaving import Crash, raising
from tests.support.people import api_of, browser_of, person
from tests.support.reading import links, look, words
from tests.support.work import approve, approved_purge, crash, finish, pending_purge

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture
def ids(queue):
    return queue.add("dlq", 25, step=timedelta(seconds=1))


@pytest.fixture
def purge(ids, operator, approver):
    return finish(approved_purge(operator, approver))


def restore(actor, purge, ids=None):
    return finish(start_restore(actor, purge.pk, filter=ids and {"ids": ids}, reason="Needed"))


def trace(actor, key):
    return api_of(actor).get("/api/v1/trace/", {"job_id": key}).json()


def restores(actor, ids):
    return [trace(actor, key)["results"][0]["restores"] for key in ids]


def trace_page(actor, key):
    return words(browser_of(actor).get("/trace/", {"job_id": key}))


@pytest.mark.parametrize("journal", ["new", "of an earlier release", "a month old"])
@pytest.mark.large
def test_each_job_names_only_the_run_that_restored_it(purge, ids, operator, clocks, journal):
    part = [*ids[:10], ids[14], ids[24]]  # a whole batch, the middle of one, and the end
    first, rest = restore(operator, purge, part), restore(operator, purge)
    restore(operator, purge)
    if journal == "of an earlier release":
        Batch.objects.filter(run__kind="restore").update(first_seq=None)
    elif journal == "a month old":
        clocks.advance(days=45)
        prune()

    assert restores(operator, ids) == [[first.pk if key in part else rest.pk] for key in ids]


def test_a_restore_that_has_not_reached_the_job_has_not_restored_it(purge, ids, operator):
    queued = start_restore(operator, purge.pk, reason="Needed")
    assert restores(operator, ids[:1]) == [[]]
    assert f"{queued} has yet to reach this job" in trace_page(operator, ids[0])


def test_a_damaged_file_restores_nobody(purge, ids, operator, export_folder):
    (export_folder / purge.batches.order_by("pk")[1].file.name).write_bytes(b"damaged")
    run = restore(operator, purge)
    assert restores(operator, [ids[9], ids[10], ids[20]]) == [[run.pk], [], [run.pk]]


@pytest.mark.parametrize(
    ("fate", "status"), [("stays", "dlq"), ("archived", "archived"), ("gone", "not_found")]
)
def test_it_says_who_and_when_wherever_the_job_is_now(purge, ids, queue, viewer, fate, status):
    run = restore(person("rita", "operator"), purge, ids[:1])
    if fate == "archived":
        queue.requeue(ids[0])
        queue.finish(ids[0])
    elif fate == "gone":
        queue.remove("dlq", ids[0])

    answer, text = trace(viewer, ids[0]), trace_page(viewer, ids[0])

    [back] = answer["results"][0]["restorations"]
    assert (answer["status"], back["run"], back["restored_by"]) == (status, run.pk, "rita")
    assert run.started_at <= datetime.fromisoformat(back["restored_at"]) <= run.finished_at
    assert "Restored by rita on" in text and f"run {run.pk}" in text
    assert "This console deleted the job" not in text


@pytest.mark.large
def test_after_a_crash_it_tells_the_restored_from_the_doubtful(purge, ids, queue, operator, steps):
    run = start_restore(operator, purge.pk, reason="Needed")
    steps.after_write(raising(Crash))
    crash(run)
    queue.requeue(ids[0])
    finish(run)

    assert restores(operator, ids) == [[]] + [[run.pk]] * 24
    assert [back["in_doubt"] for back in trace(operator, ids[0])["results"][0]["restorations"]] == [True]


def test_a_purge_without_export_names_the_earlier_copy(purge, ids, queue, operator, approver, clocks):
    restore(operator, purge, ids[:3])
    clocks.advance(days=8)  # past the restore's hold
    queue.add("dlq", 2)
    said = f"The export of run {purge.pk} has earlier copies of 3 of these jobs"

    request = pending_purge(operator, skip_export=True)
    assert said in words(look(approver, request))
    run = approve(approver, request).run
    assert said in words(look(approver, run))
    run, browser = finish(run), browser_of(approver)

    for page in (look(approver, request), look(approver, run), browser.get(f"/runs/{run.pk}/receipt/")):
        assert said in words(page) and "No copy" not in words(page)
        assert links(page, f"The export of run {purge.pk}") == [f"/exports/{purge.pk}/"]
    [copy] = json.loads(run.receipts.get().text)["document"]["earlier_copies"]
    assert (copy["run"], copy["row_count"]) == (purge.pk, 3)

    approve(approver, request_removal(operator, purge.pk, reason="Erasure"))
    assert "No copy of these jobs is kept" in words(look(approver, run))


def test_a_removed_export_names_the_earlier_copy_and_other_jobs_have_none(
    purge, ids, queue, operator, approver, clocks
):
    restore(operator, purge, ids[:1])
    clocks.advance(days=8)
    again = finish(approved_purge(operator, approver))
    approve(approver, request_removal(operator, again.pk, reason="Erasure"))
    queue.add("dlq")
    unrelated = finish(approved_purge(operator, approver, skip_export=True))

    assert f"The export of run {purge.pk} has an earlier copy of 1" in words(look(operator, again))
    assert "No copy of these jobs is kept" in words(look(operator, unrelated))


def test_a_large_run_is_not_searched_at_every_poll(
    purge, ids, operator, approver, clocks, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(earlier_copies, "_MANY_ROWS", 1)
    restore(operator, purge, ids[:2])
    clocks.advance(days=8)
    run = approved_purge(operator, approver, skip_export=True)

    [copy] = earlier_copies.earlier_copies_of(run)
    with django_assert_num_queries(0):
        assert earlier_copies.earlier_copies_of(run) == [copy]
    assert (copy.run, copy.row_count) == (purge.pk, 2)
