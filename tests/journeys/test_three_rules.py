"""Billing stays at least seven years, cancelled jobs a week and health pings a day. Two people write it."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from retention.policies.models import Policy
from tests.support.browser import check_page, press, see
from tests.support.work import clean

pytestmark = pytest.mark.journey


def write(page, table, keep, *, queue="", kind="", failure=None, waived=False):
    page.goto("/policies/new/")
    page.get_by_role("radio", name=table).check()
    page.locator("[name=queue]").fill(queue)
    page.get_by_label("Job type").fill(kind)
    if failure:
        page.get_by_label("Failure reason").select_option(label=failure)
    page.get_by_label("Keep rows for").fill(keep)
    page.get_by_label("Allow less than the minimum").set_checked(waived)
    page.locator("[name=reason]").fill("Agreed by the team")


def approve(asking, deciding):
    asking.wait_for_url("**/requests/*/")
    deciding.goto(asking.url)
    check_page(deciding)
    for box in deciding.get_by_role("checkbox").all():
        box.check()
    press(deciding, "Approve this policy")
    see(deciding, "Approved")


def protect(page, table):
    page.goto(Policy.objects.get(table=table, queue="billing").get_absolute_url())
    press(page, "Protect for 7 years")
    see(page, "This period is protected")


def test_two_people_write_the_three_rules(page_of, operator, approver, queue):
    old, young = {"age": timedelta(days=10)}, {"age": timedelta(hours=2)}
    [billed] = queue.add("dlq", queue="billing", reason=1, **old)
    stay = {billed, *queue.add("dlq", 2, reason=7, **old), *queue.add("dlq", reason=1, **young)}
    stay |= {*queue.add("archive", 2, **old), *queue.add("archive", type="HealthPing", **young)}
    stay |= {*queue.add("archive", queue="billing", type="HealthPing", **old)}
    queue.add("dlq", 4, reason=1, **old)
    queue.add("archive", 5, type="HealthPing", **old)
    mine, theirs = page_of(operator), page_of(approver, phone=True)

    write(mine, "Archive", "7y", queue="billing")
    press(mine, "Save the policy")
    see(mine, "One operator can shorten this policy")
    check_page(mine)
    protect(mine, "archive")
    write(mine, "DLQ", "7y", queue="billing")
    press(mine, "Save the policy")
    approve(mine, theirs)
    protect(mine, "dlq")

    write(mine, "DLQ", "7d", failure="Cancelled", waived=True)
    see(mine, "Cancelled jobs in billing stay 7 years: that policy is longer.")
    expect(mine.locator("#preview .stat strong").first).to_have_text("4")
    check_page(mine)
    press(mine, "Save the policy")
    approve(mine, theirs)

    write(mine, "Archive", "1d", kind="HealthPing", waived=True)
    expect(mine.locator("#types option[value=HealthPing]")).to_be_attached()
    see(mine, "Jobs of type HealthPing in billing stay 7 years")
    press(mine, "Save the policy")
    approve(mine, theirs)

    theirs.goto(f"/jobs/dlq/?id={billed}")
    see(theirs, "Gives way to “DLQ, queue billing”, which is longer.")
    check_page(theirs)
    assert sum(clean(operator, policy).deleted for policy in Policy.objects.all()) == 9
    assert queue.ids("dlq") | queue.ids("archive") == stay
