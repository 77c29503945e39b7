"""Every dialect gives a row back exactly as it was."""

import pytest

from retention.store.errors import Mismatch
from retention.store.filters import Selection
from retention.store.tables import Table

PAYLOADS = [None, "", " ", "Привет 世界 🙂 \"\\ ' %s ? {fn x}\r\n\t  ", "é" * 70_000, "null"]


def purge(store, table, keys):
    whole = store.read_whole(table, keys)
    with store.lock(table, lease_seconds=60) as writer:
        writer.delete_rows(Selection(table), [one.row for one in whole])
    return whole


def restore(store, table, whole):
    with store.lock(table, lease_seconds=60) as writer:
        writer.restore(whole)


@pytest.mark.parametrize("table", [Table.ARCHIVE, Table.DLQ])
def test_every_column_comes_back(any_queue, store, table):
    for payload in PAYLOADS:
        any_queue.add(table, payload=payload, tags="café, b ", worker_id="", created_by="o'neil", reason=99)
    for duration in (None, 0.1 + 0.2, 1e-7, 123456789012345680.0) if table is Table.ARCHIVE else ():
        any_queue.add(table, queue="billing", at="2025-01-31 23:59:59.1234567", duration_ms=duration)
    rows, counters = any_queue.rows(table), any_queue.counters()

    whole = purge(store, table, list(rows))
    assert {one.row.key: one.values for one in whole} == rows
    assert any_queue.count(table) == 0
    restore(store, table, whole)

    assert any_queue.rows(table) == rows
    assert any_queue.counters() == counters
    assert store.lookup(table, list(rows)) == {one.row.key: one.row for one in whole}


@pytest.mark.parametrize("place", ["hot", "archive", "dlq"])
def test_nothing_is_restored_if_one_id_is_in_any_job_table(any_queue, store, place):
    keys = any_queue.add("dlq", 3)
    whole = purge(store, Table.DLQ, keys)
    any_queue.add(place, id=keys[1].upper(), payload="newer")
    before = any_queue.rows("dlq"), any_queue.counters()

    with pytest.raises(Mismatch, match="already"):
        restore(store, Table.DLQ, whole)

    assert (any_queue.rows("dlq"), any_queue.counters()) == before


def test_a_queue_that_lost_its_counters_gets_new_ones(any_queue, store):
    whole = purge(store, Table.DLQ, any_queue.add("dlq", 2))
    any_queue.execute(f"DELETE FROM {any_queue.name('StatsSummary')}")
    restore(store, Table.DLQ, whole)
    assert any_queue.counters() == {"mail": (0, 2)}
