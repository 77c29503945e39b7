"""First paint in Chromium, on a large job store against one a tenth of its size."""

import statistics
import time
from collections import defaultdict
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks import report
from benchmarks.bench import Bench, Size
from benchmarks.console import console_on
from benchmarks.stores import Store
from tests.support.browser import find_chromium, new_page, settle, sign_in

_PAGES = {
    "archive": {"Overview": "/", "Policy preview": "/policies/new/?table=archive&keep=30d"},
    "dlq": {"DLQ browser": "/dlq/"},
}
_LOADS = 5
_MOST_GROWTH = 2
_FIRST_PAINT = """() => new Promise((done) => new PerformanceObserver((paints) => {
    for (const paint of paints.getEntriesByName("first-contentful-paint")) done(paint.startTime);
}).observe({type: "paint", buffered: true}))"""

Timings = dict[str, list[float]]


def measure(bench: Bench, kind: str) -> bool:
    large, small = bench.store(kind, Size.LARGE), bench.store(kind, Size.TENTH)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        small_paints, _small_loads = _time_pages(browser, small, bench)
        paints, loads = _time_pages(browser, large, bench)
    met = []
    for name in paints:
        report.heading(f"{name}: {large.rows:,} rows against {small.rows:,}")
        report.figure("first paint", paints[name], "ms")
        met.append(
            report.ratio("against the small store", paints[name], small_paints[name], at_most=_MOST_GROWTH)
        )
        report.figure("until the slow counts are in, or have given up", loads[name], "ms")
    return all(met)


def _time_pages(browser: Any, store: Store, bench: Bench) -> tuple[Timings, Timings]:
    paints: Timings = defaultdict(list)
    loads: Timings = defaultdict(list)
    with console_on(store, bench.release()) as console:
        if store.kind == "dlq":
            console.let_it_index(store.rows)
        page = new_page(browser, console.installation.url)
        sign_in(page, "operator")
        for _repeat in range(bench.repeats):
            for name, path in _PAGES[store.kind].items():
                painted, loaded = zip(*(_load(page, path) for _load_number in range(_LOADS)), strict=True)
                paints[name].append(statistics.median(painted))
                loads[name].append(statistics.median(loaded))
        page.context.close()
    return paints, loads


def _load(page: Any, path: str) -> tuple[float, float]:
    began = time.monotonic()
    if not page.goto(path).ok:
        raise SystemExit(f"{path} did not open.")
    painted = page.evaluate(_FIRST_PAINT)
    settle(page)
    return painted, 1000 * (time.monotonic() - began)
