"""The whole product, served from its own processes and driven through its API."""

import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks.rivals import BATCH_SIZE
from benchmarks.stores import Store, ask
from tests.support.installation import Api, Installation, answers, descendants, wait_for
from tests.support.postgres import scratch_database


@dataclass(frozen=True)
class Outcome:
    deleted: int
    cutoff: datetime
    seconds: float  # from queueing the run to its end
    slowdown: float  # the last tenth of the batches against the first
    peak_bytes: int  # of the worker's largest process
    preparing_seconds: float = 0


class Console:
    def __init__(self, installation: Installation, store: Store, database: str) -> None:
        self.installation, self._store, self.database = installation, store, database
        installation.manage("migrate")
        for name in ("operator", "approver"):
            installation.add_user(name, name)
        self._server = installation.serve()
        self.operator, self._approver = installation.api("operator"), installation.api("approver")
        wait_for(lambda: answers(f"{installation.url}/readyz"), "the worker")

    def let_it_count(self) -> None:
        """A console that has just started counts its tables for the overview. One in service is idle."""
        counted = "SELECT count(*) = 3 FROM dashboard_tablefigure WHERE gathered_at IS NOT NULL"
        wait_for(lambda: ask(self.database, counted), "the overview's figures", 600)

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
        run = self._ended(self.operator.post(f"policies/{policy}/run/")["id"])
        return self._outcome(run, datetime.fromisoformat(run["cutoff"]))

    def purge(self, *, export: bool) -> Outcome:
        chosen = {"all_queues": True, "before": self._store.cutoff.isoformat()}
        began = time.monotonic()
        asked = self.operator.post(
            "purges/", {"filter": chosen, "reason": "Benchmark", "skip_export": not export}
        )
        route = f"requests/{asked['id']}/"
        digest = _await(self.operator, route, "preparing")["digest"]
        preparing = time.monotonic() - began
        run = self._ended(self._approver.post(f"{route}approve/", {"digest": digest})["run"])
        return self._outcome(run, self._store.cutoff, preparing)

    def succeeded(self, route: str, api: Api) -> dict[str, Any]:
        """A run or a search, once it has ended."""
        found = _await(api, route, "queued", "running", "waiting")
        if found["state"] != "succeeded":
            raise SystemExit(f"{route} did not succeed: {found}")
        return found

    def peak_bytes(self) -> int:
        return max(peak_bytes_of(process.pid) for process in descendants(self._server))

    def forget_peaks(self) -> None:
        for process in descendants(self._server):
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")

    def _ended(self, run_id: int) -> dict[str, Any]:
        return self.succeeded(f"runs/{run_id}/", self.operator)

    def _outcome(self, run: dict[str, Any], cutoff: datetime, preparing: float = 0) -> Outcome:
        took = datetime.fromisoformat(run["finished_at"]) - datetime.fromisoformat(run["created_at"])
        starts = ask(self.database, "SELECT array_agg(opened_at ORDER BY id) FROM runs_batch")
        cycles = [(later - earlier).total_seconds() for earlier, later in pairwise(starts)]
        tenth = max(1, len(cycles) // 10)
        slowdown = statistics.median(cycles[-tenth:]) / statistics.median(cycles[:tenth])
        return Outcome(run["deleted"], cutoff, took.total_seconds(), slowdown, self.peak_bytes(), preparing)


@contextmanager
def console_on(store: Store, **variables: str) -> Iterator[Console]:
    with (
        scratch_database() as database,
        tempfile.TemporaryDirectory() as folder,
        Installation(
            folder,
            RETENTION_STORE_URL=store.url,
            RETENTION_DATABASE_URL=database,
            RETENTION_BATCH_SIZE=str(BATCH_SIZE),
            **variables,
        ) as installation,
    ):
        console = Console(installation, store, database)
        console.let_it_count()
        yield console


def _await(api: Api, route: str, *passing_states: str) -> dict[str, Any]:
    while (found := api.get(route))["state"] in passing_states:
        time.sleep(1)
    return found


def peak_bytes_of(pid: int) -> int:
    """The kernel's high-water mark, which no sampling can miss."""
    found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0
