"""Whether the promises were kept, judged from the evidence alone. It shares no code with the runner."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC

from tests.faults.evidence import TABLES


@dataclass
class Authority:
    """What the people agreed to, in the test's own terms."""

    table: str
    covers: Callable[[dict], bool]  # may this version of this row go?
    due: list  # the rows that had to go, unless the queue touched them or the run was cancelled
    batch_size: int


def problems(evidence, authority):
    """What is wrong, by the name of the check that found it."""
    checks = (authorized, finished, totals, journal, counters, exports, restores, queues_own, audit)
    return {check.__name__: found for check in checks if (found := list(check(evidence, authority)))}


def authorized(evidence, authority):
    for change in _by_console(evidence):
        if change["table_name"] != authority.table or (change["old"] and change["new"]):
            yield f"the console wrote to {change['table_name']} as it never should"
        elif change["old"] and not authority.covers(change["old"]):
            yield f"{change['old']['Id']} went without authority"


def finished(evidence, authority):
    for run in evidence.runs:
        if run["state"] not in ("succeeded", "cancelled") or any(
            b["state"] == "open" for b in run["batches"]
        ):
            yield f"run {run['id']} is {run['state']} ({run['cause']}), or has an open intent"
    if any(run["state"] == "succeeded" for run in _deleting(evidence)):
        touched = {change["old"]["Id"] for change in evidence.changes if change["old"]}
        yield from (f"{row['Id']} was left behind" for row in authority.due if row["Id"] not in touched)


def totals(evidence, authority):
    for total, rows in (("deleted", _deleted(evidence)), ("restored", _restored(evidence))):
        if (claimed := sum(run[total] for run in evidence.runs)) != len(rows):
            yield f"the runs say {claimed} rows were {total}, and the store says {len(rows)}"
    for run in evidence.runs:
        handled = run["deleted"] + sum(run["skips"].values())
        if (run["kind"], run["state"]) == ("purge", "succeeded") and handled != len(authority.due):
            yield f"purge {run['id']} accounts for {handled} of {len(authority.due)} rows"


def journal(evidence, authority):
    """Done batches and the store's transactions pair off one for one, in order."""
    transactions = defaultdict(set)
    for change in _by_console(evidence):
        transactions[change["transaction"]].add((change["old"] or change["new"])["Id"])
    done = [(batch, run) for run in evidence.runs for batch in run["batches"] if batch["state"] == "done"]
    if len(done) != len(transactions):
        yield f"{len(done)} batches are journalled as done, and the store committed {len(transactions)}"
        return
    for (batch, run), keys in zip(
        sorted(done, key=lambda pair: pair[0]["id"]), transactions.values(), strict=True
    ):
        if not batch["size"] == len(keys) <= authority.batch_size:
            yield f"batch {batch['id']} of {batch['size']} rows changed {len(keys)}"
        elif batch["first_seq"] is not None and _listed(run, batch) != keys:
            yield f"batch {batch['id']} lists other rows than those that went"
        elif (
            "first" in batch["intent"] and not {batch["intent"][end][1] for end in ("first", "last")} <= keys
        ):
            yield f"batch {batch['id']} names another range than the one that went"


def counters(evidence, _):
    for table, column in ((TABLES["dlq"], "FailedTotal"), (TABLES["archive"], "SucceededTotal")):
        rows = Counter(row["Queue"] for row in evidence.tables[table].values())
        counted = Counter({row["Queue"]: row[column] for row in evidence.counters})
        if counted != rows:
            yield f"{column} is {dict(counted)}, and {table} has {dict(rows)}"


def exports(evidence, authority):
    """The files that count hold each deleted DLQ row once, exactly as it was, and no other."""
    copies = Counter()
    for run in _deleting(evidence):
        for file in run["files"].values():
            copies.update(map(_whole, file["rows"]))
            if file["found_sha256"] != file["sha256"]:
                yield f"{file['name']} is missing or damaged"
        if {batch["file_id"] for batch in run["batches"] if batch["state"] == "done"} - {None} != set(
            run["files"]
        ):
            yield f"the files of run {run['id']} are not those of its done batches"
        signed = run["manifest"]["document"]["files"] if run["manifest"] else []
        if sorted(file["sha256"] for file in signed) != sorted(
            file["sha256"] for file in run["files"].values()
        ):
            yield f"the manifest of run {run['id']} lists other files than the journal"
    wanted = Counter(map(_whole, _deleted(evidence) if authority.table == TABLES["dlq"] else []))
    if copies != wanted:
        lacking, spare = (wanted - copies).total(), (copies - wanted).total()
        yield f"{lacking} deleted rows have no copy, and {spare} copies are of rows that did not go"


def restores(evidence, _):
    if any(run["kind"] == "restore" for run in evidence.runs):
        went, came = Counter(map(_whole, _deleted(evidence))), Counter(map(_whole, _restored(evidence)))
        if went != came:
            yield f"{(went - came).total()} rows never came back, and {(came - went).total()} came back wrong"
    for run in evidence.runs:
        if run["already_present"]:
            yield f"restore {run['id']} took {run['already_present']} of its own rows for someone else's"


def queues_own(evidence, _):
    """JobsHot is what the queue's own changes add up to."""
    live = {}
    for change in evidence.changes:
        if change["table_name"] == TABLES["hot"] and not change["by_console"]:
            live[(change["old"] or change["new"])["Id"]] = change["new"]
    if {key: row for key, row in live.items() if row} != evidence.tables[TABLES["hot"]]:
        yield "JobsHot is not as the queue left it"


def audit(evidence, _):
    """By docs/reference/audit-format.md."""
    previous = "0" * 64
    for number, entry in enumerate(evidence.audit, 1):
        content = {name: value for name, value in entry.items() if name not in ("hash", "backdated")}
        content["at"] = entry["at"].astimezone(UTC).isoformat(timespec="microseconds")
        digest = hashlib.sha256(
            json.dumps(content, sort_keys=True, separators=(",", ":")).encode()
        ).hexdigest()
        if (entry["id"], entry["previous_hash"], entry["hash"]) != (number, previous, digest):
            yield f"the chain breaks at entry {number}"
            return
        previous = digest
    if (evidence.audit_head["length"], evidence.audit_head["hash"]) != (len(evidence.audit), previous):
        yield "the chain does not reach its head"
    for run in evidence.runs:
        entries = [entry for entry in evidence.audit if entry["subject"] == f"run:{run['id']}"]
        ends = [entry["details"] for entry in entries if entry["action"] in ("run.finish", "run.stop")]
        if [(end["deleted"], end.get("restored", 0)) for end in ends] != [(run["deleted"], run["restored"])]:
            yield f"run {run['id']} is not audited as ending once, with its totals"


def _by_console(evidence):
    return [change for change in evidence.changes if change["by_console"]]


def _deleted(evidence):
    return [change["old"] for change in _by_console(evidence) if not change["new"]]


def _restored(evidence):
    return [change["new"] for change in _by_console(evidence) if not change["old"]]


def _deleting(evidence):
    return [run for run in evidence.runs if run["kind"] != "restore"]


def _listed(run, batch):
    span = range(batch["first_seq"], batch["last_seq"] + 1)
    return {row["key"] for row in run["frozen"] if row["seq"] in span and not row["skipped"]}


def _whole(row):
    return frozenset(row.items())
