"""`make benchmark-causes`: indexing a large DLQ, searching it, and the page of its causes."""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Any

import psycopg
from playwright.sync_api import sync_playwright

from benchmarks import neighbours, report
from benchmarks.console import Console, console_on
from benchmarks.databases import ask
from benchmarks.rivals import plain_read
from benchmarks.stores import Store, sample
from tests.support.browser import find_chromium, new_page, settle, sign_in

PARTS = ("speed", "pages", "neighbours")
_ROW = ("Id", "FailedAtUtc", "Queue", "Type", "FailureReason")
_COLUMNS = {
    "Indexing": (*_ROW, "ErrorDetails"),
    "Search": (*_ROW, "Payload", "Tags", "ErrorDetails", "CreatedBy"),
}
_LEAST_SPEED, _MOST_MEMORY, _MOST_PAGE_GROWTH = 0.334, 1.2, 2
_TEXT = "Ann.Smith@example.org"
_PAGE, _FILTERED, _API = "The DLQ page, until it shows a cause", "The same for one queue", "GET dlq/causes/"
_LOADS = 3
_CLEANUP = "beside a cleanup"
_UNTIL_SHOWN = """(text) => new Promise((done, fail) => {
    setTimeout(() => fail(new Error(`The causes do not include ${text}.`)), 60000);
    const isShown = () => document.getElementById("causes")?.textContent.includes(text);
    const look = () => (isShown() ? done(performance.now()) : setTimeout(look, 5));
    look();
})"""
_IS_INDEXED = "SELECT row_count = %s AND overview_revision = revision FROM causes_index"
_WHY_NOT = """
    SELECT problem FROM causes_index WHERE problem <> ''
    UNION ALL SELECT 'its chore failed' FROM worker_choreturn WHERE failing AND name LIKE '%index_causes'
"""
_FORGET = """
    WITH gone AS (
        DELETE FROM causes_block WHERE place >= (SELECT floor(count(*) * %s) FROM causes_block)
        RETURNING row_count
    )
    UPDATE causes_index
    SET row_count = row_count - (SELECT sum(row_count) FROM gone), revision = revision + 1, basis = %s
"""

Figures = dict[str, list[float]]


class Trials:
    """One console on one store. Only the cleanup changes the store, so it comes last."""

    def __init__(self, console: Console, store: Store) -> None:
        self.console, self.store = console, store
        self.figures: Figures = defaultdict(list)
        console.installation.add_user("reader", "payload_reader")
        self.reader = console.installation.api("reader")
        self._until(_IS_INDEXED, store.rows)

    def time_reads(self) -> None:
        for name, work in (("Indexing", self._index_all), ("Search", self._search_all)):
            self.figures[f"{name}, plain"].append(self.store.rows / plain_read(self.store, _COLUMNS[name]))
            self.console.forget_peaks()
            self.figures[name].append(self.store.rows / work())
            self.figures[f"{name}, memory"].append(self.console.peak_bytes() / 1e6)

    def time_pages(self, repeats: int) -> None:
        api = self.console.operator
        largest = api.get("dlq/causes/")["results"][0]
        queue = api.get(f"dlq/?causes={largest['id']}")["results"][0]["queue"]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=find_chromium())
            page = new_page(browser, self.console.installation.url)
            sign_in(page, "operator")

            def load(path: str) -> float:
                page.goto(path, wait_until="commit")
                shown = page.evaluate(_UNTIL_SHOWN, largest["exception"].rpartition(".")[2])
                page.wait_for_load_state()
                settle(page)
                return shown

            for _repeat in range(repeats):
                self.figures[_PAGE].append(statistics.median(load("/dlq/") for _load in range(_LOADS)))
                self.figures[_FILTERED].append(load(f"/dlq/?queues={queue}"))
                calls = (_seconds(lambda: api.get("dlq/causes/")) for _call in range(_LOADS))
                self.figures[_API].append(1000 * statistics.median(calls))

    def time_neighbours(self, repeats: int) -> neighbours.P99s:
        """Each turn has a part of the table, which takes about as long as the others'."""
        p99s, store, console = neighbours.no_figures(), self.store, self.console
        console.operator.call("PATCH", "pacing/", {"duty_cycle": 0.5})  # the default
        quarter = ask(store.url, _time_of_row(store.rows // 4))
        for _repeat in range(repeats):
            self._forget_index(keep=0.6)
            with neighbours.beside(store, p99s, "beside indexing"):
                self._until(_IS_INDEXED, store.rows)
            with neighbours.beside(store, p99s, "beside a search"):
                self._search({"all_queues": True, "before": f"{quarter.isoformat()}Z"})
        # The index would follow the cleanup, and make it look worse than it is.
        ask(console.database, "UPDATE causes_index SET compare_at = now() + interval '1 hour'")
        route = f"runs/{console.operator.post(f'policies/{console.default_policy()}/run/')['id']}/"

        def until_deleted(rows: float) -> None:
            while (run := console.operator.get(route))["deleted"] < rows:
                if run["state"] not in ("queued", "running", "waiting"):
                    raise SystemExit(f"The cleanup ended early: {run}")
                time.sleep(0.5)

        until_deleted(1)
        for repeat in range(repeats):
            with neighbours.beside(store, p99s, _CLEANUP):
                until_deleted(store.rows * min(0.1, 0.4 / repeats) * (repeat + 1))
        return p99s

    def _index_all(self) -> float:
        self._forget_index(keep=0)
        return _seconds(lambda: self._until(_IS_INDEXED, self.store.rows))

    def _forget_index(self, keep: float) -> None:
        """Returns when the worker's next turn has begun."""
        database = self.console.database
        # A turn's first write raises the revision. With no basis, that write comes before any read.
        basis = ask(database, "SELECT basis FROM causes_index") if keep else ""
        revision = ask(database, f"{_FORGET} RETURNING revision", keep, basis)
        self._until("SELECT revision > %s FROM causes_index", revision)

    def _search_all(self) -> float:
        search = self._search(None)
        if search["rows_read"] != self.store.rows:
            raise SystemExit(f"The search did not read every row: {search}")
        began, ended = (datetime.fromisoformat(search[name]) for name in ("created_at", "finished_at"))
        return (ended - began).total_seconds()

    def _search(self, chosen: dict[str, Any] | None) -> dict[str, Any]:
        search = self.reader.post("searches/", {"table": "dlq", "text": _TEXT, "filter": chosen})
        return self.console.succeeded(f"searches/{search['id']}/", self.reader)

    def _until(self, sql: str, *values: Any) -> None:
        with psycopg.connect(self.console.database, autocommit=True) as connection:
            while connection.execute(sql.encode(), values).fetchone() != (True,):
                if stopped := connection.execute(_WHY_NOT).fetchone():
                    raise SystemExit(f"The indexing has stopped: {stopped[0]}")
                time.sleep(0.05)


def _time_of_row(number: int) -> str:
    return f'SELECT "FailedAtUtc" FROM chokaq."JobsDLQ" ORDER BY 1 OFFSET {number:d} LIMIT 1'


def _seconds(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def measure(rows: int, parts: list[str], repeats: int) -> tuple[Figures, neighbours.P99s]:
    with sample("dlq", rows, traces=True) as store, console_on(store, RETENTION_DUTY_CYCLE="1") as console:
        trials = Trials(console, store)
        for _repeat in range(repeats if "speed" in parts else 0):
            trials.time_reads()
        if "pages" in parts:
            trials.time_pages(repeats)
        return trials.figures, trials.time_neighbours(repeats) if "neighbours" in parts else {}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.causes", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows in the large DLQ")
    parser.add_argument("--small", type=int, help="rows in the small one; by default a tenth as many")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    small_rows = options.small or options.rows // 10
    compared = [part for part in options.only if part != "neighbours"]
    small = measure(small_rows, compared, options.repeats)[0] if compared else {}
    large, p99s = measure(options.rows, options.only, options.repeats)

    met, against_small = [], f"against {small_rows:,} rows"
    for name in _COLUMNS if "speed" in options.only else ():
        plain, memory = large[f"{name}, plain"], f"{name}, memory"
        report.heading(f"{name}: {options.rows:,} rows")
        report.figure("plain read of the same columns", plain, "rows/s")
        report.figure("ours", large[name], "rows/s")
        met.append(report.ratio("ours against the plain read", large[name], plain, at_least=_LEAST_SPEED))
        report.figure("peak memory", large[memory], "MB")
        met.append(report.ratio(against_small, large[memory], small[memory], at_most=_MOST_MEMORY))
    for name in (_PAGE, _FILTERED, _API) if "pages" in options.only else ():
        report.heading(name)
        report.figure(f"at {options.rows:,} rows", large[name], "ms")
        most = _MOST_PAGE_GROWTH if name == _PAGE else None
        met.append(report.ratio(against_small, large[name], small[name], at_most=most))
    met.append(neighbours.compare(p99s, ["beside indexing", "beside a search"], _CLEANUP))
    sys.exit(0 if all(met) else "\nA target was missed.")


main()
