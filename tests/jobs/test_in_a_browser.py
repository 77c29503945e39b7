from datetime import timedelta

import pytest
from playwright.sync_api import expect

from retention.runs.models import Run
from tests.support.browser import check_page, press, see, settle
from tests.support.work import approved_purge, finish, one_slice

pytestmark = pytest.mark.journey

_END_SHOWS = """(name) => {
    const text = name.querySelector("bdi").getBoundingClientRect(), frame = name.getBoundingClientRect();
    return text.right <= frame.right + 1 && frame.width > 110;
}"""
_IS_UNCOVERED = """(button) => {
    button.closest("tr").scrollIntoView({block: "center", inline: "start"});
    const {right, top, height} = button.getBoundingClientRect();
    return button.contains(document.elementFromPoint(right - 3, top + height / 2));
}"""


def next_answer(page, url, meanwhile):
    """`meanwhile` happens while the request is on its way."""
    delayed = []

    def delay(route):
        meanwhile()
        delayed.append(route.request)
        route.continue_()

    with page.expect_event("requestfinished", lambda request: request in delayed):
        page.route(url, delay, times=1)
    page.wait_for_timeout(100)


@pytest.mark.usefixtures("small_batches")
def test_a_refresh_never_replaces_a_control_in_use(page_of, queue, operator, approver):
    queue.add("dlq", 60, step=timedelta(seconds=1))
    run = one_slice(approved_purge(operator, approver), seconds=0)
    page = page_of(operator)
    page.goto(run.get_absolute_url())

    page.get_by_text("Show as a table").click()
    fold = page.locator("#progress details").element_handle()
    one_slice(run, seconds=0)
    see(page, "20 of 60")
    assert fold.evaluate("(fold) => fold.isConnected && fold.open && fold.contains(document.activeElement)")
    expect(page.locator("#progress details tbody tr")).to_have_count(2)

    press(page, "Cancel the run")
    next_answer(page, "**/progress/", lambda: one_slice(run, seconds=0))
    press(page, "Go back")
    see(page, "30 of 60")

    page.get_by_role("button", name="Pause").hover()
    next_answer(page, "**/progress/", lambda: (one_slice(run, seconds=0), page.mouse.down()))
    page.mouse.up()
    see(page, "You paused the run")
    assert Run.objects.get().state == "paused"

    # The run's end reloads the whole page, so text anywhere on it counts.
    press(page, "Resume")
    see(page, "You resumed the run")
    page.evaluate("""() => document.querySelector("main").append(document.createElement("textarea"))""")
    page.locator("textarea").fill("Half a thought")
    page.locator("h1").click()
    finish(run)
    see(page, "This page has changed")
    assert page.locator("textarea").input_value() == "Half a thought"
    page.locator("textarea").fill("")
    page.locator("h1").click()
    see(page, "60 of 60")
    check_page(page)


def test_long_types_ticks_and_a_region_that_loads_once(page_of, queue, operator):
    ids = []
    for name in ("SendInvoiceJob", "SendReminderJob", "SendRefundJob"):
        kind = f"Acme.Commerce.Notifications.Jobs.{name}"
        ids += queue.add("dlq", 40, queue="customer-notifications", type=kind, step=timedelta(minutes=1))
    page = page_of(operator)
    page.goto("/dlq/?by=all")
    for width in (390, 800, 1024, 1360):
        page.set_viewport_size({"width": width, "height": 900})
        settle(page)
        assert page.locator("#groups .type .name").first.evaluate(_END_SHOWS), width
        assert page.locator("#groups .actions a").last.evaluate(_IS_UNCOVERED), width

    # An answer that comes only once waits for the press to end.
    page.locator("#groups h2").hover()
    page.mouse.down()
    with page.expect_event("requestfinished"):
        page.locator("#by-queue").dispatch_event("click")
    page.wait_for_timeout(200)
    expect(page.locator("#by-all")).to_have_attribute("aria-current", "true")
    page.mouse.up()
    expect(page.locator("#by-queue")).to_have_attribute("aria-current", "true")

    boxes, count = page.locator("tbody [name=ids]"), page.locator("[data-tick-count]")
    first = boxes.first.get_attribute("value")
    boxes.first.check()
    page.get_by_role("link", name="Next").click()
    expect(count).to_have_text("1")
    second = boxes.first.get_attribute("value")
    boxes.first.check()
    page.get_by_role("link", name="Previous").click()
    expect(page.get_by_label(f"Tick job {first}")).to_be_checked()
    expect(count).to_have_text("2")
    check_page(page)
    press(page, "Purge the ticked")
    assert set(page.get_by_label("Job ids").input_value().split()) == {first, second}

    # Used ticks are forgotten, and so are those of another filter.
    page.goto("/dlq/")
    expect(count).to_have_text("0")
    boxes.first.check()
    page.goto("/dlq/?queues=customer-notifications")
    expect(count).to_have_text("0")

    # More than an address can carry.
    for ticked in ("50", "100"):
        page.get_by_label("Tick this page").check()
        page.get_by_role("link", name="Next").click()
        page.wait_for_load_state()
        expect(count).to_have_text(ticked)
    page.get_by_label("Tick this page").check()
    press(page, "Hold the ticked")
    page.wait_for_url("**/holds/new/?table=dlq")
    assert set(page.get_by_label("Paste ids").input_value().split()) == set(ids)
