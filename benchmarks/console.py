"""The whole product, served from its own processes and driven through its API."""

import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.databases import ask, database_copy, until
from benchmarks.releases import Release, installed
from benchmarks.rivals import BATCH_SIZE
from benchmarks.stores import Store
from tests.support.installation import Api, Installation, answers, descendants, wait_for

_UNDER_WAY = ("queued", "running", "waiting")
_RECOUNT = """
from retention.dashboard.gathering import gather
from retention.dashboard.models import TableFigure
from retention.store.tables import Table

for _try in range({tries}):
    gather(Table({table!r}))
    figure = TableFigure.objects.get(table={table!r})
    assert not figure.problem, figure.problem
    print(figure.seconds)
"""


class Frozen(NamedTuple):
    """A purge that waits for its approval."""

    request: int
    digest: str
    seconds: float  # from the API call until it could be approved


@dataclass(frozen=True)
class Outcome:
    run: int
    deleted: int
    restored: int
    cutoff: datetime
    seconds: float  # from queueing the run to its end
    seconds_from_call: float  # from the API call that queued it
    slowdown: float  # the last tenth of the batches against the first
    peak_bytes: int  # of the worker's largest process
    freezing_seconds: float


class Console:
    def __init__(self, installation: Installation, store: Store, database: str, release: Release) -> None:
        self.installation, self._store, self.database = installation, store, database
        self._server = installation.serve()
        self.operator = Api(installation.url, release.tokens["operator"])
        self._approver = Api(installation.url, release.tokens["approver"])
        wait_for(lambda: answers(f"{installation.url}/readyz"), "the worker")

    def let_it_count(self) -> None:
        """A console that has just started counts its tables for the overview. One in service is idle."""
        counted = "SELECT count(*) = 3 FROM dashboard_tablefigure WHERE gathered_at IS NOT NULL"
        until(self.database, "the overview's figures", counted, seconds=600)

    def let_it_index(self, rows: int) -> None:
        """Likewise for the causes in the DLQ, in a release that has them."""
        if ask(self.database, "SELECT to_regclass('causes_index') IS NOT NULL"):
            indexed = "SELECT row_count = %s AND overview_revision = revision FROM causes_index"
            until(self.database, "the index of causes", indexed, rows, seconds=1800)

    def recount(self, tries: int = 1) -> float:
        """The least seconds of the overview's count. After a change, it spares a trial the worker's own."""
        script = _RECOUNT.format(table=self._store.kind, tries=tries)
        printed = self.installation.manage("shell", "--no-imports", "-c", script).stdout
        return min(map(float, printed.splitlines()[-tries:]))

    def line_up(self) -> None:
        """Before a trial, so that it inherits neither unwritten pages nor a peak of memory."""
        self._store.checkpoint()
        ask(self.database, "CHECKPOINT")
        self.forget_peaks()

    def default_policy(self) -> int:
        hours = (datetime.now(UTC) - self._store.cutoff) // timedelta(hours=1)
        return self.policy(keep=f"{hours}h")

    def policy(self, **terms: Any) -> int:
        """For the table that is filled."""
        made = self.operator.post("policies/", {"table": self._store.kind, "reason": "Benchmark", **terms})
        if self._store.kind == "archive":
            return made["id"]
        self._approver.post(f"requests/{made['id']}/approve/", {"digest": made["digest"]})
        return ask(self.database, "SELECT max(id) FROM policies_policy")

    def clean(self, policy: int) -> Outcome:
        called = datetime.now(UTC)
        return self._outcome(self.operator.post(f"policies/{policy}/run/")["id"], called)

    def freeze(self, *, export: bool = True, queue: str | None = None) -> Frozen:
        """Asks for a purge of the older half."""
        queues = {"queues": [queue]} if queue else {"all_queues": True}
        chosen = {**queues, "before": self._store.cutoff.isoformat()}
        body, called = {"filter": chosen, "reason": "Benchmark", "skip_export": not export}, datetime.now(UTC)
        request = self.operator.post("purges/", body)["id"]
        row = "FROM approvals_request WHERE id = %s"
        until(self.database, "the rows to be frozen", f"SELECT state <> 'preparing' {row}", request)
        if (found := self.operator.get(f"requests/{request}/"))["state"] != "pending":
            raise SystemExit(f"The purge cannot be approved: {found}")
        submitted = ask(self.database, f"SELECT submitted_at {row}", request)
        return Frozen(request, found["digest"], (submitted - called).total_seconds())

    def purge(self, frozen: Frozen) -> Outcome:
        called = datetime.now(UTC)
        run = self._approver.post(f"requests/{frozen.request}/approve/", {"digest": frozen.digest})["run"]
        return self._outcome(run, called, frozen.seconds)

    def restore(self, run: int) -> Outcome:
        called = datetime.now(UTC)
        return self._outcome(
            self.operator.post(f"runs/{run}/restore/", {"reason": "Benchmark"})["id"], called
        )

    def succeeded(self, route: str, api: Api) -> dict[str, Any]:
        """A run or a search, once it has ended."""
        while (found := api.get(route))["state"] in _UNDER_WAY:
            time.sleep(1)
        if found["state"] != "succeeded":
            raise SystemExit(f"{route} did not succeed: {found}")
        return found

    def peak_bytes(self) -> int:
        return max(peak_bytes_of(process.pid) for process in descendants(self._server))

    def forget_peaks(self) -> None:
        for process in descendants(self._server):
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")

    def _outcome(self, run_id: int, called: datetime, freezing_seconds: float = 0) -> Outcome:
        has_ended = "SELECT state <> ALL(%s) FROM runs_run WHERE id = %s"
        until(self.database, "the run", has_ended, list(_UNDER_WAY), run_id)
        run = self.succeeded(f"runs/{run_id}/", self.operator)
        queued, finished = (datetime.fromisoformat(run[name]) for name in ("created_at", "finished_at"))
        return Outcome(
            run=run_id,
            deleted=run["deleted"],
            restored=run["restored"],
            cutoff=datetime.fromisoformat(run["cutoff"]) if run["kind"] == "cleanup" else self._store.cutoff,
            seconds=(finished - queued).total_seconds(),
            seconds_from_call=(finished - called).total_seconds(),
            slowdown=self._slowdown(run_id),
            peak_bytes=self.peak_bytes(),
            freezing_seconds=freezing_seconds,
        )

    def _slowdown(self, run_id: int) -> float:
        opened = "SELECT array_agg(opened_at ORDER BY id) FROM runs_batch WHERE run_id = %s"
        starts = ask(self.database, opened, run_id) or ()
        if not (cycles := [(later - earlier).total_seconds() for earlier, later in pairwise(starts)]):
            return 1
        tenth = max(1, len(cycles) // 10)
        return statistics.median(cycles[-tenth:]) / statistics.median(cycles[:tenth])


@contextmanager
def console_on(store: Store, release: Release | None = None, **variables: str) -> Iterator[Console]:
    with ExitStack() as stack:
        release = release or stack.enter_context(installed())
        database = stack.enter_context(database_copy(release.database))
        installation = release.installation(
            stack.enter_context(tempfile.TemporaryDirectory()),
            RETENTION_DATABASE_URL=database,
            RETENTION_BATCH_SIZE=str(BATCH_SIZE),
            **store.place.variables,
            **variables,
        )
        shutil.copytree(release.data, installation.data)
        console = Console(stack.enter_context(installation), store, database, release)
        console.let_it_count()
        yield console


def peak_bytes_of(pid: int) -> int:
    """The kernel's high-water mark, which no sampling can miss."""
    found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0
