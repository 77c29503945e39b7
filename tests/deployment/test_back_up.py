"""Runs the commands of docs/how-to/back-up.md, as they stand there."""

import shlex
import shutil
import subprocess
from contextlib import nullcontext

import pytest

from tests.deployment.steps import documented, ended, restore, set_up, start_purge
from tests.support.installation import Installation, wait_for
from tests.support.postgres import scratch_database
from tests.support.requirements import need

pytestmark = pytest.mark.servers

BACK_UP = ("1. Copy the checkpoints", "2. Copy the database", "3. Copy the keys and exports")
RESTORE = ("1. Put back the files", "2. Put back the database", "3. Verify", "5. Accept the console")
STAGING = (*RESTORE[:2], "Make a staging copy")


def follow(site, steps, variant, **variables):
    first, alternatives, *rest = (documented("docs/how-to/back-up.md", step) for step in steps)
    last = [block for step in rest for block in step]
    command = f'retention-console() {{ {shlex.join(site.command)} "$@"; }}\n'
    script = "".join([command, *first, alternatives[variant], *last])
    done = subprocess.run(
        ["bash", "-eu", "-o", "pipefail", "-c", script],
        env=site.env | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("variant", "tool", "database"),
    [(0, "sqlite3", lambda: nullcontext("")), (1, "pg_dump", scratch_database)],
    ids=["sqlite", "postgres"],
)
def test_a_backup_verifies_and_restores_a_purge_in_a_new_data_folder(
    tmp_path, queue, variant, tool, database
):
    need(shutil.which(tool), tool)
    queue.add("dlq", 25)
    jobs, backup = queue.rows("dlq"), str(tmp_path / "backup")

    def installation(name, url):
        return Installation(tmp_path / name, RETENTION_STORE_URL=queue.url, RETENTION_DATABASE_URL=url)

    with database() as url, installation("old", url) as old:
        operator, approver = set_up(old)
        old.serve()
        operator.url = approver.url = old.url
        route, _ = start_purge(operator, approver)
        run = ended(operator, route)
        assert (run["deleted"], queue.count("dlq")) == (25, 0)
        wait_for(lambda: list(old.data.glob("checkpoints/*.json")), "the checkpoint that follows a purge")
        follow(old, BACK_UP, variant, BACKUP=backup)
    shutil.rmtree(old.folder)

    with database() as url, installation("new", url) as new:
        follow(new, RESTORE, variant, BACKUP=backup, RUN=str(run["id"]))
        assert list((new.data / "checkpoints").iterdir())
        new.serve()
        operator.url = new.url

        assert restore(operator, route)["state"] == "succeeded"

    assert (queue.rows("dlq"), queue.counters()) == (jobs, {"mail": (0, 25)})


def test_a_staging_copy_is_accepted_with_a_job_store_of_its_own(tmp_path, queue):
    need(shutil.which("sqlite3"), "sqlite3")
    queue.add("dlq", 5)
    backup = str(tmp_path / "backup")
    with Installation(tmp_path / "original", RETENTION_STORE_URL=queue.url) as original:
        operator, approver = set_up(original)
        original.serve()
        operator.url = approver.url = original.url
        run = ended(operator, start_purge(operator, approver)[0])
        follow(original, BACK_UP, 0, BACKUP=backup)
        original.manage("sample_store", "--archive=1", "--dlq=1", "--metrics=1", **_own_store(tmp_path))

    with Installation(tmp_path / "copy", RETENTION_ENVIRONMENT="Staging", **_own_store(tmp_path)) as copy:
        assert "Accepted." in follow(copy, STAGING, 0, BACKUP=backup)
        assert "is intact" in copy.manage("verify_audit").stdout
        assert "is intact" in copy.manage("verify_export", run["id"]).stdout


def _own_store(folder):
    return {"RETENTION_STORE_URL": f"sqlite:///{folder / 'staging.sqlite3'}"}
