"""Whatever happens to the DLQ, the index comes to say what the job store does."""

import sys
from datetime import UTC, datetime, timedelta
from itertools import chain, repeat
from random import Random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone, translation

from retention.causes import indexing, reads
from retention.causes.indexing import index_causes
from retention.causes.models import Block, Index
from retention.causes.reads import causes_of, lag, rows_in, with_causes
from retention.causes.summaries import overview
from retention.runs.engine import pacer
from retention.runs.errors import Cause
from retention.runs.models import Pacing
from retention.store.connection import open_store
from retention.store.errors import connection_lost
from retention.store.filters import Filter, Selection
from retention.store.rows import to_stamp
from retention.store.sql.texts import TextReads
from retention.store.tables import Table
from retention.worker import pulse
from tests.support.causes import cause_id, index, trace
from tests.support.work import approved_purge, finish

pytestmark = pytest.mark.django_db

DLQ = Selection(Table.DLQ)
START = datetime(2025, 3, 1, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
TRACES = [trace(frame=f"Acme.Jobs.Step{number}.Run") for number in range(3)]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(indexing, "BLOCK_ROWS", 7)


def steps(count):
    return chain(repeat(True, count), repeat(False)).__next__


def indexed():
    return [(row.key, cause) for row, cause in rows_in(DLQ)]


def truth(queue):
    stored = queue.rows("dlq")
    with open_store() as store:
        keys = [row.key for row in store.scan(DLQ, limit=10_000)]
    return [(key, cause_id(stored[key]["ErrorDetails"], stored[key]["FailureReason"])) for key in keys]


def behind():
    with open_store() as store:
        return lag(store)[:2]


def add_some(queue, dice):
    queue.add(
        "dlq",
        dice.choice([1, 3, 20]),
        at=START + HOUR * dice.randrange(6),
        step=dice.choice([None, timedelta(minutes=7)]),
        queue=dice.choice(["mail", "billing"]),
        error_details=dice.choice(TRACES),
    )


@pytest.mark.large
def test_rows_that_arrive_and_leave_anywhere_are_followed(any_queue):
    dice, is_slow = Random(0), any_queue.dialect == "tsql"
    for _round in range(3 if is_slow else 20):
        for _change in range(1 + dice.randrange(2)):
            add_some(any_queue, dice)
        keys = sorted(any_queue.ids("dlq"))
        for key in dice.sample(keys, min(len(keys), dice.choice([0, 1, 2 if is_slow else 20]))):
            any_queue.remove("dlq", key)
        index_causes(steps(dice.randrange(4)))
        assert len(set(indexed())) == len(indexed()) == Index.current().row_count

        Index.objects.update(all_checked_at=timezone.now() - DAY)
        index()
        # A block may pass rows that share a time on to the next, which has been checked already.
        assert any(behind() == (0, 0) or index() for _turn in range(10))
        assert indexed() == truth(any_queue)


def test_it_says_how_many_rows_it_has_still_to_index_or_forget(queue):
    keys = queue.add("dlq", 20, step=HOUR)
    assert behind() == (20, 0)
    index_causes(steps(1))
    assert behind() == (13, 0)
    index()
    queue.remove("dlq", keys[3])
    queue.add("dlq", 2, age=HOUR)
    assert behind() == (2, 1)
    index()
    assert behind() == (0, 0)


def test_a_large_dlq_is_counted_only_from_the_end_of_the_index(queue, monkeypatch):
    monkeypatch.setattr(reads, "_COUNTED_AT_EACH_LOOK", 10)
    keys = queue.add("dlq", 20, step=HOUR)
    index()
    queue.remove("dlq", keys[3])
    queue.add("dlq", 2, age=HOUR)
    assert behind() == (2, 0)

    indexing.compare_soon()
    index_causes(steps(3))

    assert behind() == (0, 1)


def test_only_new_rows_have_their_text_read(queue, monkeypatch):
    keys = queue.add("dlq", 20, step=HOUR, at=START)
    index()
    queue.remove("dlq", keys[1])
    restored, asked, read = queue.add("dlq", 2, at=START + HOUR / 2), [], TextReads.texts_of
    monkeypatch.setattr(
        TextReads, "texts_of", lambda s, t, k, *a, **o: asked.extend(k) or read(s, t, k, *a, **o)
    )

    index()

    assert sorted(asked) == sorted(restored)
    assert indexed() == truth(queue)


def test_a_purge_is_followed_at_the_next_turn(queue, operator, approver):
    queue.add("dlq", 10)
    queue.add("dlq", 4, queue="billing")
    index()
    Index.objects.update(compare_at=timezone.now() + HOUR)

    finish(approved_purge(operator, approver, {"queues": ["mail"]}))
    index_causes()

    assert [cause.row_count for cause in overview().causes] == [4]


def test_a_worker_that_was_overtaken_writes_nothing(queue, monkeypatch):
    queue.add("dlq", 20, step=HOUR)
    read = TextReads.texts

    def read_and_fall_behind(store, *args, **options):
        monkeypatch.setattr(TextReads, "texts", read)
        found = read(store, *args, **options)
        index()
        return found

    monkeypatch.setattr(TextReads, "texts", read_and_fall_behind)
    index()

    assert indexed() == truth(queue)


def test_other_rules_have_it_built_again(queue, monkeypatch):
    queue.add("dlq", 10)
    index()
    earlier = set(Block.objects.values_list("pk", flat=True))
    monkeypatch.setattr(reads, "rules_version", lambda: "other")
    assert behind() == (10, 0)

    index()

    assert earlier.isdisjoint(Block.objects.values_list("pk", flat=True))
    assert indexed() == truth(queue)


def test_it_waits_for_a_late_queue_and_says_why(queue):
    queue.add("dlq", 3)
    queue.add("hot", age=HOUR)
    Pacing.objects.create(pk=1, max_queue_lag_seconds=60)

    index()

    assert (indexed(), reads.problem()) == ([], "The queue is running late.")
    with translation.override("ru"):
        assert reads.problem() == str(Cause.QUEUE_LATE.label) != Index.current().problem


@pytest.mark.parametrize("url", ["", "sqlite:////nowhere/store.sqlite3"])
def test_without_its_store_it_keeps_what_it_knew_and_says_why(queue, settings, url):
    queue.add("dlq", 3)
    index()
    working, settings.RETENTION_STORE_URL = settings.RETENTION_STORE_URL, url

    index()
    assert (len(indexed()), "RETENTION_STORE_URL" in reads.problem()) == (3, True)

    settings.RETENTION_STORE_URL = working
    index()
    assert reads.problem() == ""


def test_rows_at_either_end_of_time_are_indexed_and_hide_no_others(any_queue):
    any_queue.add("dlq", at="0001-01-01 00:00:00.0000000")
    any_queue.add("dlq", 6, at="9999-12-31 23:59:59.9999990")
    index()
    any_queue.add("dlq", 2)
    assert behind() == (2, 0)

    index()

    [cause] = overview().causes
    assert (behind(), cause.row_count, sum(cause.bars), cause.trend) == ((0, 0), 9, 0, "steady")


def test_a_large_dlq_is_not_complete_midway_through_rows_that_share_a_time(queue, monkeypatch):
    monkeypatch.setattr(reads, "_COUNTED_AT_EACH_LOOK", 10)
    queue.add("dlq", 20)
    index_causes(steps(2))
    assert behind() == (6, 0)


def test_it_is_not_complete_until_the_overview_has_the_rows(queue, monkeypatch):
    queue.add("dlq", 3)
    with monkeypatch.context() as killed:
        killed.setattr(indexing, "refresh_overview", lambda **_: None)
        index()
    assert behind() == (3, 0)
    index()
    assert behind() == (0, 0)


@pytest.mark.parametrize("steps_before", [2, 3, 4])
def test_a_change_in_the_middle_of_a_check_is_not_left_for_later(queue, monkeypatch, steps_before):
    monkeypatch.setattr(indexing, "_REST", 10**6)
    keys = queue.add("dlq", 20, step=HOUR)
    index()
    queue.remove("dlq", keys[0])
    indexing.compare_soon()
    index_causes(steps(steps_before))

    queue.remove("dlq", keys[18])
    queue.remove("dlq", keys[17])
    indexing.compare_soon()
    index_causes()

    assert indexed() == truth(queue)


def test_a_change_during_the_count_is_not_left_for_later(queue, monkeypatch):
    monkeypatch.setattr(indexing, "_REST", 10**6)
    keys = queue.add("dlq", 5, step=HOUR)

    def count_then_change(store):
        counts = reads.count_around_the_end(store)
        if queue.remove("dlq", keys[0]):
            indexing.compare_soon()
        return counts

    monkeypatch.setattr(indexing, "count_around_the_end", count_then_change)
    index_causes()
    index_causes()

    assert indexed() == truth(queue)


def test_a_turn_on_an_unchanged_dlq_writes_nothing(queue, monkeypatch):
    monkeypatch.setattr(indexing, "_REST", 0)
    queue.add("dlq", 20, step=HOUR)
    index()

    with CaptureQueriesContext(connection) as queries:
        index_causes()

    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_stray_rows_do_not_make_a_block_each(queue):
    queue.add("dlq", 14, at=START, step=HOUR)
    index()
    for minutes in range(1, 4):
        queue.add("dlq", at=START + timedelta(minutes=minutes))
        index()
    assert (Block.objects.count(), indexed()) == (3, truth(queue))


def test_a_worker_that_dies_while_it_splits_a_block_leaves_the_index_whole(queue, monkeypatch):
    queue.add("dlq", 14, at=START, step=HOUR)
    index()
    before, save = indexed(), Block.save
    queue.add("dlq", at=START + HOUR / 2)

    with monkeypatch.context() as dying, pytest.raises(SystemExit):
        dying.setattr(Block, "save", lambda block: sys.exit() if block.pk else save(block))
        index()
    assert indexed() == before

    index_causes()
    assert indexed() == truth(queue)


def test_a_page_is_kept_when_the_store_fails_on_the_next(queue, monkeypatch):
    queue.add("dlq", 20, step=HOUR)
    read = TextReads.texts

    def only_the_first(store, *args, after, **options):
        if after:
            raise connection_lost()
        return read(store, *args, after=after, **options)

    with monkeypatch.context() as failing:
        failing.setattr(TextReads, "texts", only_the_first)
        index()
    assert (len(indexed()), reads.problem()) == (7, str(connection_lost()))

    index()
    assert indexed() == truth(queue)


def test_the_same_text_has_another_cause_under_another_reason(queue):
    for reason in (1, 2):
        queue.add("dlq", 2, reason=reason, error_details="No stack here")
    index()
    assert (indexed(), len(overview().causes)) == (truth(queue), 2)


def test_a_shutdown_ends_the_rest_between_two_steps(queue, settings, monkeypatch):
    settings.RETENTION_DUTY_CYCLE, naps = 1e-9, []
    monkeypatch.setattr(pacer, "sleep", naps.append)
    monkeypatch.setattr(pulse, "stopping", lambda: bool(naps))
    queue.add("dlq", 20, step=HOUR)

    index_causes()

    assert (naps, len(indexed())) == ([1], 7)


@pytest.mark.parametrize(
    "parts",
    [
        {},
        {"queues": ("MAIL",)},
        {"unless": (Filter(ids=("absent",)),)},
        {"after": START + HOUR * 1.5, "before": START + HOUR * 4},
        {"unless": (Filter(queues=("billing",), before=START + HOUR * 3),)},
    ],
)
def test_by_cause_the_index_answers_as_the_store_would_by_those_ids(queue, parts):
    dice = Random(5)
    for _change in range(25):
        add_some(queue, dice)
    index()
    wanted = tuple(map(cause_id, TRACES[:2]))
    ids = tuple(key for key, cause in truth(queue) if cause in wanted)
    by_cause, by_id = (
        Selection(Table.DLQ, Filter(**parts, **one)) for one in ({"causes": wanted}, {"ids": ids})
    )
    edges = [to_stamp(START + HOUR * hours) for hours in (1, 2.5, 5)]

    with open_store() as plain:
        store = with_causes(plain)
        assert store.count(by_cause) == store.count(by_id) > 0
        assert store.histogram(by_cause, edges) == store.histogram(by_id, edges)
        assert sorted(store.cells(by_cause, edges)) == sorted(store.cells(by_id, edges))
        assert sorted(store.summarize(by_cause, ["queue"])) == sorted(store.summarize(by_id, ["queue"]))
        assert store.sample(by_cause, share=1, limit=1000) == store.scan(by_id, limit=1000, sizes=True)
        rows = store.scan(by_id, limit=1000)
        for newest_first in (False, True):
            for row in rows[::5]:
                page = {"after": row.position, "limit": 9, "newest_first": newest_first}
                assert store.scan(by_cause, **page) == store.scan(by_id, **page)
        assert causes_of(rows) == {key: cause for key, cause in truth(queue) if key in {r.key for r in rows}}

        queue.remove("dlq", rows[0].key)
        assert store.scan(by_cause, limit=2) == rows[1:3]
