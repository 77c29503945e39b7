"""The supervisor and a real django-q2 cluster."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing

import psutil
import psycopg
import pytest

from tests.support.installation import Installation, descendants, running, wait_for
from tests.support.postgres import scratch_database

pytestmark = pytest.mark.servers


class Probed(Installation):
    def __init__(self, folder, **variables):
        super().__init__(
            folder,
            DJANGO_SETTINGS_MODULE="tests.worker.probe.settings",
            **{"RETENTION_LEASE_SECONDS": "4", **variables},
        )

    def marks(self, name):
        path = self.folder / f"{name}.marks"
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def order(self, task, name):
        (self.folder / f"{task}.{name}.order").touch()

    def begin(self, task, name):
        """The id of the process that runs it."""
        self.order(task, name)
        wait_for(lambda: self.marks(name) or self.processes[0].poll() is not None, f"the task {name}")
        return self.marks(name)[0]


@pytest.fixture(scope="module")
def migrated_data(tmp_path_factory):
    site = Probed(tmp_path_factory.mktemp("migrated"))
    site.manage("migrate")
    return site.data


@pytest.fixture
def site(tmp_path, migrated_data):
    with Probed(tmp_path) as site:
        shutil.copytree(migrated_data, site.data)
        yield site
        print(site.log.read_text()[-6000:])


def test_sigterm_lets_the_batch_end_and_leaves_nothing_behind(site):
    supervisor = site.start("qcluster")
    site.begin("batches", "run")
    family = descendants(supervisor)
    site.manage("qcluster", "--check")

    supervisor.terminate()

    assert supervisor.wait() == 0
    assert site.marks("run-ended")
    wait_for(lambda: not running(family), "the cluster to go", 10)
    assert "No worker on this machine" in site.manage("qcluster", "--check", check=False).stderr


def test_a_killed_supervisor_leaves_no_orphan_not_even_a_frozen_one(site):
    supervisor = site.start("qcluster")
    worker = site.begin("batches", "run")
    family = descendants(supervisor)
    os.kill(worker, signal.SIGSTOP)

    supervisor.kill()

    wait_for(lambda: not running(family), "the cluster to go", 10)


def test_only_a_watched_worker_that_stops_beating_is_killed(site):
    site.start("qcluster")
    silent, beating, frozen = (
        psutil.Process(site.begin(task, name))
        for task, name in [("unwatched", "a"), ("batches", "b"), ("batches", "c")]
    )

    frozen.suspend()

    wait_for(lambda: not running([frozen]), "the frozen worker to be killed")
    site.begin("quick", "afterwards")
    assert running([silent, beating]) == [silent, beating]


def test_a_wedged_cluster_is_replaced(site):
    supervisor = site.start("qcluster")
    sentinel = psutil.Process(site.begin("quick", "before")).parent()
    family = descendants(supervisor)

    # One of the idle workers holds the lock of django-q2's task queue, and takes it to its grave.
    for process in sentinel.children():
        process.kill()

    wait_for(lambda: not running(family), "the cluster to be replaced")
    site.begin("quick", "after")
    assert "has stopped running tasks" in site.log.read_text()


def test_a_dead_cluster_is_replaced_once_its_batch_has_ended(site):
    site.start("qcluster")
    head = os.getpgid(site.begin("batches", "run"))

    os.kill(head, signal.SIGKILL)

    assert os.getpgid(site.begin("quick", "after")) != head
    assert site.marks("run-ended")


def test_slow_and_failing_work_holds_up_nothing_and_logs_no_payload(site):
    (site.folder / "hang").touch()
    site.start("qcluster")
    site.order("failing", "job-7")
    workers = {site.begin("batches", f"run{number}") for number in range(4)}
    ticks = len(site.marks("tick"))

    wait_for(lambda: len(site.marks("tick")) > ticks + 5 and len(site.marks("failed")) > 1, "other chores")

    assert len(workers) == 4
    assert len(site.marks("hung")) == 1
    lines = [json.loads(line) for line in site.log.read_text().splitlines()]
    assert [line["error"][:11] for line in lines if line.get("run_id") == 41] == ["ValueError\n"]
    with closing(sqlite3.connect(site.data / "console.sqlite3")) as database:
        assert database.execute("SELECT success FROM django_q_task").fetchall() == [(0,)]
    assert "payload of job-7" not in site.log.read_text()


def test_work_goes_on_after_the_console_database_was_away(tmp_path):
    with scratch_database() as url, Probed(tmp_path, RETENTION_DATABASE_URL=url) as site:
        site.manage("migrate")
        site.start("qcluster")
        cluster = os.getpgid(site.begin("quick", "before"))
        name = url.rpartition("/")[2]

        with psycopg.connect(os.environ["RETENTION_TEST_POSTGRES_URL"], autocommit=True) as server:
            server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            server.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
            )
            wait_for(lambda: "heartbeat could not be written" in site.log.read_text(), "the outage to show")
            server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

        assert os.getpgid(site.begin("quick", "after")) == cluster
