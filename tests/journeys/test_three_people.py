"""An operator, an approver and an auditor, each in a browser, with the real server and worker."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import check_page, sign_in
from tests.support.installation import Installation

pytestmark = pytest.mark.journey

PATIENCE = 90_000  # milliseconds, for what the worker does


@pytest.fixture
def console(any_queue, tmp_path):
    store = {"RETENTION_STORE_URL": any_queue.url, "RETENTION_STORE_SCHEMA": any_queue.schema}
    with Installation(tmp_path / "console", RETENTION_BATCH_SIZE="10", **store) as installation:
        # Even with the approver's role, the operator must not get their own request through.
        installation.set_up(operator=["operator", "approver"], approver=["approver"], auditor=["auditor"])
        yield installation


def signed_in(open_page, console, name, **device):
    page = open_page(console.url, **device)
    page.set_default_timeout(PATIENCE)
    sign_in(page, name)
    page.goto("/")
    return page


def test_a_purge_from_request_to_audit(console, any_queue, open_page):
    any_queue.add("dlq", 25, queue="mail", step=timedelta(minutes=1))
    stay = {
        *any_queue.add("dlq", 4, queue="billing"),
        *any_queue.add("dlq", 2, queue="mail", age=timedelta(days=1)),
    }
    active = set(any_queue.add("hot", 3))
    console.serve()

    operator = signed_in(open_page, console, "operator")
    operator.goto("/dlq/?queues=mail")
    operator.get_by_role("link", name=re.compile("purge", re.IGNORECASE)).first.click()
    operator.get_by_label("Why should these jobs go?").fill("INC-42: sent again by hand")
    operator.get_by_role("button", name="Request the purge").click()
    expect(operator.get_by_role("button", name="Approve purge of 25 jobs")).to_be_disabled(timeout=PATIENCE)
    expect(operator.get_by_text("You made this request")).to_be_visible()
    check_page(operator)
    stay |= set(any_queue.add("dlq", 5, queue="mail"))  # they match, but came after the request
    assert any_queue.count("dlq") == 36

    approver = signed_in(open_page, console, "approver", phone=True)
    approver.locator("#attention").get_by_role("link", name="Purge of 25 failed jobs").click()
    check_page(approver)
    approver.get_by_role("button", name="Approve purge of 25 jobs").click()
    approver.locator("main a[href='/runs/1/']").first.click()
    approver.get_by_text("Succeeded", exact=True).first.wait_for()
    check_page(approver)
    assert (any_queue.ids("dlq"), any_queue.ids("hot")) == (stay, active)

    auditor = signed_in(open_page, console, "auditor")
    auditor.get_by_role("link", name="Audit history").click()
    auditor.get_by_label("Text").fill("inc-42")
    auditor.get_by_role("button", name="Search").click()
    auditor.get_by_role("link", name="Remove the filter Text").wait_for()
    auditor.get_by_role("link", name="Whole story").first.click()
    expect(auditor.locator("main")).to_contain_text(
        re.compile("operator.+approver.+finished the run", re.DOTALL)
    )
    check_page(auditor)
    assert "intact" in console.manage("verify_audit").stdout


def test_from_an_empty_installation_to_a_first_cleanup(console, any_queue, open_page):
    any_queue.add("archive", 35, age=timedelta(days=200), step=timedelta(hours=1))
    young = set(any_queue.add("archive", 14, age=timedelta(days=7), step=timedelta(hours=10)))
    console.serve()
    page = signed_in(open_page, console, "operator")

    page.get_by_text("2 of 5 steps done").wait_for()
    page.locator("#suggestions").wait_for()
    check_page(page)
    page.get_by_role("link", name="Open the safeguards").click()
    page.get_by_role("button", name="These are our answers").click()
    page.get_by_role("link", name="Overview").click()
    page.get_by_text("3 of 5 steps done").wait_for()

    page.get_by_role("link", name=re.compile("Preview ?: Archive")).click()
    check_page(page)
    assert any_queue.count("archive") == 49
    page.get_by_role("button", name=re.compile("^(Create|Save) ")).click()
    page.get_by_role("link", name="Run now").click()
    page.get_by_role("button", name=re.compile("35")).click()
    page.get_by_text("Succeeded", exact=True).first.wait_for()

    assert any_queue.ids("archive") == young
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    expect(page.locator("#first-steps")).to_have_count(0)
