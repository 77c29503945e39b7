"""Every dialect tells in one answer whether a batch is as it was read."""

import pytest

from retention.store.filters import Selection
from retention.store.tables import Table


def read(store, table):
    return store.scan(Selection(table), limit=10, versions=True)


@pytest.mark.parametrize("table", Table)
def test_unchanged_rows_have_the_size_that_lookup_gives(any_queue, store, table):
    any_queue.add(table, 3)
    rows = read(store, table)
    sizes = [row.size for row in store.lookup(table, [row.key for row in rows]).values()]

    assert len(sizes) == 3
    assert store.size_if_unchanged(table, rows) == sum(sizes)


@pytest.mark.parametrize(
    "change",
    [
        lambda queue, key: queue.edit(key, payload="{}"),
        lambda queue, key: queue.requeue(key),
        lambda queue, key: (queue.requeue(key), queue.fail_again(key)),
        lambda queue, key: queue.execute(
            f'UPDATE {queue.name("dlq")} SET "Queue" = ? WHERE "Id" = ?', "x", key
        ),
    ],
    ids=["edited", "requeued", "failed again", "moved to another queue"],
)
def test_one_changed_row_is_noticed(any_queue, store, change):
    key, *_ = any_queue.add("dlq", 3, payload='{"n": 1}')
    rows = read(store, Table.DLQ)

    change(any_queue, key)

    assert store.size_if_unchanged(Table.DLQ, rows) is None
    assert store.size_if_unchanged(Table.DLQ, [row for row in rows if row.key != key]) > 0


@pytest.mark.parametrize("table", Table)
def test_whole_rows_are_the_same_when_their_times_are_given(any_queue, store, table):
    any_queue.add(table, 4)
    rows = read(store, table)[:3]
    keys = [row.key for row in rows]

    found = store.read_whole(table, keys, times=[row.at for row in rows])

    assert len(found) == 3
    assert sorted(found) == sorted(store.read_whole(table, keys))


def test_a_whole_row_read_by_its_time_has_the_version_of_its_values(any_queue, store):
    [key] = any_queue.add("dlq", 1, payload='{"n": 1}')
    [frozen] = read(store, Table.DLQ)
    any_queue.edit(key, payload="{}")

    [whole] = store.read_whole(Table.DLQ, [key], times=[frozen.at])

    assert whole.values["Payload"] == "{}"
    assert whole.row.digest != frozen.digest
