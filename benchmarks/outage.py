"""The health probe and an approval, with the job store hung and 30 people on the DLQ page, against idle."""

import argparse
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import count, islice
from typing import Any

import requests

from benchmarks import report
from benchmarks.stores import sample
from tests.support.installation import Api, Installation, answers, wait_for
from tests.support.outage import MuteRelay, Visitor, reading_the_dlq
from tests.support.postgres import scratch_database

_MOST_SLOWDOWN = 3
_READERS = 30
# Thirty tries then span the time limit of a page's longest read.
_BETWEEN_TRIES = 0.2

Timings = dict[str, list[float]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.outage", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tries", type=int, default=30, help="of each call, in each phase")
    parser.add_argument("--pause", type=float, default=1, help="seconds between a reader's requests")
    options = parser.parse_args()
    with (
        sample("dlq", 10_000) as store,
        closing(MuteRelay(store.url)) as relay,
        scratch_database() as database,
        tempfile.TemporaryDirectory() as folder,
        Installation(folder, RETENTION_STORE_URL=relay.url, RETENTION_DATABASE_URL=database) as console,
    ):
        console.manage("migrate")
        for name in ("operator", "approver", "viewer"):
            console.add_user(name, name)
        console.serve()
        met = _measure(console, relay, options.repeats, options.tries, options.pause)
    sys.exit(0 if met else "\nA target was missed.")


def _measure(console: Installation, relay: MuteRelay, repeats: int, tries: int, pause: float) -> bool:
    approvals = _approvals(console.api("operator"), console.api("approver"))
    viewer = Visitor(console.url, "viewer")
    idle, hung = [], []
    statuses: Counter[int] = Counter()
    for _repeat in range(repeats):
        wait_for(lambda: answers(f"{console.url}/readyz"), "the job store and the worker")
        idle.append(_time(console.url, islice(approvals, tries)))
        relay.mute = True
        with reading_the_dlq(viewer, readers=_READERS, pause=pause) as read:
            wait_for(lambda: any(answer.status_code == 503 for answer in read), "the outage to show")
            hung.append(_time(console.url, islice(approvals, tries)))
            statuses.update(answer.status_code for answer in list(read))
            relay.mute = False
    met = []
    for name in idle[0]:
        before, during = ([statistics.median(each[name]) for each in phase] for phase in (idle, hung))
        report.heading(name)
        report.figure("idle", before, "ms", 1)
        report.figure(f"the store hung, {_READERS} readers", during, "ms", 1)
        report.figure("the slowest of those", [max(each[name]) for each in hung], "ms", 1)
        met.append(report.ratio("against idle", during, before, at_most=_MOST_SLOWDOWN))
    report.heading(f"The readers' answers during the outages, by status: {dict(statuses)}")
    return all(met)


def _approvals(operator: Api, approver: Api) -> Iterator[Callable[[], object]]:
    """Each shortens one DLQ policy by a day. It is asked for only now, or the one before would outdate it."""

    def approval(asked: dict[str, Any]) -> Callable[[], object]:
        return partial(approver.post, f"requests/{asked['id']}/approve/", {"digest": asked["digest"]})

    approval(operator.post("policies/", {"table": "dlq", "keep": "30000d", "reason": "Benchmark"}))()
    route = f"policies/{operator.get('policies/')['results'][0]['id']}/"
    for days in count(29_999, -1):
        yield approval(operator.call("PATCH", route, {"keep": f"{days}d", "reason": "Benchmark"}))


def _time(url: str, approvals: Iterator[Callable[[], object]]) -> Timings:
    def probe() -> None:
        requests.get(f"{url}/healthz", timeout=60).raise_for_status()

    timings: Timings = defaultdict(list)
    for approve in approvals:
        for name, call in (("/healthz", probe), ("An approval", approve)):
            time.sleep(_BETWEEN_TRIES)
            began = time.perf_counter()
            call()
            timings[name].append(1000 * (time.perf_counter() - began))
    return timings


main()
