"""Runs that are long, large, deadlocked or woken for nothing."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from retention.purges import freezing
from retention.restores.services import start_restore
from retention.runs import services as runs
from retention.runs.services import start_cleanup
from retention.runs.tasks import work
from retention.store.errors import StoreTimeout
from tests.support.installation import wait_for
from tests.support.interleaving import raising
from tests.support.work import approved_purge, clean, finish, one_slice, policy


def test_a_timeout_in_batch_20_of_50_leaves_19_done(queue, operator, steps, small_batches):
    queue.add("archive", 500)
    steps.before_write(raising(StoreTimeout("No answer.")), batch=20)

    run = one_slice(start_cleanup(operator, policy(operator).pk), seconds=3600)
    assert (run.state, run.cause, run.deleted, queue.count("archive")) == ("waiting", "retry", 190, 310)

    run = finish(run)
    assert (run.state, run.deleted, queue.counters()) == ("succeeded", 500, {"mail": (0, 0)})


def test_a_real_deadlock_is_retried_and_the_queue_goes_on(postgres_queue, operator, steps):
    queue = postgres_queue
    first, *_ = queue.add("archive", 5, step=timedelta(seconds=1))

    def ask_for_a_row_of_the_batch():
        blocked = "SELECT 1 FROM pg_locks WHERE NOT granted AND ? = ANY (pg_blocking_pids(pid))"
        wait_for(
            lambda: queue.execute(blocked, rival.info.backend_pid), "the delete to wait for the counters"
        )
        found = rival.execute(f'SELECT 1 FROM {queue.name("archive")} WHERE "Id" = %s FOR UPDATE', [first])
        rival.execute("COMMIT")
        return found.rowcount

    with closing(queue.connect()) as rival, ThreadPoolExecutor() as pool:
        # The session that looks for the deadlock first is the one that loses it.
        rival.execute("SET deadlock_timeout = '1h'")
        rival.execute(f'BEGIN; UPDATE {queue.name("StatsSummary")} SET "RetriedTotal" = 1')
        asked = []
        steps.before_write(lambda: asked.append(pool.submit(ask_for_a_row_of_the_batch)))
        run = clean(operator, policy(operator))

    assert asked[0].result() == 1
    assert (run.state, run.deleted, queue.counters()) == ("succeeded", 5, {"mail": (0, 0)})
    assert run.batches.earliest("pk").state == "abandoned"


@pytest.mark.parametrize("ending", ["succeeded", "cancelled"])
def test_a_task_delivered_again_deletes_and_exports_nothing(
    queue, operator, approver, small_batches, export_folder, ending
):
    queue.add("dlq", 25)
    run = one_slice(start_cleanup(operator, policy(operator, approver, table="dlq").pk), seconds=0)
    run = one_slice(run, seconds=0)
    if ending == "cancelled":
        runs.cancel(approver, run.pk)
    assert finish(run).state == ending
    queue.add("dlq", 5)
    before = queue.ids("dlq"), sorted(export_folder.rglob("*"))

    work(run.pk)

    assert before[1]
    assert (queue.ids("dlq"), sorted(export_folder.rglob("*"))) == before


@pytest.mark.large
def test_a_batch_of_more_rows_than_sql_server_has_parameters(any_queue, operator, approver, settings):
    settings.RETENTION_BATCH_SIZE = 2101
    ids = any_queue.add("dlq", 2102)

    purge = finish(approved_purge(operator, approver))
    assert (purge.deleted, purge.batches.earliest("pk").size, any_queue.count("dlq")) == (2102, 2101, 0)

    assert finish(start_restore(operator, purge.pk, reason="Mistake")).restored == 2102
    assert (any_queue.ids("dlq"), any_queue.counters()) == (set(ids), {"mail": (0, 2102)})


@pytest.mark.large
def test_ten_times_the_rows_take_about_the_same_memory(queue, operator, approver, settings, monkeypatch):
    settings.RETENTION_BATCH_SIZE = 100
    monkeypatch.setattr(freezing, "_PAGE", 100)

    def peak_of_a_purge(rows):
        queue.add("dlq", rows, payload="x" * 5000)
        gc.collect()
        tracemalloc.start()
        try:
            assert finish(approved_purge(operator, approver)).deleted == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_of_a_purge(1)  # fills the caches
    assert peak_of_a_purge(2000) < 1.2 * peak_of_a_purge(200)
