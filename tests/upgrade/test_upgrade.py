"""An installation of each release, stopped in the middle of its work, goes on under today's code.

releases/COMMIT.py runs in that commit's own code. It leaves the work unfinished, and prints the ids. To add a
release, copy the newest script under the new commit's name, and bring its imports up to date.
"""

import json
import re
import subprocess
import sys
from collections import Counter
from contextlib import nullcontext
from datetime import timedelta
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.apps import apps

from tests.deployment.steps import ROOT, ended, erase, restore
from tests.support.installation import Api, Installation, wait_for
from tests.support.postgres import scratch_database
from tests.support.queue_database import QueueDatabase
from tests.support.requirements import need

pytestmark = pytest.mark.servers

SCRIPTS = {script.stem: script for script in sorted((Path(__file__).parent / "releases").glob("*.py"))}
# Each queue is named after what the release does to it. A batch is ten rows.
DLQ = {"exported": 15, "undone": 30, "erased": 5, "crashed": 35, "pending": 12, "unfrozen": 7, "expiring": 8}
# Archive queues with a policy of their own, and how many of their rows are past it: 10, 60 and 100 days old.
OWN = {"shorter": 3, "longer": 1, "disabled": 0, "forever": 0}
CUSTOMER = "anna.berg@example.com"
TABLES = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'table'",
    "postgres": "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
}


@pytest.fixture(scope="module", params=SCRIPTS)
def release(request, tmp_path_factory):
    """A folder with the commit's files, and the script for it."""
    commit, folder = request.param, tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    need(archive.returncode == 0, f"commit {commit}, which a shallow clone lacks: {archive.stderr.decode()}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder, SCRIPTS[commit]


@pytest.fixture(params=TABLES)
def console(request, tmp_path):
    on_sqlite = nullcontext(f"sqlite:///{tmp_path / 'console.sqlite3'}")
    with on_sqlite if request.param == "sqlite" else scratch_database() as url:
        yield QueueDatabase(url)


@pytest.fixture
def queue(request, console):
    queue = request.getfixturevalue(f"{console.dialect}_queue")
    for name, count in DLQ.items():
        ids = queue.add("dlq", count, queue=name)
        if name in ("exported", "crashed"):
            queue.edit(min(ids), payload=CUSTOMER)
    for id in ("held-1", "held-2"):
        queue.add("dlq", id=id, queue="pending")
    queue.add("dlq", 3, queue="expiring", age=timedelta(days=40))
    queue.add("archive", 35)
    queue.add("archive", 4, age=timedelta(days=1))
    for name, days in product(OWN, (10, 60, 100)):
        queue.add("archive", queue=name.upper(), age=timedelta(days=days))
    return queue


@pytest.fixture
def site(console, queue, tmp_path):
    variables = {
        "RETENTION_DATABASE_URL": console.url,
        "RETENTION_STORE_URL": queue.url,
        "RETENTION_STORE_SCHEMA": queue.schema,
        "RETENTION_ENVIRONMENT": "Production",
        "RETENTION_BATCH_SIZE": "10",
    }
    with Installation(tmp_path / "site", **variables) as site:
        yield site


def leave_work_unfinished(site, folder, script):
    old = Installation(site.folder, (sys.executable, folder / "manage.py"), **site.env)
    done = old.manage("shell", "--no-imports", "-c", f"import runpy; runpy.run_path({str(script)!r})")
    return SimpleNamespace(**json.loads(done.stdout.splitlines()[-1]))


def by_queue(queue):
    return Counter(row["Queue"] for row in queue.rows("dlq").values())


def outcome(run):
    totals = {name: run[name] for name in ("deleted", "restored", "already_present")} | run["skipped"]
    return run["state"], {name: rows for name, rows in totals.items() if rows}


def approve(approver, request_id):
    request = approver.wait(f"requests/{request_id}/", "pending")
    return approver.post(f"requests/{request_id}/approve/", {"digest": request["digest"]})


def test_an_installation_goes_on_after_migrate(release, console, queue, site):
    rows = queue.rows("dlq")
    old = leave_work_unfinished(site, *release)
    left = by_queue(queue)
    assert (left["exported"], left["crashed"], left["undone"], queue.count("archive")) == (0, 15, 20, 41)
    [(last_task,)] = console.execute("SELECT MAX(id) FROM django_q_ormq")
    checkpoint = max(site.data.glob("checkpoints/*.json"))
    erased_files = list(site.data.glob(f"exports/run-{old.erased}/*.age"))
    assert last_task and erased_files

    site.manage("migrate")
    server = site.serve()
    operator, approver = (Api(site.url, token) for token in old.tokens)

    # What was under way ends by itself.
    assert outcome(ended(operator, f"runs/{old.crashed}/")) == ("succeeded", {"deleted": 35})
    assert outcome(ended(operator, f"runs/{old.cleanup}/")) == ("succeeded", {"deleted": 35})
    assert outcome(ended(operator, f"runs/{old.restore}/")) == ("succeeded", {"restored": 30})
    wait_for(lambda: not console.execute("SELECT 1 FROM django_q_ormq WHERE id <= ?", last_task), "the tasks")
    wait_for(lambda: not any(file.exists() for file in erased_files), "the deleted export to go")

    # What was asked for can be approved.
    for request, count in ((old.pending_purge, 12), (old.unfrozen_purge, 7)):
        run = approve(approver, request)["run"]
        assert outcome(ended(operator, f"runs/{run}/")) == ("succeeded", {"deleted": count})
    approve(approver, old.pending_policy)
    [policy] = [policy for policy in operator.get("policies/")["results"] if policy["table"] == "dlq"]
    run = operator.post(f"policies/{policy['id']}/run/")["id"]
    assert outcome(ended(operator, f"runs/{run}/")) == ("succeeded", {"deleted": 8})
    assert by_queue(queue) == {"undone": 30, "pending": 2, "expiring": 3}

    # The default has left alone the queues with a policy. Each of those deletes what the release counted.
    assert queue.count("archive") == 16
    assert {name: rows for name, (_, rows) in old.due.items()} == {
        name: OWN[name] for name in ("shorter", "longer")
    }
    for id, count in old.due.values():
        run = operator.post(f"policies/{id}/run/")["id"]
        assert outcome(ended(operator, f"runs/{run}/")) == ("succeeded", {"deleted": count})
    staying = Counter(row["Queue"].lower() for row in queue.rows("archive").values())
    assert staying == Counter({"mail": 4} | {name: 3 - rows for name, rows in OWN.items()})

    # The hold still holds.
    again = operator.post("purges/", {"filter": {"queues": ["pending"]}, "reason": "The rest"})
    refused = operator.wait(f"requests/{again['id']}/", "pending", "failed")
    assert (refused["state"], refused["left_out"]["held"]) == ("failed", 2)

    # An export can be erased from, and restores, whether the release wrote all of it or only the start.
    receipt = operator.get(f"runs/{old.exported}/receipt/")
    erasure = operator.get(erase(site, approver, CUSTOMER)[1])
    assert (erasure["state"], erasure["erased"]) == ("succeeded", {"dlq": 0, "archive": 0, "exports": 2})
    assert operator.get(f"runs/{old.exported}/receipt/") == receipt
    assert "is intact. Rows: 14." in site.manage("verify_export", old.exported).stdout
    for run, others in ((old.exported, 14), (old.crashed, 34)):
        assert outcome(restore(operator, f"runs/{run}/")) == ("succeeded", {"restored": others, "erased": 1})
    assert by_queue(queue) == {"exported": 14, "crashed": 34, "undone": 30, "pending": 2, "expiring": 3}
    assert all(row == rows[id] for id, row in queue.rows("dlq").items())

    # Stopping lets each task and chore end, so that no failure is still to come.
    server.terminate()
    assert server.wait(timeout=120) == 0
    assert "is intact" in site.manage("verify_audit", "--checkpoint", checkpoint).stdout
    assert re.findall(r'.*"level":"(?:error|critical)".*', site.log.read_text()) == []
    assert console.execute("SELECT id FROM django_q_task WHERE NOT success") == []
    assert console.execute("SELECT name FROM worker_choreturn WHERE failing") == []
    assert console.execute("SELECT kind FROM alerts_alert") == []
    assert console.execute("SELECT title FROM notifications_message WHERE event LIKE 'alert.%'") == []

    in_use = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    present = {name for (name,) in console.execute(TABLES[console.dialect])}
    assert set(old.tables) - (in_use & present) == {"django_migrations"}
