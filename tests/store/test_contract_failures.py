"""A job store that is down, locked or of the wrong shape says so in one line, and loses nothing."""

import socket
import time
import traceback
from contextlib import ExitStack, suppress

import pytest

from retention.store.connection import open_store
from retention.store.errors import (
    RowsLocked,
    StoreError,
    StoreMisshapen,
    StoreNotConfigured,
    StoreTimeout,
    StoreUnavailable,
    TableBusy,
)
from retention.store.filters import Selection
from retention.store.rows import Survey
from retention.store.tables import Table
from tests.store.relay import Relay

DLQ = Selection(Table.DLQ)


def once_free(store, table):
    """Takes the lock, which a server frees a moment after its holder's session ends."""
    held = ExitStack()
    for _attempt in range(600):
        with suppress(TableBusy):
            held.enter_context(store.lock(table, lease_seconds=60))
            return held
        time.sleep(0.05)
    pytest.fail("The lock was never freed.")


@pytest.fixture
def refusing_port():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        yield ours.getsockname()[1]


@pytest.mark.parametrize("scheme", ["postgres", "mssql"])
def test_a_server_that_is_down(settings, refusing_port, scheme):
    wait = {"postgres": "connect_timeout=2", "mssql": "Connect+Timeout=1"}[scheme]
    settings.RETENTION_STORE_URL = f"{scheme}://console:hunter2@127.0.0.1:{refusing_port}/jobs?{wait}"
    with pytest.raises(StoreUnavailable, match=r"\AThe job store cannot be reached: .+\Z") as failure:
        open_store().__enter__()
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))


def test_an_odbc_driver_that_is_not_installed(settings, refusing_port):
    settings.RETENTION_STORE_URL = f"mssql://console:x@127.0.0.1:{refusing_port}/jobs?Driver=Absent"
    with pytest.raises(StoreNotConfigured, match="ODBC driver Absent is not installed"), open_store():
        pass


def test_a_missing_file_is_not_created(settings, tmp_path):
    settings.RETENTION_STORE_URL = f"sqlite:///{tmp_path}/typo.db"
    with pytest.raises(StoreUnavailable, match="does not exist"), open_store():
        pass
    assert not (tmp_path / "typo.db").exists()


def test_a_file_that_is_no_database(settings, tmp_path):
    (tmp_path / "notes").write_text("These are not the tables. " * 20)
    settings.RETENTION_STORE_URL = f"sqlite:///{tmp_path}/notes"
    with pytest.raises(StoreMisshapen, match="not a SQLite database"), open_store() as store:
        store.identity()


def test_a_missing_table_or_column_leaves_the_link_usable(any_queue, store):
    [key] = any_queue.add("dlq")
    any_queue.execute(f"DROP TABLE {any_queue.name('metrics')}")
    any_queue.execute(f'ALTER TABLE {any_queue.name("dlq")} DROP COLUMN "WorkerId"')
    with pytest.raises(StoreMisshapen, match="check_store"):
        store.count(Selection(Table.METRICS))
    with pytest.raises(StoreMisshapen):
        store.read_whole(Table.DLQ, [key])
    assert store.count(DLQ) == 1


def test_a_delete_is_undone_if_the_counters_cannot_follow(any_queue, store):
    any_queue.add("dlq", 2)
    rows = store.scan(DLQ, limit=2)
    any_queue.execute(f"DROP TABLE {any_queue.name('StatsSummary')}")
    with store.lock(Table.DLQ, lease_seconds=60) as writer, pytest.raises(StoreMisshapen):
        writer.delete_rows(DLQ, rows)
    assert store.count(DLQ) == any_queue.count("dlq") == 2


def test_a_delete_is_undone_if_the_counters_stay_locked(any_queue, store):
    any_queue.add("dlq", 2)
    rows = store.scan(DLQ, limit=2)
    with store.lock(Table.DLQ, lease_seconds=60) as writer:
        touch = f'UPDATE {any_queue.name("StatsSummary")} SET "RetriedTotal" = 1'
        with any_queue.uncommitted(touch), pytest.raises(RowsLocked):
            writer.delete_rows(DLQ, rows)
        assert any_queue.count("dlq") == 2
        writer.delete_rows(DLQ, rows)
    assert any_queue.counters() == {"mail": (0, 0)}


def test_a_read_past_its_time_limit_leaves_the_link_usable(sqlite_queue):
    endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT COUNT(*) FROM n"
    with open_store(time_limit=0.2) as store:
        with pytest.raises(StoreTimeout, match=r"within 0\.2 s"):
            store.session.run(endless)
        assert store.count(DLQ) == 0


def test_a_delete_past_its_time_limit_leaves_no_transaction_open(server_queue):
    locked, _ = server_queue.add("dlq", 2)
    with open_store() as store:
        rows = store.scan(DLQ, limit=2)
    # The limit is shorter than the wait for a lock.
    with open_store(time_limit=1) as store, store.lock(Table.DLQ, lease_seconds=60) as writer:
        with server_queue.locking("dlq", locked), pytest.raises(StoreTimeout):
            writer.delete_rows(DLQ, rows)
        # Babelfish cannot stop a statement, so pyodbc hangs up, and only settling can tell the outcome.
        if not (store.session.lost and server_queue.is_babelfish):
            assert server_queue.count("dlq") == 2
            writer.delete_rows(DLQ, rows)
            assert server_queue.counters() == {"mail": (0, 0)}


def test_no_error_quotes_a_row(any_queue, store):
    [key] = any_queue.add("dlq", payload="a card number")
    [whole] = store.read_whole(Table.DLQ, [key])
    any_queue.remove("dlq", key)
    whole.values["Type"] = None
    with store.lock(Table.DLQ, lease_seconds=60) as writer, pytest.raises(StoreError) as failure:
        writer.restore([whole])
    assert "card number" not in "".join(traceback.format_exception(failure.value))
    assert any_queue.count("dlq") == 0


def test_a_delete_whose_answer_is_lost_can_be_settled_and_is_never_repeated(server_queue, settings):
    server_queue.add("dlq", 3)
    relay = Relay(server_queue.url)
    settings.RETENTION_STORE_URL = relay.url
    with open_store() as store, store.lock(Table.DLQ, lease_seconds=60) as writer:
        rows, span = store.scan(DLQ, limit=2, versions=True), store.next_range(DLQ, after=None, limit=2)
        relay.lose_next_answer()
        with pytest.raises(StoreUnavailable, match="lost"):
            writer.delete_rows(DLQ, rows)
        with pytest.raises(StoreUnavailable, match="lost"):
            store.count(DLQ)
    relay.wait_until_cut()

    settings.RETENTION_STORE_URL = server_queue.url
    with open_store() as store, once_free(store, Table.DLQ):
        # A driver that prepares first loses that answer instead, and then nothing was deleted.
        deleted = 3 - server_queue.count("dlq")
        keys = {row.key for row in rows}
        assert (deleted, store.survey(Table.DLQ, rows), store.survey_range(DLQ, span)) in [
            (2, Survey(unchanged=set(), gone=keys), (0, 0)),
            (0, Survey(unchanged=keys, gone=set()), (2, 2)),
        ]
    assert server_queue.counters() == {"mail": (0, 3 - deleted)}


def test_postgres_ends_a_silent_holder(postgres_queue):
    postgres_queue.add("dlq")
    with open_store() as frozen, open_store() as other, frozen.lock(Table.DLQ, lease_seconds=1) as writer:
        rows = other.scan(DLQ, limit=1)
        with once_free(other, Table.DLQ), pytest.raises(StoreUnavailable):
            writer.delete_rows(DLQ, rows)
    assert postgres_queue.count("dlq") == 1
