"""Whether the promises were kept, judged from the evidence alone. It shares no code with the runner."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC
from itertools import groupby
from operator import itemgetter

from tests.faults.evidence import AGES, TABLES, moment


@dataclass
class Authority:
    """What the people agreed to, in the test's own terms."""

    table: str
    covers: Callable[[dict], bool]  # may this version of this row go?
    due: list  # the rows that had to go, unless someone touched them or the run was cancelled
    needs_copies: bool


class History:
    """The job store's changes, sorted by who made them.

    Writes that the console lost with a restored backup are its own when it comes to authority and copies.
    Its journal can only see them as somebody else's.
    """

    def __init__(self, evidence, table):
        self._table, self._filled, self._by_key = table, evidence.filled, defaultdict(list)
        self.writes = defaultdict(list)  # that the journal should know, by the time of their intent
        for change in evidence.changes:
            forgotten = change["intent"] and any(a <= change["intent"] <= b for a, b in evidence.lost_spans)
            change = change | {"journalled": change["by_console"] and not forgotten}
            self._by_key[_key(change)].append(change)
            if change["journalled"]:
                self.writes[change["intent"]].append(change)

    def undone(self, write):
        """Whether someone else later put that very row back, or took away the one that was restored."""
        return any(
            change["number"] > write["number"] and change["new"] == write["old"]
            for change in self._by_others(_key(write))
            if change["table_name"] == self._table
        )

    def removed_by_others(self, key):
        """Whether someone else ever took this Id out of a job table, and put it in none."""
        places = set()
        for _, transaction in groupby(self._by_key[key], itemgetter("transaction")):
            for change in transaction:
                (places.add if change["new"] else places.discard)(change["table_name"])
            if not (places or change["journalled"]):
                return True
        return False

    def put_back_by_others(self, key):
        deleted = [change for change in self._by_key[key] if change["by_console"] and change["old"]]
        return any(map(self.undone, deleted))

    def disturbed(self, key):
        """Whether anyone else did more with this Id than insert it once."""
        return len(self._by_others(key)) > 1

    def disturbed_between(self, first, last):
        """Whether someone else changed, or added late, a row between these times."""
        return any(
            first <= (change["old"] or change["new"])[AGES[self._table]] <= last
            for key in self._by_key
            for change in self._by_others(key)
            if change["table_name"] == self._table
            and (self.disturbed(key) or change["number"] > self._filled)
        )

    def _by_others(self, key):
        return [change for change in self._by_key[key] if not change["journalled"]]


def problems(evidence, authority):
    """What is wrong, by the name of the check that found it."""
    checks = (copies, authorized, finished, totals, journal, counters, exports, restores, queues_own, audit)
    history = History(evidence, authority.table)
    return {check.__name__: found for check in checks if (found := list(check(evidence, authority, history)))}


def copies(evidence, authority, history):
    """Every row deleted under a required export is in a file that is kept, unless someone put it back."""
    if not authority.needs_copies:
        return
    doomed = {file["name"] for run in evidence.runs for file in run["files"] if not file["kept"]}
    kept = {
        _whole(row) for name, file in evidence.storage.items() if name not in doomed for row in file["rows"]
    }
    lost = [
        change
        for change in evidence.changes
        if change["by_console"] and change["old"] and _whole(change["old"]) not in kept
        if not history.undone(change)
    ]
    if lost:
        yield f"{len(lost)} deleted rows are in no file that is kept"


def authorized(evidence, authority, _history):
    for change in (change for change in evidence.changes if change["by_console"]):
        if change["table_name"] != authority.table or (change["old"] and change["new"]):
            yield f"the console wrote to {change['table_name']} as it never should"
        elif change["old"] and not authority.covers(change["old"]):
            yield f"{change['old']['Id']} went without authority"


def finished(evidence, authority, _history):
    for run in evidence.runs:
        fitting = ("incomplete", "in_doubt") if _in_doubt(run) else ("succeeded", "")
        if (run["state"], run["cause"]) not in (fitting, ("cancelled", "")) or _batches(run, "open"):
            yield f"run {run['id']} is {run['state']} ({run['cause']}), or has an open intent"
    if any(run["state"] != "cancelled" for run in _deleting(evidence)):
        touched = {change["old"]["Id"] for change in evidence.changes if change["old"]}
        yield from (f"{row['Id']} was left behind" for row in authority.due if row["Id"] not in touched)


def totals(evidence, authority, history):
    """Each run's figures are those of its journal, which the next check holds to the job store."""
    for run in evidence.runs:
        least = most = sum(batch["size"] for batch in _batches(run, "done"))
        if run["kind"] == "restore":  # of a batch in doubt, it counts the rows that it finds back
            least += sum(not history.disturbed(_key(write)) for write in _writes(run, history, "in_doubt"))
            most += sum(batch["size"] - batch["in_doubt"] for batch in _batches(run, "in_doubt"))
        if not least <= (claimed := run["deleted"] + run["restored"]) <= most:
            yield f"run {run['id']} counts {claimed} rows, and its journal {least}"
        if _in_doubt(run) != (doubtful := sum(batch["in_doubt"] for batch in run["batches"])):
            yield f"run {run['id']} has {_in_doubt(run)} rows in doubt, and its batches have {doubtful}"
        handled = run["deleted"] + sum(run["skips"].values())
        if run["kind"] == "purge" and run["state"] != "cancelled" and handled != len(authority.due):
            yield f"purge {run['id']} accounts for {handled} of {len(authority.due)} rows"


def journal(evidence, _authority, history):
    """Each write is one intent's, and each outcome is true, or is what others' changes made it look like."""
    intents = {batch["opened_at"] for run in evidence.runs for batch in run["batches"]}
    if unknown := history.writes.keys() - intents:
        yield f"{len(unknown)} writes have no intent"
    for run in evidence.runs:
        for batch in _batches(run, "done", "abandoned", "in_doubt"):
            writes = history.writes.get(batch["opened_at"], [])
            if len({write["transaction"] for write in writes}) > 1:
                wrong = "was written more than once"
            elif batch["size"] > _largest_allowed(evidence, batch) or len(writes) not in (0, batch["size"]):
                wrong = f"has {batch['size']} rows, and changed {len(writes)}"
            elif batch["state"] == "abandoned":
                looked_so = batch["recovered"] and all(map(history.undone, writes))
                wrong = writes and not looked_so and f"is called rolled back, and changed {len(writes)} rows"
            elif run["kind"] == "restore":
                wrong = _misjudged_restore(_source(evidence, run), batch, writes, history)
            elif batch["first_seq"] is None:
                wrong = _misjudged_range(batch, writes, history)
            else:
                wrong = _misjudged_list(run, batch, writes, history)
            if wrong:
                yield f"batch {batch['id']} {wrong}"


def _largest_allowed(evidence, batch):
    paced = [entry for entry in evidence.audit[: batch["entry_id"]] if entry["action"] == "pacing.change"]
    return paced[-1]["after"]["batch_size"]


_NOT_ITS_OWN = "counts rows that it never changed"
_OTHER_ROWS = "names other rows than those that it changed"
_NEEDLESS_DOUBT = "is in doubt, though nobody else touched its rows"


def _misjudged_list(run, batch, writes, history):
    went = set(map(_key, writes))
    if batch["state"] == "done":
        listed = _listed(run, batch, "")
        if writes:
            return listed != went and _OTHER_ROWS
        return not (batch["recovered"] and all(map(history.removed_by_others, listed))) and _NOT_ITS_OWN
    doubtful = _listed(run, batch, "in_doubt")
    stayed_away = {_key(write) for write in writes if not history.undone(write)}
    if not 0 < len(doubtful) == batch["in_doubt"] or not stayed_away <= doubtful <= (went or doubtful):
        return _OTHER_ROWS
    justified = any(map(history.disturbed, went)) if writes else all(map(history.disturbed, doubtful))
    return not justified and _NEEDLESS_DOUBT


def _misjudged_range(batch, writes, history):
    times, ends = zip(batch["intent"]["first"], batch["intent"]["last"], strict=True)
    if writes and not set(ends) <= set(map(_key, writes)):
        return _OTHER_ROWS
    if batch["state"] == "in_doubt":
        return not history.disturbed_between(*map(moment, times)) and _NEEDLESS_DOUBT
    return not (writes or (batch["recovered"] and all(map(history.removed_by_others, ends)))) and _NOT_ITS_OWN


def _misjudged_restore(source, batch, writes, history):
    """Its intent gives only its last row, and it never reads two files."""
    starts = [origin["first_seq"] for origin in _batches(source, "done", "in_doubt")]
    first = max((start for start in starts if start <= batch["last_seq"]), default=1)
    possible = _listed(source, batch | {"first_seq": first}, "", "in_doubt")
    came = set(map(_key, writes))
    if not came <= possible:
        return _OTHER_ROWS
    if batch["state"] == "in_doubt":
        return sum(map(history.disturbed, came or possible)) < max(1, batch["in_doubt"]) and _NEEDLESS_DOUBT
    put_back = sum(map(history.put_back_by_others, possible))
    return not (writes or (batch["recovered"] and put_back >= batch["size"])) and _NOT_ITS_OWN


def counters(evidence, *_):
    for table, column in ((TABLES["dlq"], "FailedTotal"), (TABLES["archive"], "SucceededTotal")):
        rows = Counter(row["Queue"] for row in evidence.tables[table].values())
        counted = Counter({row["Queue"]: row[column] for row in evidence.counters})
        if counted != rows:
            yield f"{column} is {dict(counted)}, and {table} has {dict(rows)}"


def exports(evidence, authority, history):
    """The files that count are those of the batches that are done or in doubt, and hold just their rows."""
    for run in _deleting(evidence) if authority.needs_copies else ():
        kept = {file["id"]: file for file in run["files"] if file["kept"]}
        batches = _batches(run, "done", "in_doubt")
        if {batch["file_id"] for batch in batches} != kept.keys():
            yield f"the files of run {run['id']} are not those of its done and doubtful batches"
            continue
        for batch in batches:
            file, writes = kept[batch["file_id"]], history.writes.get(batch["opened_at"])
            if (found := evidence.storage.get(file["name"])) is None or found["sha256"] != file["sha256"]:
                yield f"{file['name']} is missing or damaged"
            elif writes and Counter(map(_whole, found["rows"])) != Counter(_whole(w["old"]) for w in writes):
                yield f"{file['name']} holds other rows than its batch deleted"
        signed = run["manifest"]["document"]["files"] if run["manifest"] else []
        if sorted(file["sha256"] for file in signed) != sorted(file["sha256"] for file in kept.values()):
            yield f"the manifest of run {run['id']} lists other files than the journal"


def restores(evidence, _authority, history):
    """All that a run deleted or doubted comes back as it was, unless its Id is in use."""
    for run in (run for run in evidence.runs if run["kind"] == "restore"):
        source = _source(evidence, run)
        went = {_key(write): write["old"] for write in _writes(source, history, "done", "in_doubt")}
        came = {_key(write): write["new"] for write in _writes(run, history, "done", "in_doubt", "abandoned")}
        names = [
            file["name"] for file in source["files"] if file["kept"] and file["name"] in evidence.storage
        ]
        exported = {_whole(row) for name in names for row in evidence.storage[name]["rows"]}
        wrong = [
            key
            for key, row in came.items()
            if row != went.get(key) and not (history.disturbed(key) and _whole(row) in exported)
        ]
        lacking = [key for key in went.keys() - came.keys() if not history.disturbed(key)]
        if wrong or lacking:
            yield f"{len(lacking)} rows never came back, and {len(wrong)} came back wrong"
        rows = [row["key"] for row in source["frozen"] if row["skipped"] in ("", "in_doubt")]
        if run["already_present"] > sum(map(history.disturbed, rows)):
            yield f"restore {run['id']} took some of its own rows for someone else's"
        if (handled := run["restored"] + run["already_present"] + sum(run["skips"].values())) != len(rows):
            yield f"restore {run['id']} accounts for {handled} of {len(rows)} rows"


def queues_own(evidence, *_):
    """JobsHot is what the queue's own changes add up to."""
    live = {}
    for change in evidence.changes:
        if change["table_name"] == TABLES["hot"] and not change["by_console"]:
            live[_key(change)] = change["new"]
    if {key: row for key, row in live.items() if row} != evidence.tables[TABLES["hot"]]:
        yield "JobsHot is not as the queue left it"


def audit(evidence, *_):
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
        ends = [
            entry["details"]
            for entry in evidence.audit
            if entry["subject"] == f"run:{run['id']}"
            and entry["action"] in ("run.finish", "run.incomplete", "run.stop")
        ]
        audited = [(end["deleted"], end.get("restored", 0), end["skipped"]["in_doubt"]) for end in ends]
        if audited != [(run["deleted"], run["restored"], _in_doubt(run))]:
            yield f"run {run['id']} is not audited as ending once, with its totals"


def _key(change):
    return (change["old"] or change["new"])["Id"]


def _deleting(evidence):
    return [run for run in evidence.runs if run["kind"] != "restore"]


def _in_doubt(run):
    return run["skips"].get("in_doubt", 0)


def _batches(run, *states):
    return [batch for batch in run["batches"] if batch["state"] in states]


def _writes(run, history, *states):
    return [write for batch in _batches(run, *states) for write in history.writes.get(batch["opened_at"], [])]


def _source(evidence, restore):
    return next(run for run in evidence.runs if run["id"] == restore["source_id"])


def _listed(run, batch, *skipped):
    span = range(batch["first_seq"], batch["last_seq"] + 1)
    return {row["key"] for row in run["frozen"] if row["seq"] in span and row["skipped"] in skipped}


def _whole(row):
    return frozenset(row.items())
