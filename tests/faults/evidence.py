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
AGES = {"JobsDLQ": "FailedAtUtc", "JobsArchive": "FinishedAtUtc"}


@dataclass
class Evidence:
    tables: dict  # by name, then by Id
    counters: list
    changes: list  # as the witness saw them, in order
    filled: int  # the number of the last change before the run
    lost_spans: list  # from each backup of the console until it was put back
    runs: list  # each with its "batches", "frozen" rows, "files" and "manifest"
    storage: dict  # the batch files in the runs' folders, by name, whether the console knows them or not
    audit: list
    audit_head: dict


def moment(text):
    return datetime.fromisoformat(text[:26])


def _with_times(row):
    return row and {
        name: moment(value) if value and name.endswith("Utc") else value for name, value in row.items()
    }


def read_table(store, name):
    found = store.query(f'SELECT to_jsonb(t) AS "row" FROM chokaq."{name}" AS t')
    return {one["row"]["Id"]: _with_times(one["row"]) for one in found}


def gather(site, run_ids, *, filled, lost_spans):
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
            filled=filled,
            lost_spans=lost_spans,
            runs=[_read_run(site, console, run_id) for run_id in run_ids],
            storage=_read_storage(site, run_ids),
            audit=console.execute("SELECT * FROM audit_entry ORDER BY id").fetchall(),
            audit_head=console.execute("SELECT * FROM audit_chainhead").fetchone(),
        )


def _read_run(site, console, run_id):
    def query(sql, value):
        return console.execute(sql, [value]).fetchall()

    (run,) = query("SELECT * FROM runs_run WHERE id = %s", run_id)
    export = next(iter(query("SELECT * FROM exports_export WHERE run_id = %s", run_id)), {})
    files = query("SELECT * FROM exports_exportfile WHERE export_id = %s", export.get("id"))
    manifest = export.get("manifest_name")
    frozen = "runs_frozenrow" if export else "(TABLE runs_frozenrow UNION ALL TABLE pruned)"
    return run | {
        "batches": query("SELECT * FROM runs_batch WHERE run_id = %s ORDER BY id", run_id),
        "frozen": query(f"SELECT * FROM {frozen} AS f WHERE rowset_id = %s ORDER BY seq", run["rowset_id"]),
        "files": [file | {"kept": not (file["discarded_at"] or export["removed_at"])} for file in files],
        "manifest": json.loads((site.share.path / manifest).read_bytes()) if manifest else None,
    }


def rows_in(site, content):
    """Of a batch's file."""
    words = (site.keys / "age-identities.txt").read_text().split()
    identities = [pyrage.x25519.Identity.from_str(word) for word in words if word.startswith("AGE-")]
    lines = gzip.decompress(pyrage.decrypt(content, identities))
    return [_with_times(json.loads(line)) for line in lines.splitlines()]


def _read_storage(site, run_ids):
    return {
        name: {"sha256": hashlib.sha256(content).hexdigest(), "rows": rows_in(site, content)}
        for run_id in run_ids
        for name, content in site.stored(f"run-{run_id}").items()
        if name.endswith(".age")
    }
