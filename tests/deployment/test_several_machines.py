"""Two web and two worker processes, each with a data folder of its own, on PostgreSQL and S3."""

import shutil
from contextlib import ExitStack, suppress

import psutil
import pytest
import requests

from tests.deployment.steps import ended, restore, set_up, sign_in, start_purge
from tests.support.installation import Installation, descendants, kill_tree, wait_for
from tests.support.postgres import scratch_database
from tests.support.receivers import mail_server, webhook_receiver

pytestmark = pytest.mark.servers

ROWS = 3000
_LOCK_HOLDERS = """SELECT client_port FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database()"""


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def mailbox(stack):
    return stack.enter_context(mail_server())


@pytest.fixture
def posts(stack):
    return stack.enter_context(webhook_receiver())


@pytest.fixture
def machines(stack, tmp_path, postgres_queue, s3_bucket, mailbox, posts):
    variables = {
        **s3_bucket.variables,
        "RETENTION_DATABASE_URL": stack.enter_context(scratch_database()),
        "RETENTION_STORE_URL": postgres_queue.url,
        "RETENTION_STORE_SCHEMA": postgres_queue.schema,
        "RETENTION_PUBLIC_URL": "http://localhost:8000",
        "RETENTION_MAIL_URL": f"smtp://127.0.0.1:{mailbox.port}",
        "RETENTION_MAIL_FROM": "console@example.com",
        "RETENTION_CHAT_URLS": f"json://127.0.0.1:{posts.port}/hook",
        "RETENTION_BATCH_SIZE": "100",
        "RETENTION_LEASE_SECONDS": "8",
    }
    return [
        stack.enter_context(Installation(tmp_path / name, **variables))
        for name in ("web1", "web2", "worker1", "worker2")
    ]


def worker_at_work(workers, queue):
    """The one whose connection holds the table's lock."""
    ports = {port for (port,) in queue.execute(_LOCK_HOLDERS)}
    for worker in workers:
        for process in descendants(worker.processes[-1]):
            with suppress(psutil.NoSuchProcess):
                if ports & {link.laddr.port for link in process.net_connections()}:
                    return worker
    return None


def lose(machine):
    kill_tree(machine.processes[-1])
    shutil.rmtree(machine.data)


def test_losing_a_web_and_a_worker_during_a_purge_loses_nothing(machines, postgres_queue, mailbox, posts):
    queue, (web, other_web, *workers) = postgres_queue, machines
    queue.add("dlq", ROWS)
    jobs = queue.rows("dlq")
    operator, approver = set_up(web)
    for site in (other_web, *workers):
        shutil.copytree(web.data / "keys", site.data / "keys")
        shutil.copy(web.data / "secret_key", site.data)
    for worker in workers:
        worker.start("qcluster")
    for site in (web, other_web):
        site.serve("--no-worker")
    operator.url = approver.url = web.url
    browser = requests.Session()
    sign_in(browser, web.url, "operator")
    operator.call("PATCH", "pacing/", {"rows_per_second": 50})
    route, frozen = start_purge(operator, approver)
    wait_for(lambda: operator.get(route)["deleted"], "the first batch")

    busy = wait_for(lambda: worker_at_work(workers, queue), "a worker to hold the table's lock")
    lose(busy)
    lose(web)

    operator.url, [survivor] = other_web.url, [worker for worker in workers if worker is not busy]
    assert not browser.get(f"{other_web.url}/requests/", timeout=60).history, "the session was lost"
    left = queue.count("dlq")
    wait_for(lambda: queue.count("dlq") < left, "the other worker to take over")

    # A planned stop ends the batch in flight, so nothing is left for recovery to work out.
    survivor.processes[-1].terminate()
    assert survivor.processes[-1].wait() == 0
    assert 0 < queue.count("dlq") == ROWS - operator.get(route)["deleted"]
    operator.call("PATCH", "pacing/", {"rows_per_second": None})
    survivor.start("qcluster")

    run = ended(operator, route)
    assert (run["state"], frozen, run["deleted"], sum(run["skipped"].values())) == (
        "succeeded",
        ROWS,
        ROWS,
        0,
    )
    assert (queue.count("dlq"), queue.counters()) == (0, {"mail": (0, 0)})
    assert restore(operator, route)["state"] == "succeeded"
    assert queue.rows("dlq") == jobs
    other_web.manage("verify_audit")
    wait_for(lambda: len({mail["To"] for mail in mailbox}) == 2 and len(posts) >= 2, "the notifications")
    assert all(post["message"].endswith("http://localhost:8000/requests/1/") for post in posts)
    assert not any((site.data / "exports").exists() for site in (other_web, survivor))
