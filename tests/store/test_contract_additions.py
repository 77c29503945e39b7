"""Every dialect tells what a team has added to the queue's tables, and what that does to a delete."""

from datetime import timedelta

import pytest

from retention.store.connection import open_store
from retention.store.errors import RowsReferenced, StoreError
from retention.store.filters import Selection
from retention.store.rows import Additions
from retention.store.tables import Table

DLQ = Selection(Table.DLQ)
SECOND = timedelta(seconds=1)


def lowered(added):
    """Babelfish lists names in lower case."""
    return Additions(*(tuple(name.lower() for name in names) for names in added))


def lock(store):
    return store.lock(Table.DLQ, lease_seconds=60)


def test_the_queues_own_tables_have_none(any_queue, store):
    assert [store.additions(table) for table in Table] == [Additions((), (), ())] * 3


def test_a_stored_column_is_named_and_a_derived_one_is_not(any_queue, store):
    any_queue.add_column("dlq", "Tenant")
    any_queue.add_column("dlq", "Region")
    derived = {
        "sqlite": ['"Twice" integer AS ("AttemptCount" * 2)'],
        "postgres": ['"Twice" integer GENERATED ALWAYS AS ("AttemptCount" * 2) STORED'],
        "tsql": ['"Twice" AS ("AttemptCount" * 2) PERSISTED'],
    }[any_queue.dialect]
    for column in derived:
        any_queue.execute(f"ALTER TABLE {any_queue.name('dlq')} ADD {column}")
    assert lowered(store.additions(Table.DLQ)) == Additions(columns=("region", "tenant"))
    assert store.additions(Table.ARCHIVE) == Additions()


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "SET DEFAULT"])
def test_a_key_that_follows_a_delete_is_a_cascade(any_queue, store, action):
    notes = any_queue.refer_to("dlq", any_queue.add("dlq"), on_delete=action)
    assert lowered(store.additions(Table.DLQ)) == lowered(Additions(cascades=(notes,)))
    assert store.additions(Table.ARCHIVE) == Additions()
    rows = store.scan(DLQ, limit=1)
    with lock(store) as writer:
        assert writer.referenced_keys(rows) == set()
        writer.delete_rows(DLQ, rows)
    assert any_queue.execute(f'SELECT COUNT("JobId") FROM {any_queue.name("Notes")}') == [(0,)]


def test_a_referenced_row_stops_its_batch_and_can_be_left_out(any_queue, store):
    kept, *_ = any_queue.add("dlq", 3, step=SECOND)
    notes = any_queue.refer_to("dlq", [kept], name="Team's notes")
    assert lowered(store.additions(Table.DLQ)) == lowered(Additions(references=(notes,)))
    rows, span = store.scan(DLQ, limit=3), store.next_range(DLQ, after=None, limit=3)
    with lock(store) as writer:
        with pytest.raises(RowsReferenced, match=f"(?i)foreign key of {notes} refers to rows of JobsDLQ"):
            writer.delete_rows(DLQ, rows)
        with pytest.raises(RowsReferenced):
            writer.delete_range(DLQ, span)
        assert (any_queue.count("dlq"), any_queue.counters()) == (3, {"mail": (0, 3)})
        assert writer.referenced_keys(rows) == {kept}
        writer.delete_rows(DLQ, rows[1:])
    assert any_queue.ids("dlq") == {kept}


def test_keys_are_followed_through_a_cascade(any_queue, store):
    kept, *_ = ids = any_queue.add("dlq", 3)
    notes = any_queue.refer_to("dlq", ids, on_delete="CASCADE")
    likes = any_queue.refer_to("Notes", ids, on_delete="CASCADE", name="Likes")
    invoices = any_queue.refer_to("Notes", [kept], name="Invoices")
    assert lowered(store.additions(Table.DLQ)) == lowered(Additions((), (likes, notes), (invoices,)))
    with lock(store) as writer:
        assert writer.referenced_keys(store.scan(DLQ, limit=3)) == {kept}


def test_a_key_that_refuses_a_restore_is_not_taken_for_a_reference(server_queue):
    name = server_queue.name
    [key] = server_queue.add("dlq")
    with open_store() as store, lock(store) as writer:
        whole = store.read_whole(Table.DLQ, [key])
        server_queue.remove("dlq", key)
        server_queue.execute(
            f'ALTER TABLE {name("dlq")} ADD FOREIGN KEY ("Id") REFERENCES {name("hot")} ("Id")'
        )
        with pytest.raises(StoreError, match="constraint that was added") as failure:
            writer.restore(whole)
    assert not isinstance(failure.value, RowsReferenced)
