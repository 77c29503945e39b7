"""Real installations, driven only by commands and the API."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.deployment.steps import ended, restore, set_up, start_purge
from tests.installation.conftest import Share
from tests.support.installation import Installation, kill_tree, wait_for

pytestmark = pytest.mark.servers


@pytest.fixture
def variables(queue, tmp_path):
    return {
        "RETENTION_STORE_URL": queue.url,
        "RETENTION_EXPORT_STORAGE": str(tmp_path / "share"),
        "RETENTION_ENVIRONMENT": "Production",
    }


def serve(site, *people, options=()):
    process = site.serve(*options)
    for person in people:
        person.url = site.url
    return process


def back_up(site, folder):
    data = shutil.copytree(site.data, folder / "data", ignore=shutil.ignore_patterns("console.sqlite3*"))
    with (
        closing(sqlite3.connect(site.data / "console.sqlite3")) as live,
        closing(sqlite3.connect(data / "console.sqlite3")) as copy,
    ):
        live.backup(copy)
    return folder


def test_a_staging_copy_and_a_restored_backup_spare_the_rows_of_a_later_hold(queue, tmp_path, variables):
    queue.add("archive", 4, queue="billing")
    queue.add("archive", 2, queue="mail")
    share = Share(tmp_path / "share")
    with Installation(tmp_path / "production", **variables) as production:
        operator, _ = set_up(production)
        web = serve(production, operator, options=["--no-worker"])
        operator.post("policies/", {"table": "archive", "keep": "30d", "schedule": "0 2 * * *"})
        backup = back_up(production, tmp_path / "copy")
        operator.post("holds/", {"table": "archive", "filter": {"queues": ["billing"]}, "reason": "Legal"})
        kill_tree(web)
    before = share.contents()

    with Installation(backup, **variables) as copy:
        for name in ("Staging", "Production"):
            stopped = copy.manage("cleanup", check=False, RETENTION_ENVIRONMENT=name)
            assert (queue.count("archive"), share.contents()) == (6, before)
            assert (stopped.returncode, "accept_console" in stopped.stderr) == (1, True)
        refused = copy.manage("accept_console", check=False, RETENTION_ENVIRONMENT="Staging", stdin="")
        assert (refused.returncode, share.contents()) == (1, before)

        serve(copy, operator, options=["--no-worker"])
        operator.post("holds/", {"table": "archive", "filter": {"queues": ["billing"]}, "reason": "Legal"})
        assert "Holds in force: 1" in copy.manage("accept_console", stdin="").stdout
        assert "accepted a break" in copy.manage("verify_audit").stdout
        copy.manage("cleanup")
        assert queue.count("archive") == 4


def test_a_purge_waits_for_the_share_and_goes_on_by_itself(queue, tmp_path, variables):
    queue.add("dlq", 5)
    share, jobs = Share(tmp_path / "share"), queue.rows("dlq")
    with Installation(tmp_path / "site", **variables) as site:
        operator, approver = set_up(site)
        serve(site, operator, approver)
        wait_for(lambda: list(site.data.glob("checkpoints/*.json")), "the first checkpoint")
        share.unmount()
        site.manage("migrate")

        route, _ = start_purge(operator, approver)

        assert operator.wait(route, "waiting", "succeeded", "failed")["state"] == "waiting"
        assert (queue.count("dlq"), share.contents()) == (5, {})
        share.mount()
        assert ended(operator, route)["deleted"] == 5
        assert restore(operator, route)["state"] == "succeeded"
    assert queue.rows("dlq") == jobs
