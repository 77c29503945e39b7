"""What the checker judges by, read straight from the two databases and the export folder.

Nothing here or in checker.py imports the product.
"""

import gzip
import hashlib
import json
from dataclasses import dataclass
from datetime import datetime

import pyrage

TABLES = {"dlq": "JobsDLQ", "archive": "JobsArchive", "hot": "JobsHot"}


@dataclass
class Evidence:
    tables: dict  # by name, then by Id
    counters: list
    changes: list  # as the witness saw them, in order
    runs: list  # each with its "batches", "frozen" rows, "files" and "manifest"
    audit: list
    audit_head: dict


def _with_times(row):
    return row and {
        name: datetime.fromisoformat(value[:26]) if value and name.endswith("Utc") else value
        for name, value in row.items()
    }


def read_table(store, name):
    found = store.query(f'SELECT to_jsonb(t) AS "row" FROM chokaq."{name}" AS t')
    return {one["row"]["Id"]: _with_times(one["row"]) for one in found}


def gather(site, run_ids):
    """Call it while the queue stands still."""
    changes = site.store.query("SELECT * FROM public.witnessed ORDER BY number")
    with site.console.connect() as console:
        console.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        return Evidence(
            tables={name: read_table(site.store, name) for name in TABLES.values()},
            counters=site.store.query('SELECT * FROM chokaq."StatsSummary"'),
            changes=[
                one | {"old": _with_times(one["old"]), "new": _with_times(one["new"])} for one in changes
            ],
            runs=[_read_run(site, console, run_id) for run_id in run_ids],
            audit=console.execute("SELECT * FROM audit_entry ORDER BY id").fetchall(),
            audit_head=console.execute("SELECT * FROM audit_chainhead").fetchone(),
        )


def _read_run(site, console, run_id):
    def query(sql, value):
        return console.execute(sql, [value]).fetchall()

    (run,) = query("SELECT * FROM runs_run WHERE id = %s", run_id)
    export = next(iter(query("SELECT * FROM exports_export WHERE run_id = %s", run_id)), {})
    files = query(
        "SELECT * FROM exports_exportfile WHERE export_id = %s AND discarded_at IS NULL", export.get("id")
    )
    manifest = export.get("manifest_name")
    return run | {
        "batches": query("SELECT * FROM runs_batch WHERE run_id = %s ORDER BY id", run_id),
        "frozen": query(
            "SELECT seq, key, skipped FROM runs_frozenrow WHERE rowset_id = %s", run["rowset_id"]
        ),
        "files": {file["id"]: file | _read_file(site, file["name"]) for file in files},
        "manifest": json.loads((site.exports.path / manifest).read_bytes()) if manifest else None,
    }


def _read_file(site, name):
    if not (path := site.exports.path / name).exists():
        return {"found_sha256": None, "rows": []}
    secrets = [
        word for word in (site.keys / "age-identities.txt").read_text().split() if word.startswith("AGE-")
    ]
    content = path.read_bytes()
    lines = gzip.decompress(pyrage.decrypt(content, list(map(pyrage.x25519.Identity.from_str, secrets))))
    return {
        "found_sha256": hashlib.sha256(content).hexdigest(),
        "rows": [_with_times(json.loads(line)) for line in lines.splitlines()],
    }
