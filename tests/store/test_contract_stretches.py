"""Every dialect deletes a stretch only if it has exactly the rows that were read, at their versions."""

from datetime import timedelta

import pytest

from retention.store.errors import Mismatch
from retention.store.filters import Filter, Selection
from retention.store.tables import Table

DLQ = Selection(Table.DLQ)
SECOND = timedelta(seconds=1)


def read(store, selection=DLQ, limit=100):
    return store.scan(selection, limit=limit, versions=True, sizes=True)


def delete(store, rows, selection=DLQ):
    with store.lock(selection.table, lease_seconds=60) as writer:
        writer.delete_stretch(selection, rows)


@pytest.mark.parametrize("step", [None, SECOND], ids=["one time", "many times"])
@pytest.mark.parametrize("table", Table)
def test_an_unchanged_stretch_goes_and_its_neighbours_stay(any_queue, store, table, step):
    any_queue.add(table, 7, step=step)
    everything = Selection(table)
    first, *rows, last = read(store, everything)

    assert store.stretch(everything, rows).rows == rows
    assert store.weigh_stretch(everything, rows) == (5, sum(row.size for row in rows))
    delete(store, rows, everything)

    assert read(store, everything) == [first, last]
    assert sum(map(sum, any_queue.counters().values())) == (0 if table == Table.METRICS else 2)


@pytest.mark.parametrize("other", [{"queue": "billing"}, {"type": "Other"}, {"reason": 3}], ids=str)
def test_it_passes_over_rows_of_another_kind(any_queue, store, other):
    ours = any_queue.add("dlq", 4, step=SECOND * 2)
    others = any_queue.add("dlq", 4, step=SECOND, **other)
    rows = [row for row in read(store) if row.key in ours]

    assert store.stretch(DLQ, rows).rows == rows
    delete(store, rows)

    assert any_queue.ids("dlq") == set(others)


def swap(queue, row):
    """The count stays, and so do the time and every editable column."""
    queue.remove("dlq", row.key)
    queue.add("dlq", at=row.at, payload="{}")


def move_in_time(queue, row):
    queue.remove("dlq", row.key)
    queue.add("dlq", id=row.key, at=f"{row.at[:20]}5000000", payload="{}")


CHANGES = {
    "edited": lambda queue, row: queue.edit(row.key, payload="[]"),
    "swapped": swap,
    "moved in time": move_in_time,
    "added": lambda queue, row: queue.add("dlq", at=row.at, payload="{}"),
    "requeued": lambda queue, row: queue.requeue(row.key),
    "failed again": lambda queue, row: queue.fail_again(row.key),
    "moved to another queue": lambda queue, row: queue.edit(row.key, queue="x"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_inside_it_rolls_the_delete_back(any_queue, store, change):
    any_queue.add("dlq", 5, at="2020-01-01 00:00:00.0000000", step=SECOND, payload="{}")
    rows = read(store)
    CHANGES[change](any_queue, rows[2])
    before = any_queue.rows("dlq"), any_queue.counters()

    assert store.stretch(DLQ, rows).rows != rows
    with pytest.raises(Mismatch):
        delete(store, rows)

    assert (any_queue.rows("dlq"), any_queue.counters()) == before


def test_it_repeats_the_selection(any_queue, store):
    any_queue.add("dlq", 3, step=SECOND)
    rows = read(store)

    with pytest.raises(Mismatch):
        delete(store, rows, Selection(Table.DLQ, excluding=(Filter(ids=(rows[1].key,)),)))

    assert any_queue.count("dlq") == 3


def test_a_read_ends_one_row_past_the_count(any_queue, store):
    any_queue.add("dlq", 9, step=SECOND)
    rows = read(store)

    assert store.stretch(DLQ, [rows[0], rows[-1]]).rows == rows[:3]


@pytest.mark.parametrize("keys", [["a<b&c>", 'd"e\\', "é", "Z", "z1"], ["a;b", "c"]], ids=str)
def test_ids_may_have_any_characters(any_queue, store, keys):
    for key in keys:
        any_queue.add("dlq", id=key, at="2020-01-01 00:00:00.0000000")

    delete(store, read(store))

    assert any_queue.count("dlq") == 0


@pytest.mark.parametrize("table", Table)
def test_it_can_bring_every_column(any_queue, store, table):
    any_queue.add(table, 3, step=SECOND)
    rows = read(store, Selection(table))

    found = store.stretch(Selection(table), rows, whole_up_to=1000)

    assert found.rows == rows
    assert sorted(found.whole) == sorted(store.read_whole(table, [row.key for row in rows]))
    assert len(found.whole) == 3


def test_a_row_that_is_too_large_is_in_the_stretch_but_never_whole(any_queue, store):
    ids = any_queue.add("dlq", 3, step=SECOND, payload="{}")
    any_queue.edit(ids[1], payload="x" * 2000)
    rows = read(store)

    found = store.stretch(DLQ, rows, whole_up_to=1000)

    assert (found.rows, {whole.row.key for whole in found.whole}) == (rows, {ids[0], ids[2]})
