"""Makes samples/VERSION/, one of each stored format, by running the real product.

    python -m tests.formats.make_sample

Run it before each release. It replaces the sample of the current version. Never remake a released one: it is
the proof that later releases still open what that one wrote.
"""

import json
import os
import shutil
import socket
import sqlite3
import sys
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

import django

from tests.deployment.steps import ROOT, ended, set_up, start_purge
from tests.support.installation import Installation, wait_for
from tests.support.postgres import scratch_database

SAMPLES = Path(__file__).parent / "samples"
TEST_KEYS = "# TEST KEYS. They are public, and protect only this sample. Never use them.\n"
# Or a worker that opens the sample next year would remove its exports.
KEEP_DAYS = 36_500


def set_up_django(module):
    """First starts the module again with a PostgreSQL server, if it has none."""
    if not os.environ.get("RETENTION_TEST_POSTGRES_URL"):
        os.execvp("bash", ["bash", ROOT / ".ci/with-postgres", sys.executable, "-m", module])
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()


def install(sample, site):
    """Put a sample in an installation's data folder, and upgrade it."""
    for kept, name in (("exports", "exports"), ("checkpoints", "checkpoints"), ("test-keys", "keys")):
        shutil.copytree(sample / kept, site.data / name)
    with closing(sqlite3.connect(site.data / "console.sqlite3")) as database:
        database.executescript((sample / "console.sql").read_text(encoding="utf-8"))
    site.manage("migrate")


def main():
    set_up_django(__spec__.name)
    from tests.support.queue import Queue  # its factories need Django set up

    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    # The job store is on PostgreSQL because a SQLite store's identity, which receipts carry, is its path.
    with tempfile.TemporaryDirectory() as scratch, scratch_database() as url:
        queue, sample = Queue(url).create(), Path(scratch) / "sample"
        variables = {"STORE_URL": url, "ENVIRONMENT": "Format sample", "BATCH_SIZE": "2"}
        named = {f"RETENTION_{name}": value for name, value in variables.items()}
        with Installation(Path(scratch) / "site", **named) as site:
            jobs = add_jobs(queue)
            runs, receipt = delete_them(site)
            collect(site, sample)
        expected = {table: {"run": runs[table], "rows": rows} for table, rows in jobs.items()}
        (sample / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
        (sample / "receipt.json").write_bytes(receipt)
        refuse_traces(sample, [scratch, ROOT, sys.prefix, f"'{socket.gethostname()}"])
        shutil.rmtree(SAMPLES / version, ignore_errors=True)
        shutil.copytree(sample, SAMPLES / version)
    print(f"Made {(SAMPLES / version).relative_to(ROOT)}.")


def add_jobs(queue):
    queue.add("dlq", id="plain", at="2020-02-29 23:59:59.1234560", reason=7)
    queue.add("dlq", id="empty", queue="billing", payload="", tags="", error_details=None)
    queue.add("dlq", id="awkward", payload='👩‍🔬 почта \r\n\t"\\', error_details="at Send()\n  at Run()")
    queue.add("archive", id="timed", duration_ms=0.1 + 0.2)
    queue.add("archive", id="untimed", payload=None, duration_ms=None, started_at_utc=None)
    return {table: queue.rows(table) for table in ("dlq", "archive")}


def delete_them(site):
    """A purge under the first keys, and a cleanup under the second. Returns their ids and the receipt."""
    operator, approver = set_up(site)
    server = site.serve()
    operator.url = approver.url = site.url
    operator.call("PATCH", "safeguards/", {"export_keep_days": KEEP_DAYS})
    operator.post("holds/", {"table": "dlq", "filter": {"queues": ["legal"]}, "reason": "Kept for a dispute"})

    route, _ = start_purge(operator, approver)
    purge = ended(operator, route)
    receipt = wait_for(lambda: operator.send("GET", f"{route}receipt/"), "the receipt").content
    site.manage("rotate_keys")
    policy = operator.post("policies/", {"table": "archive", "keep": "30d", "export": True})
    cleanup = ended(operator, f"runs/{operator.post('policies/{id}/run/'.format(**policy))['id']}/")
    assert (purge["deleted"], cleanup["deleted"]) == (3, 2), (purge, cleanup)
    wait_for(lambda: len(list(site.data.glob("exports/run-*/manifest-*.json"))) == 2, "both manifests")

    server.terminate()
    server.wait()
    return {"dlq": purge["id"], "archive": cleanup["id"]}, receipt


def collect(site, sample):
    for folder in ("exports", "checkpoints"):
        shutil.copytree(site.data / folder, sample / folder)
    (sample / "test-keys").mkdir()
    for file in site.data.glob("keys/[!.]*"):
        (sample / "test-keys" / file.name).write_text(TEST_KEYS + file.read_text())
    (sample / "public-keys.txt").write_text(site.manage("public_key", "--all").stdout)
    # As text, so that a change to it can be read.
    with closing(sqlite3.connect(site.data / "console.sqlite3")) as database:
        database.execute("DELETE FROM worker_heartbeat")  # it names this machine
        (sample / "console.sql").write_text("\n".join(database.iterdump()) + "\n", encoding="utf-8")


def refuse_traces(sample, traces):
    for file in filter(Path.is_file, sample.rglob("*")):
        if found := [trace for trace in traces if str(trace).encode() in file.read_bytes()]:
            sys.exit(f"{file.name} mentions {found[0]}, which belongs to this machine. Nothing was replaced.")


if __name__ == "__main__":
    main()
