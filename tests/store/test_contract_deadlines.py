"""A server that falls silent costs its caller the time limit and no more, wherever it stops."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import translation

from retention.store.connection import open_store
from retention.store.errors import StoreTimeout, StoreUnavailable
from retention.store.filters import Selection
from retention.store.sql import session
from retention.store.tables import Table
from tests.store.relay import Relay
from tests.store.test_contract_failures import once_free

DLQ = Selection(Table.DLQ)
# Only so that a call with no deadline fails its test, instead of hanging the suite.
PATIENCE_SECONDS = 45
# In the middle of a row mssql-python can hold the interpreter's lock, until its own timeout.
DRIVER_SECONDS = 15


@pytest.fixture
def relay(server_queue, settings):
    relay = Relay(server_queue.url)
    settings.RETENTION_STORE_URL = relay.url
    watchdog = threading.Timer(PATIENCE_SECONDS, relay.cut)
    watchdog.start()
    yield relay
    still_waiting = watchdog.is_alive()
    watchdog.cancel()
    relay.cut()
    assert still_waiting, "Only cutting the link ended the call."


@pytest.fixture
def deaf_server():
    """Accepts connections, and says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


def silence(relay, store, after_bytes=0):
    """The limit is lowered only now, so that signing in may be slow, and no driver's timeout comes first."""
    store.session.time_limit = 1
    relay.go_mute(after_bytes=after_bytes)


def driver_threads():
    return {thread for thread in threading.enumerate() if thread.name == "job store"}


@pytest.mark.parametrize("scheme", ["postgres", "mssql"])
def test_a_sign_in_that_never_ends(settings, deaf_server, scheme):
    wait = {"postgres": "connect_timeout", "mssql": "Connect+Timeout"}[scheme]
    address = f"127.0.0.1:{deaf_server.getsockname()[1]}"
    settings.RETENTION_STORE_URL = f"{scheme}://console:x@{address}/jobs?{wait}={PATIENCE_SECONDS}"
    with pytest.raises(StoreTimeout, match="within 1 s"), open_store(time_limit=1):
        pass


@pytest.mark.parametrize("arrived", [0, 20_000], ids=["no answer", "half an answer"])
def test_a_read_that_is_never_answered(server_queue, relay, arrived):
    server_queue.add("dlq", 500)
    with open_store(time_limit=DRIVER_SECONDS) as store:
        silence(relay, store, after_bytes=arrived)
        with pytest.raises(StoreTimeout):
            store.scan(DLQ, limit=500)
        with pytest.raises(StoreUnavailable, match="lost"):
            store.now()


@pytest.mark.parametrize("payload", ["x", "x" * 50_000], ids=["between short values", "in a long value"])
def test_whole_rows_that_stop_coming(server_queue, relay, payload):
    keys = server_queue.add("dlq", 100 if payload == "x" else 2, payload=payload)
    with open_store(time_limit=DRIVER_SECONDS) as store:
        silence(relay, store, after_bytes=20_000)
        with pytest.raises(StoreTimeout):
            store.read_whole(Table.DLQ, keys)


def test_a_write_that_is_never_answered_is_not_called_rolled_back(server_queue, relay, settings):
    server_queue.add("dlq", 2)
    with open_store() as store, store.lock(Table.DLQ, lease_seconds=60) as writer:
        rows = store.scan(DLQ, limit=2)
        silence(relay, store)
        with pytest.raises(StoreTimeout):
            writer.delete_rows(DLQ, rows)
    if server_queue.dialect == "postgres":
        # The delete stands, and hanging up has freed the table for whoever settles it.
        assert relay.wait_until_cut()
        settings.RETENTION_STORE_URL = server_queue.url
        with open_store() as store, once_free(store, Table.DLQ):
            assert store.survey(Table.DLQ, rows).gone == {row.key for row in rows}


def test_letting_go_of_a_mute_server(server_queue, relay):
    with open_store() as store, store.lock(Table.DLQ, lease_seconds=60):
        silence(relay, store)
    assert store.session.lost


def test_a_closed_store_leaves_no_thread(server_queue):
    before = driver_threads()
    with open_store():
        assert len(driver_threads() - before) == 1
    assert driver_threads() <= before


def test_unanswered_connections_are_bounded_and_then_forgotten(
    postgres_queue, settings, deaf_server, monkeypatch
):
    monkeypatch.setattr(session, "MAX_ABANDONED", 2)
    monkeypatch.setattr(session, "_abandoned", set())
    before, port = driver_threads(), deaf_server.getsockname()[1]
    settings.RETENTION_STORE_URL = f"postgres://console@127.0.0.1:{port}/jobs?connect_timeout=600"

    def refusal(_=None):
        with pytest.raises(StoreUnavailable) as failure, open_store(time_limit=0.1):
            pass
        return str(failure.value)

    with ThreadPoolExecutor() as pool:
        assert all("did not answer" in message for message in pool.map(refusal, range(2)))
    assert "many connections unanswered" in refusal()
    waiting = driver_threads() - before
    assert len(waiting) == 2

    deaf_server.close()
    for thread in waiting:
        thread.join(PATIENCE_SECONDS)
    settings.RETENTION_STORE_URL = postgres_queue.url
    with open_store() as store:
        assert store.count(DLQ) == 0


def test_the_drivers_thread_speaks_the_callers_language(server_queue):
    with open_store() as store, translation.override("ru"):
        assert store.session.attempt(translation.get_language) == "ru"
