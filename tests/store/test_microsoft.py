"""What no stand-in can show: SQL Server's own locks, row versions, collations and seventh decimal."""

import os
import uuid
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from retention.store.connection import open_store
from retention.store.dialects.sql_server import LARGEST_SAFE_BATCH
from retention.store.errors import RowsLocked, TableBusy
from retention.store.filters import Filter, Selection
from retention.store.rows import Level, Survey
from retention.store.sql.catalog import HIDDEN_TABLE
from retention.store.tables import Table
from tests.support.queue import Queue

pytestmark = pytest.mark.microsoft

DLQ = Selection(Table.DLQ)


@contextmanager
def database(*, collation="SQL_Latin1_General_CP1_CI_AS", snapshot="OFF"):
    url = os.environ.get("RETENTION_TEST_MSSQL_URL")
    if not url or (server := Queue(url)).is_babelfish:
        pytest.skip("needs Microsoft SQL Server in RETENTION_TEST_MSSQL_URL")
    name = f"scratch_{uuid.uuid4().hex[:12]}"
    server.execute(f"CREATE DATABASE {name} COLLATE {collation}")
    try:
        server.execute(f"ALTER DATABASE {name} SET READ_COMMITTED_SNAPSHOT {snapshot}")
        yield Queue(urlsplit(url)._replace(path=f"/{name}").geturl()).create()
    finally:
        server.execute(f"ALTER DATABASE {name} SET SINGLE_USER WITH ROLLBACK IMMEDIATE")
        server.execute(f"DROP DATABASE {name}")


@pytest.fixture(params=["OFF", "ON"])
def snapshot(request):
    return request.param


@pytest.fixture
def any_queue(snapshot, settings):
    with database(snapshot=snapshot) as queue:
        settings.RETENTION_STORE_URL = queue.url
        yield queue


def lock(store):
    return store.lock(Table.DLQ, lease_seconds=60)


def escalations(queue):
    return queue.execute(
        "SELECT SUM(index_lock_promotion_attempt_count) FROM sys.dm_db_index_operational_stats"
        "(DB_ID(), OBJECT_ID('chokaq.JobsDLQ'), NULL, NULL)"
    )[0][0]


def test_a_batch_of_scattered_rows_does_not_lock_the_table(any_queue, store):
    # A page to each row, as random keys give in a large table: a page lock comes with each row lock.
    any_queue.add("dlq", LARGEST_SAFE_BATCH * 2 + 8000, payload=os.urandom(1500).hex())
    before = escalations(any_queue)
    with lock(store) as writer:
        writer.delete_range(DLQ, store.next_range(DLQ, after=None, limit=LARGEST_SAFE_BATCH))
        rows = store.scan(DLQ, limit=LARGEST_SAFE_BATCH, versions=True)
        writer.delete_rows(DLQ, rows)
    assert len(store.survey(Table.DLQ, rows).gone) == LARGEST_SAFE_BATCH
    assert escalations(any_queue) == before

    any_queue.execute(f"DELETE FROM {any_queue.name('dlq')} WITH (ROWLOCK)")
    assert escalations(any_queue) > before


def test_readpast_finds_the_locked_row_and_the_others_go(any_queue, store):
    locked, *free = any_queue.add("dlq", 5, step=timedelta(seconds=1))
    with lock(store) as writer, any_queue.locking("dlq", locked):
        rows = store.scan(DLQ, limit=5, versions=True)
        assert [row.key for row in rows] == [locked, *free]
        assert writer.locked_keys(rows) == {locked}
        with pytest.raises(RowsLocked):
            writer.delete_rows(DLQ, rows)
        assert store.session.run("SELECT @@TRANCOUNT") == [(0,)]
        writer.delete_rows(DLQ, rows[1:])
    assert any_queue.ids("dlq") == {locked}


def test_an_uncommitted_edit_is_never_exported(any_queue, store, snapshot):
    [key] = any_queue.add("dlq", payload="committed")
    with any_queue.uncommitted(f"""UPDATE {any_queue.name("dlq")} SET "Payload" = 'not yet'"""):
        if snapshot == "ON":
            assert store.read_whole(Table.DLQ, [key])[0].values["Payload"] == "committed"
        else:
            with pytest.raises(RowsLocked):
                store.read_whole(Table.DLQ, [key])


def test_an_uncommitted_delete_never_settles_a_batch(any_queue, store, snapshot):
    any_queue.add("dlq")
    rows = store.scan(DLQ, limit=1, versions=True)
    with any_queue.uncommitted(f"DELETE FROM {any_queue.name('dlq')}"):
        if snapshot == "ON":
            assert store.survey(Table.DLQ, rows) == Survey(unchanged={rows[0].key}, gone=set())
        else:
            with pytest.raises(RowsLocked):
                store.survey(Table.DLQ, rows)


def test_a_row_that_an_open_requeue_has_removed_is_locked_and_never_missing(any_queue, store, snapshot):
    taken, gone, *free = keys = any_queue.add("dlq", 5)
    rows = store.scan(DLQ, limit=5, versions=True)
    any_queue.remove("dlq", gone)
    removal = f'DELETE FROM {any_queue.name("dlq")} WHERE "Id" = CAST(? AS varchar(50))'
    with lock(store) as writer, any_queue.uncommitted(removal, taken):
        assert writer.locked_keys(rows) == {taken}
        assert set(store.lookup(Table.DLQ, [gone, *free])) == set(free)
        if snapshot == "ON":
            assert taken in store.lookup(Table.DLQ, keys)
        else:
            with pytest.raises(RowsLocked):
                store.lookup(Table.DLQ, keys)


def test_a_foreign_key_that_the_login_cannot_see_is_still_noticed(any_queue, store):
    any_queue.refer_to("dlq", on_delete="CASCADE")
    any_queue.execute("CREATE USER narrow WITHOUT LOGIN")
    any_queue.execute(f"GRANT SELECT ON {any_queue.name('dlq')} TO narrow")
    store.session.run("EXECUTE AS USER = 'narrow'")
    assert store.additions(Table.DLQ).cascades == (HIDDEN_TABLE,)
    any_queue.execute("GRANT VIEW DEFINITION TO narrow")
    assert store.additions(Table.DLQ).cascades == ("chokaq.Notes",)


def test_the_server_describes_itself(any_queue, store, snapshot):
    any_queue.add("dlq", 3)
    [isolation] = [finding for finding in store.check() if finding.topic == "isolation"]
    assert isolation.level is (Level.OK if snapshot == "ON" else Level.WARNING)
    assert 0 < store.pressure().log_used_percent < 100
    assert store.table_size(Table.DLQ).bytes >= 8192
    [(session,)] = store.session.run("SELECT @@SPID")
    with (
        lock(store),
        open_store() as other,
        pytest.raises(TableBusy, match=f"session {session} "),
        lock(other),
    ):
        pass


def test_the_seventh_decimal_orders_rows_and_comes_back(any_queue, store):
    times = [f"2025-01-31 23:59:59.123456{digit}" for digit in (1, 2, 3)]
    keys = [any_queue.add("dlq", at=at)[0] for at in times]
    assert [row.at for row in store.scan(Selection(Table.DLQ, cutoff=times[2]), limit=5)] == times[:2]
    whole = store.read_whole(Table.DLQ, keys)
    with lock(store) as writer:
        writer.delete_rows(DLQ, [one.row for one in whole])
        writer.restore(whole)
    assert [any_queue.rows("dlq")[key]["FailedAtUtc"] for key in keys] == times


def test_half_a_surrogate_pair_is_not_exported_as_something_else(any_queue, store):
    [key] = any_queue.add("dlq")
    any_queue.execute(f'UPDATE {any_queue.name("dlq")} SET "Payload" = CAST(0x3DD8 AS nvarchar(1))')
    assert store.read_whole(Table.DLQ, [key]) == []
    assert store.job(Table.DLQ, key, max_characters=10).sensitive["Payload"].text == "\ufffd"


@pytest.mark.parametrize("collation", ["Latin1_General_CS_AS", "Latin1_General_100_CI_AS_SC_UTF8"])
def test_other_collations(settings, collation):
    with database(collation=collation) as queue:
        settings.RETENTION_STORE_URL = queue.url
        queue.add("dlq", 100, queue="Café", payload="世界 🙂")
        kept, before = queue.add("dlq"), queue.rows("dlq")
        selection = Selection(Table.DLQ, Filter(queues=("CAFÉ",)))
        with open_store() as store, lock(store) as writer:
            whole = store.read_whole(Table.DLQ, [row.key for row in store.scan(selection, limit=200)])
            writer.delete_rows(selection, [one.row for one in whole])
            assert queue.ids("dlq") == set(kept)
            writer.restore(whole)
        assert queue.rows("dlq") == before
