"""The real server, with a job store that hangs and readers that stop reading."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import psutil
import pytest
import requests

from tests.support.installation import MANAGE, Installation, wait_for
from tests.support.outage import DLQ_PAGE, MuteRelay, Visitor, reading_the_dlq
from tests.support.postgres import scratch_database
from tests.support.queue import Queue

pytestmark = pytest.mark.servers

# `serve`, with less patience for a reader that has stopped.
IMPATIENT = """
import runpy, sys
sys.argv.pop(0)
sys.path.insert(0, sys.argv[0].rpartition("/")[0])
from retention.config import web_server
web_server.UNREAD_SECONDS = 6
runpy.run_path(sys.argv[0], run_name="__main__")
"""
# A history of 30 MB is more than the sockets between the server and its reader can hold.
LONG_HISTORY = """
from retention.audit.actions import HISTORY, VERIFY
from retention.audit.recording import record
from retention.core.actors import SHELL
for _ in range(30):
    record(SHELL, VERIFY, HISTORY, reason="." * 1_000_000)
"""


@pytest.fixture(scope="module")
def store():
    with scratch_database() as url, closing(MuteRelay(url)) as relay:
        Queue(url, "chokaq").create().add("dlq", 20)
        yield relay


@pytest.fixture(scope="module")
def console(store, tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("up"), RETENTION_STORE_URL=store.url) as installation:
        installation.set_up(olga=["operator", "auditor"], anna=["approver"])
        installation.command = (MANAGE[0], "-c", IMPATIENT, MANAGE[1])
        installation.server = installation.serve("--no-worker")
        installation.command = MANAGE
        installation.operator = installation.api("olga")
        yield installation


def store_is_ready(console):
    return requests.get(f"{console.url}/readyz", timeout=30).json()["job_store"]


def test_several_people_on_a_healthy_store_are_never_turned_away(console):
    olga = Visitor(console.url, "olga")

    with reading_the_dlq(olga, readers=12, pause=0) as answers:
        wait_for(lambda: len(answers) >= 36, "the pages")

    assert {answer.status_code for answer in answers} == {200}


def test_people_approve_cancel_and_hold_while_the_store_hangs(console, store):
    api, olga, anna = console.operator, Visitor(console.url, "olga"), Visitor(console.url, "anna")
    to_approve, to_cancel = (
        api.post("policies/", {"table": "dlq", "queue": name, "keep": "90d", "reason": "Agreed"})
        for name in ("mail", "images")
    )
    run = api.post(f"policies/{api.post('policies/', {'table': 'archive', 'keep': '90d'})['id']}/run/")

    store.mute = True
    with ThreadPoolExecutor(30) as pool:
        before = store.connections
        assert not any(pool.map(store_is_ready, [console] * 30))
        assert store.connections - before < 5
    with reading_the_dlq(olga) as answers:
        busy = wait_for(lambda: [each for each in answers if "wait a moment" in each.text], "a 503", 20)[0]
        assert requests.get(f"{console.url}/healthz", timeout=5).ok
        assert anna.get(f"/requests/{to_approve['id']}/").ok
        assert anna.post(f"/requests/{to_approve['id']}/approve/", digest=to_approve["digest"]).is_redirect
        assert olga.post(f"/requests/{to_cancel['id']}/cancel/").is_redirect
        assert api.post(f"runs/{run['id']}/cancel/")["state"] == "cancelled"
        assert olga.get("/holds/new/").ok
        placed = olga.post("/holds/new/", table="dlq", queues="mail", reason="Evidence")
        assert olga.get(placed.headers["Location"]).ok
        store.mute = False

    assert (busy.status_code, busy.headers["Retry-After"]) == (503, "5")
    states = [api.get(f"requests/{each['id']}/")["state"] for each in (to_approve, to_cancel)]
    assert states == ["approved", "cancelled"]
    wait_for(lambda: store_is_ready(console), "the store to be seen again", 30)
    assert [olga.get(path).status_code for path in DLQ_PAGE] == [200] * len(DLQ_PAGE)


def test_readers_that_stop_lose_their_place_and_block_nobody(console):
    console.manage("shell", "-c", LONG_HISTORY)
    api, address = console.operator, urlsplit(console.url)
    asking = (
        f"GET /api/v1/audit/export.jsonl HTTP/1.1\r\nHost: {address.netloc}\r\n"
        f"Authorization: Bearer {api.token}\r\n\r\n"
    )
    with ExitStack() as stack:
        readers = [
            stack.enter_context(socket.create_connection((address.hostname, address.port), 30))
            for _ in range(8)
        ]
        for reader in readers:
            reader.sendall(asking.encode())

        assert sorted(reader.recv(12)[-3:] for reader in readers) == [b"200"] * 4 + [b"503"] * 4
        assert requests.get(f"{console.url}/healthz", timeout=5).ok
        assert len(api.get("dlq/")["results"]) == 20
        spooled = [file for file in psutil.Process(console.server.pid).open_files() if file.position > 2**21]
        assert [file.path for file in spooled if "sqlite" not in file.path] == []
        whole = wait_for(lambda: api.send("GET", "audit/export.jsonl"), "a place", 40)

    assert len(whole.content) > 30_000_000
