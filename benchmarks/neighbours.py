"""What the queue feels while a table is cleaned: the p99 of finishing a job, and of a dashboard query."""

import statistics
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from threading import Event

from benchmarks import report
from benchmarks.bench import Bench, Size
from benchmarks.console import console_on
from benchmarks.dialects import Execute
from benchmarks.rivals import plain_loop
from benchmarks.stores import NEWCOMER, Store, copy_of, stamp
from benchmarks.trials import ready_to_run

Act = Callable[[], object]
P99s = dict[str, dict[str, list[float]]]  # by neighbour, and then by what went on beside it
_IDLE_SECONDS = 10
_MOST_SLOWDOWN = 1.5
_IDLE, _PLAIN = "idle", "beside the plain loop"
_OURS = {"archive": "beside a cleanup", "dlq": "beside a purge with export"}


def _finishing_a_job(store: Store, execute: Execute) -> Act:
    """A worker files a job and counts it. The counter's row is the one that a delete locks too."""
    shape, moment = store.shape, store.dialect.moment
    values = {"Id": "?", "CreatedAtUtc": moment, shape.age.strip('"'): moment}
    values |= {"Queue": "'mail'", "Type": f"'{NEWCOMER}'", "Payload": "'{}'", "AttemptCount": "1"}
    if store.kind == "dlq":
        values |= {"FailureReason": "0", "ErrorDetails": "'System.TimeoutException: No answer.'"}
    statement = store.dialect.insert_counted(shape, values)

    def act() -> None:
        now = stamp(datetime.now(UTC))
        execute(statement, str(uuid.uuid4()), now, now)

    return act


def _drawing_a_dashboard(store: Store, execute: Execute) -> Act:
    shape = store.shape
    newest = (
        f'SELECT "Id", "Queue", "Type" FROM {shape.table} ORDER BY {shape.age} DESC'
        " OFFSET 0 ROWS FETCH NEXT 100 ROWS ONLY"
    )
    return lambda: (execute(f"SELECT * FROM {shape.counters}"), execute(newest))


# Each neighbour, and how often a second it acts.
_NEIGHBOURS = {"Finishing a job": (_finishing_a_job, 100), "A dashboard query": (_drawing_a_dashboard, 50)}


def measure(bench: Bench, kind: str) -> bool:
    original, p99s = bench.store(kind, Size.HALF), no_figures()
    for _repeat in range(bench.repeats):
        with copy_of(original) as store:
            with beside(store, p99s, _PLAIN):
                deleted, _seconds = plain_loop(store)
            store.check_deleted(deleted, store.cutoff)
        with copy_of(original) as store, console_on(store, bench.release()) as console:
            run = ready_to_run(console, store, export=True)
            console.line_up()
            with beside(store, p99s, _IDLE):
                time.sleep(_IDLE_SECONDS)
            with beside(store, p99s, _OURS[kind]):
                outcome = run()
            store.check_deleted(outcome.deleted, outcome.cutoff)
    return compare(p99s, [_OURS[kind]], _IDLE, at_most=_MOST_SLOWDOWN)


def no_figures() -> P99s:
    return {name: defaultdict(list) for name in _NEIGHBOURS}


def compare(p99s: P99s, ours: Sequence[str], rival: str, at_most: float = 1) -> bool:
    met = []
    for name, figures in p99s.items():
        report.heading(f"{name}: p99")
        for situation, values in figures.items():
            report.figure(situation, values, "ms", digits=1)
        for situation in ours:
            label = f"{situation} against {rival}".replace("beside ", "")
            met.append(report.ratio(label, figures[situation], figures[rival], at_most=at_most))
    return all(met)


@contextmanager
def beside(store: Store, p99s: P99s, situation: str) -> Iterator[None]:
    stop = Event()
    with ExitStack() as connections, ThreadPoolExecutor() as pool:
        acts = {
            name: (neighbour(store, connections.enter_context(store.connected())), per_second)
            for name, (neighbour, per_second) in _NEIGHBOURS.items()
        }
        timings = {name: pool.submit(_keep_doing, *how, stop) for name, how in acts.items()}
        try:
            yield
        finally:
            stop.set()
    for name, timing in timings.items():
        p99s[name][situation].append(1000 * statistics.quantiles(timing.result(), n=100)[-1])


def _keep_doing(act: Act, per_second: int, stop: Event) -> list[float]:
    """Timed from when each was due, so that a stall also counts against those that queued behind it."""
    latencies: list[float] = []
    due = time.monotonic()
    # A quantile needs two, however short the trial.
    while not stop.wait(max(0, due - time.monotonic())) or len(latencies) < 2:
        act()
        latencies.append(max(0, time.monotonic() - due))
        due += 1 / per_second
    return latencies
