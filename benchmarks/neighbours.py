"""What the queue feels while its archive is cleaned: the p99 of finishing a job, and of a dashboard query."""

import statistics
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any

import psycopg

from benchmarks import report
from benchmarks.console import console_on
from benchmarks.rivals import plain_loop, unbounded_delete
from benchmarks.stores import Store, copy_of

Connection = psycopg.Connection[Any]
P99s = dict[str, dict[str, list[float]]]  # by neighbour, and then by what went on beside it
_IDLE_SECONDS = 15
_PLAIN, _OURS = "beside the plain loop", "beside ours"


def _finish_a_job(connection: Connection) -> None:
    """A worker archives a job and counts it. The counter's row is the one that a delete locks too."""
    connection.execute(
        """
        WITH archived AS (
            INSERT INTO chokaq."JobsArchive"
                ("Id", "Queue", "Type", "Payload", "AttemptCount", "CreatedAtUtc", "FinishedAtUtc")
            VALUES (%s, 'mail', 'SendReceipt', '{}', 1, now() AT TIME ZONE 'UTC', now() AT TIME ZONE 'UTC')
        )
        UPDATE chokaq."StatsSummary" SET "SucceededTotal" = "SucceededTotal" + 1 WHERE "Queue" = 'mail'
        """,
        [str(uuid.uuid4())],
    )


def _draw_a_dashboard(connection: Connection) -> None:
    connection.execute('SELECT * FROM chokaq."StatsSummary"').fetchall()
    connection.execute(
        'SELECT "Id", "Queue", "Type" FROM chokaq."JobsArchive" ORDER BY "FinishedAtUtc" DESC LIMIT 100'
    ).fetchall()


# Each neighbour, and how often a second it acts.
_NEIGHBOURS = {"Finishing a job": (_finish_a_job, 100), "A dashboard query": (_draw_a_dashboard, 50)}


def measure(original: Store, repeats: int) -> bool:
    p99s = no_figures()
    for _repeat in range(repeats):
        with copy_of(original) as store:
            with beside(store, p99s, "idle"):
                time.sleep(_IDLE_SECONDS)
            with beside(store, p99s, "beside one unbounded delete"):
                unbounded_delete(store)
        with copy_of(original) as store, beside(store, p99s, _PLAIN):
            plain_loop(store)
        with copy_of(original) as store, console_on(store) as console:
            policy = console.default_policy()
            with beside(store, p99s, _OURS):
                console.clean(policy)
    return compare(p99s, [_OURS], _PLAIN)


def no_figures() -> P99s:
    return {name: defaultdict(list) for name in _NEIGHBOURS}


def compare(p99s: P99s, ours: Sequence[str], rival: str) -> bool:
    met = []
    for name, figures in p99s.items():
        report.heading(f"{name}: p99")
        for situation, values in figures.items():
            report.figure(situation, values, "ms", digits=1)
        for situation in ours:
            label = f"{situation} against {rival}".replace("beside ", "")
            met.append(report.ratio(label, figures[situation], figures[rival], at_most=1))
    return all(met)


@contextmanager
def beside(store: Store, p99s: P99s, situation: str) -> Iterator[None]:
    stop = Event()
    with ThreadPoolExecutor() as pool:
        timings = {name: pool.submit(_keep_doing, store, *how, stop) for name, how in _NEIGHBOURS.items()}
        try:
            yield
        finally:
            stop.set()
    for name, timing in timings.items():
        p99s[name][situation].append(1000 * statistics.quantiles(timing.result(), n=100)[-1])


def _keep_doing(store: Store, act: Callable[[Connection], None], per_second: int, stop: Event) -> list[float]:
    """Timed from when each was due, so that a stall also counts against those that queued behind it."""
    latencies = []
    with psycopg.connect(store.url, autocommit=True) as connection:
        due = time.monotonic()
        while not stop.wait(max(0, due - time.monotonic())):
            act(connection)
            latencies.append(time.monotonic() - due)
            due += 1 / per_second
    return latencies
