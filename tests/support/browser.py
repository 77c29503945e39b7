"""Driving Chromium, and the checks that every page must pass."""

import os
import re
import shutil
from importlib.resources import files
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from tests.support.installation import PASSWORD

DESKTOP = {"width": 1360, "height": 900}
PHONE = {"width": 375, "height": 740}

_AXE = files("axe_playwright_python") / "axe.min.js"
_RUN_AXE = """async () => {
    const rules = {"target-size": {enabled: true}};  // new in WCAG 2.2, and off by default
    // A finding has its rule's impact, so these rules could find nothing that counts below.
    for (const {id, impact} of axe._audit.rules)
        if (impact === "minor" || impact === "moderate") rules[id] = {enabled: false};
    const options = {rules, resultTypes: ["violations"], preload: false, selectors: false};
    const {violations} = await axe.run(document, options);
    return violations
        .filter(({impact}) => impact === "serious" || impact === "critical")
        .flatMap(({id, nodes}) =>
            nodes.slice(0, 3).map((node) => `axe ${id}: ${node.html} ${node.failureSummary}`));
}"""
_REPORT_VIOLATIONS = """document.addEventListener("securitypolicyviolation", (event) =>
    console.error(`CSP violation: ${event.violatedDirective} ${event.blockedURI}`))"""
_SETTLED = """() => document.fonts.status === "loaded"
    && !document.querySelector(".htmx-request:not([data-polls]), [hx-trigger][aria-busy]")
    && [...document.querySelectorAll("canvas[data-chart]")]
        .every((canvas) => window.Chart?.getChart(canvas))"""
_OVERFLOW = "() => document.documentElement.scrollWidth - document.documentElement.clientWidth"

_problems = WeakKeyDictionary()
_pictures = count(1)


def find_chromium():
    """The shell is the same engine without the browser's own windows, which are slow to open."""
    programs = ("chromium-headless-shell", "chromium", "chromium-browser")
    return next(filter(None, map(shutil.which, programs)), None)


def new_page(browser, base_url, *, phone=False, dark=False, **options):
    """A page in a browser profile of its own. `options` go to Playwright's `new_context`."""
    defaults = {
        "viewport": PHONE if phone else DESKTOP,
        "color_scheme": "dark" if dark else "light",
        "locale": "en-GB",
        "timezone_id": "UTC",
        "reduced_motion": "reduce",
    }
    context = browser.new_context(base_url=base_url, **{**defaults, **options})
    context.add_init_script(_REPORT_VIOLATIONS)
    page = context.new_page()
    problems = _problems[page] = []

    def note_console(message):
        # Chromium logs every 4xx page as an error. A refused form is fine; a missing file is caught below.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            problems.append(f"console: {message.text}")

    def note_request(request):
        address = urlsplit(request.url)
        if address.scheme not in ("data", "blob") and address.netloc != urlsplit(base_url).netloc:
            problems.append(f"outside request: {request.url}")

    def note_response(response):
        is_file = response.request.resource_type not in ("document", "xhr", "fetch")
        if response.status == 500 or (is_file and response.status >= 400):
            problems.append(f"status {response.status}: {response.url}")

    page.on("console", note_console)
    page.on("pageerror", lambda error: problems.append(f"script error: {error}"))
    page.on("request", note_request)
    page.on("response", note_response)
    return page


def sign_in(page, name, password=PASSWORD):
    """Through the real form."""
    page.context.clear_cookies(name="sessionid")
    page.goto("/requests/")
    page.locator("input[name=login]").fill(name)
    page.locator("input[name=password]").fill(password)
    page.locator("input[name=password]").press("Enter")
    page.locator(".account-button").wait_for()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def see(page, text):
    page.get_by_text(text).first.wait_for()


def settle(page):
    """Until fonts, deferred regions and charts are in."""
    page.wait_for_load_state()
    for _ in range(300):  # `wait_for_function` needs eval, which the product's policy forbids
        if page.evaluate(_SETTLED):
            return
        page.wait_for_timeout(50)
    raise AssertionError(f"{page.url} is still loading a region or a chart: {_problems[page]}")


def check_page(page):
    """Fails on a serious axe-core finding or sideways scrolling now, and on any console error,
    CSP violation, missing file or outside request since the last check."""
    settle(page)
    if folder := os.environ.get("RETENTION_TEST_SCREENSHOTS"):
        name = re.sub(r"\W+", "-", urlsplit(page.url).path).rstrip("-")
        screenshot(page, Path(folder) / f"{next(_pictures):03}{name}-{page.viewport_size['width']}.png")
    if not page.evaluate("() => 'axe' in window"):
        page.evaluate(_AXE.read_text(encoding="utf-8"))
    found = page.evaluate(_RUN_AXE)
    if overflow := page.evaluate(_OVERFLOW):
        found.append(f"overflow: the page is {overflow}px wider than the window")
    found += _problems[page]
    _problems[page].clear()
    assert not found, f"{page.url}\n" + "\n".join(found)


def screenshot(page, path):
    """The whole page, in a window made tall enough that the fixed menu runs its full height."""
    settle(page)
    size = page.viewport_size
    page.set_viewport_size(
        {**size, "height": max(size["height"], page.evaluate("document.body.scrollHeight"))}
    )
    page.screenshot(path=path)
    page.set_viewport_size(size)
