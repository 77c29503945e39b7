"""One erasure from a fresh export, through its faults, to a check that imports nothing from the product."""

import json
import random
import uuid
from datetime import timedelta

from tests.faults import evidence, traffic
from tests.faults.site import BATCH_SIZE
from tests.faults.trial import Trial

# The file that it strikes, and one more if its worker wakes after another has done that one.
_FILES_PER_FAULT = 2


class ErasureTrial(Trial):
    """Each of the export's files has one row of the person's. A file that is done counts as a batch."""

    def __init__(self, site, *, faults, taken_out=()):
        self.site, self.work, self.random = site, "erasure", random.Random(0)
        self.director, self.runs, self._value = site.director, [], f"{uuid.uuid4().hex}@example.com"
        self.director.reset(taken_out)
        self._files = faults * _FILES_PER_FAULT
        self._fill()
        site.ask("pace", batch_size=BATCH_SIZE)
        self.run = self._purge = self.start("purge", queue=traffic.QUEUE)
        self.director.allow()
        self.wait(lambda: self._has_ended(self._purge), "the purge")
        self.director.allow(0)
        self._erasure = site.ask("erase", value=self._value)
        [run] = self.wait(
            lambda: site.console.query("SELECT id FROM runs_run WHERE erasure_id = %s", self._erasure),
            "the erasure's run",
        )
        self.run = run["id"]

    def _fill(self):
        queue, age, step = self.site.queue, timedelta(days=60), timedelta(seconds=1)
        traffic.empty(queue)
        queue.add("dlq", self._files * (BATCH_SIZE - 1), age=age, step=step, payload=f'"jo{self._value}"')
        self._others = evidence.read_table(self.site.store, "JobsDLQ")
        queue.add("dlq", self._files, age=age - 4.5 * step, step=step * (BATCH_SIZE - 1), payload=self._value)

    def strike(self, fault, step):
        caught = self.catch(step)
        assert self.rows_without_a_copy() == 0, step
        done = self.director.writes
        fault(self, caught)
        caught.release()
        self.wait(lambda: not self.site.store_proxy.links_of(caught.worker), "the worker to let go")
        self.advance(int(self.director.writes == done))
        assert self.rows_without_a_copy() == 0, step

    def files_that_count(self):
        found = self.site.console.query(
            "SELECT name FROM exports_exportfile WHERE name LIKE %s ORDER BY id", f"run-{self._purge}/%"
        )
        return [file["name"] for file in found]

    def rows_without_a_copy(self):
        """Of the others, in the files that the console would restore from."""
        stored = self.site.stored(f"run-{self._purge}")
        kept = {row["Id"]: row for row in self._rows_in(map(stored.get, self.files_that_count()))}
        return sum(kept.get(key) != row for key, row in self._others.items())

    def check(self, *, strays_may_stay=False):
        """A worker that wakes from a freeze and then dies leaves its own attempt to the chore for strays."""
        self.director.allow()
        ended = "SELECT state FROM erasures_erasure WHERE request_id = %s AND finished_at IS NOT NULL"
        [erasure] = self.wait(lambda: self.site.console.query(ended, self._erasure), "the erasure to end")
        assert erasure["state"] == "succeeded"
        if strays_may_stay:
            self._clear_strays()

        stored, counting = self.site.stored(f"run-{self._purge}"), self.files_that_count()
        assert {name for name in stored if not name.endswith(".json")} == set(counting)
        rows = self._rows_in(map(stored.get, counting))
        assert {row["Id"]: row for row in rows} == self._others and len(rows) == len(self._others)
        manifest, *records = (
            json.loads(stored[name])["document"] for name in sorted(stored.keys() - counting)
        )
        assert [f"run-{self._purge}/{file['name']}" for file in manifest["files"]] == counting
        assert sorted(record["new"]["sha256"] for record in records) == sorted(
            file["sha256"] for file in manifest["files"]
        )
        assert (
            sum(record["old"]["row_count"] - record["new"]["row_count"] for record in records) == self._files
        )

        assert self.site.ask("verify", run=self._purge) == []
        self.start("restore", run=self._purge)
        self.let_runs_end()
        assert evidence.read_table(self.site.store, "JobsDLQ") == self._others

    def _clear_strays(self):
        """Even before they go, none may have a row of the person's."""
        stored = self.site.stored(f"run-{self._purge}")
        rows = self._rows_in(content for name, content in stored.items() if not name.endswith(".json"))
        assert {row["Id"] for row in rows} == self._others.keys()
        self.site.ask("clear_up", strays_too=True)

    def _rows_in(self, contents):
        return [row for content in contents if content for row in evidence.rows_in(self.site, content)]
