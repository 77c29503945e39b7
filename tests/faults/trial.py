"""One run on a freshly filled job store, from its start, through its faults, to the checker."""

import json
import random
import signal
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum

import psutil

from tests.faults import checker, evidence, traffic
from tests.faults.site import BATCH_SIZE, LARGEST_BATCH_SIZE, send
from tests.faults.steps import OF_AN_EXPORT, OF_THE_END, Step
from tests.faults.witness import CommitGate
from tests.support.installation import wait_for

# The most that one fault can use up: on the way to its step, at the step, and in recovering.
_BATCHES_PER_FAULT = 7
_PATIENCE_SECONDS = 120
# A run whose worker dies five times with no progress fails. One fault can kill two workers.
_MOST_FAULTS_WITHOUT_PROGRESS = 2


class Work(StrEnum):
    PURGE = "purge"
    BARE_PURGE = "purge without export"
    DLQ_CLEANUP = "DLQ cleanup"
    ARCHIVE_CLEANUP = "archive cleanup"
    SIFTED_CLEANUP = "archive cleanup under a hold on ids"
    RESTORE = "restore"

    @property
    def exports(self):
        return self in (Work.PURGE, Work.DLQ_CLEANUP)

    @property
    def begins_with_a_purge(self):
        return self in (Work.PURGE, Work.BARE_PURGE, Work.RESTORE)

    @property
    def table(self):
        return "archive" if self in (Work.ARCHIVE_CLEANUP, Work.SIFTED_CLEANUP) else "dlq"

    @property
    def steps(self):
        lacking = [
            *(() if self.exports else OF_AN_EXPORT),
            *(() if self == Work.DLQ_CLEANUP else [Step.FREEZING]),
        ]
        return [step for step in Step if step not in lacking]


@dataclass
class Caught:
    """A worker that waits at a step until it is released."""

    step: Step
    worker: psutil.Process
    release: Callable[[], None]


class Trial:
    def __init__(self, site, work, *, seed, faults=1, taken_out=(), twins=False):
        """With `twins`, some Ids are in both the DLQ and the archive from the start."""
        self.site, self.work, self.random = site, work, random.Random(seed)
        self.director, self.runs, self.lost_spans = site.director, [], []
        self._writes_at_faults = []
        self.director.reset(taken_out)
        traffic.fill(site.queue, (faults * _BATCHES_PER_FAULT + 2) * BATCH_SIZE, twins=twins)
        self._filled = site.store.query("SELECT max(number) FROM public.witnessed")[0]["max"]
        self.traffic = traffic.Traffic(
            site.queue, work.table, seed, batch_size=BATCH_SIZE, restoring=work == Work.RESTORE
        )
        self._held = sorted(site.queue.ids("archive"))[::8] if work == Work.SIFTED_CLEANUP else []
        site.ask("hold_only", ids=self._held)
        self.authority = self._authority()
        site.ask("pace", batch_size=BATCH_SIZE)
        if work.begins_with_a_purge:
            self.run = self.start("purge", queue=traffic.QUEUE, skip_export=work == Work.BARE_PURGE)
        else:
            self.run = self.start("clean", table=work.table)
        if work == Work.RESTORE:
            self.let_runs_end()
            self.director.allow(0)
            site.ask("pace", batch_size=BATCH_SIZE)
            self.run = self.start("restore", run=self.run)

    def __enter__(self):
        self.traffic.start()
        return self

    def __exit__(self, *_):
        self.traffic.stop()

    def start(self, action, **arguments):
        self.runs.append(self.site.ask(action, **arguments))
        return self.runs[-1]

    def strike(self, fault, step):
        if step in OF_THE_END:
            self.site.ask("pace", batch_size=LARGEST_BATCH_SIZE)
        else:
            faults = self._writes_at_faults.count(self.director.writes)
            # One fault can cost several workers, and a restored backup brings back the deaths that it knew.
            stuck = max(faults, self.state()["deaths"]) >= _MOST_FAULTS_WITHOUT_PROGRESS
            self.advance(max(self.random.randrange(2), stuck))
        caught = self.catch(step)
        self._writes_at_faults.append(self.director.writes)
        for _ in range(self.random.randrange(3)):
            self.traffic.meddle()
        fault(self, caught)
        caught.release()

    def catch(self, step):
        if step == Step.COMMITTING:
            gate = CommitGate(self.site.store)
            self.director.allow()
            gate.wait_for_a_commit()
            self.director.allow(0)
            return Caught(step, self.director.writer, gate.open)
        if step == Step.SETTLING:
            # There is nothing to settle until a worker has died with an intent open.
            first = self.catch(self.random.choice([Step.INTENT_JOURNALLED, Step.WRITTEN]))
            trap = self.director.set_trap(step)
            send(signal.SIGKILL, first.worker)
            self.set_lease(0)
        else:
            trap = self.director.set_trap(step)
        self.wait(lambda: trap.worker or self._must_be_unfinished(), f"a worker to reach the step '{step}'")
        return Caught(step, trap.worker, trap.released.set)

    def advance(self, writes=1):
        """Wait until so many more batches are written, or there is nothing left to do."""
        target = self.director.writes + writes
        self.director.allow(writes)
        self.wait(lambda: self.director.writes >= target or self._has_ended(self.run), "the run to go on")

    def wait(self, condition, what):
        def reached():
            self.site.restart_ended_machines()
            return condition()

        return wait_for(reached, f"{what} ({self.work}, run {self.run})", _PATIENCE_SECONDS)

    def state(self, run=None):
        return self.site.console.query("SELECT * FROM runs_run WHERE id = %s", run or self.run)[0]

    def set_lease(self, seconds):
        """As a clock that is ahead or behind would. No promise may depend on the lease."""
        self.site.console.query(
            "UPDATE runs_run SET lease_until = now() + %s WHERE id = %s AND lease <> ''",
            timedelta(seconds=seconds),
            self.run,
        )

    def evidence(self):
        self.let_runs_end()
        self.traffic.stop()
        self.site.ask("clear_up", strays_too=True)
        return evidence.gather(self.site, self.runs, filled=self._filled, lost_spans=self.lost_spans)

    def check(self):
        """Then restore whatever was exported, and check again."""
        found = self._judged()
        if self.work.exports:
            for run in found.runs:
                if run["deleted"] or run["skips"].get("in_doubt"):
                    self.start("restore", run=run["id"])
            found = self._judged()
        return found

    def _judged(self):
        found = self.evidence()
        if problems := checker.problems(found, self.authority):
            kept = self.site.folder / "evidence.json"
            kept.write_text(json.dumps(vars(found), default=str))
            raise AssertionError(f"{problems}\nThe evidence is in {kept}")
        return found

    def let_runs_end(self):
        self.site.ask("pace", batch_size=LARGEST_BATCH_SIZE)
        self.director.allow()
        self.wait(lambda: all(map(self._has_ended, self.runs)), "the runs to end")

    def _has_ended(self, run):
        state = self.state(run)
        assert state["state"] != "failed", (state["cause"], state["cause_detail"])
        return state["finished_at"] and not state["needs_wrapping_up"]

    def _must_be_unfinished(self):
        assert not self._has_ended(self.run), "the run ended before it reached the step"

    def _authority(self):
        table = evidence.TABLES[self.work.table]
        age = evidence.AGES[table]
        cutoff = datetime.now(UTC).replace(tzinfo=None) - timedelta(days=traffic.KEEP_DAYS)

        def expired(row):
            is_held = row["Type"] == traffic.HELD_TYPE or row["Id"] in self._held
            return row["Queue"] == traffic.QUEUE and not is_held and row[age] < cutoff

        rows = evidence.read_table(self.site.store, table)
        due = {key: row for key, row in rows.items() if expired(row)}

        def approved(row):
            return due.get(row["Id"]) == row

        covers = approved if self.work.begins_with_a_purge else expired
        needs_copies = self.work.exports or self.work == Work.RESTORE
        return checker.Authority(table, covers, list(due.values()), needs_copies)
