"""Ticking causes, and the table as it catches up, on a phone and with the longest labels."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from retention.causes.models import RootCause
from tests.support.browser import check_page, press, see
from tests.support.causes import cause_id, index, trace

pytestmark = pytest.mark.journey

LONG = trace(f"Acme.{'Long' * 60}Exception", f"Acme.{'Wide' * 60}.Run")


def test_the_table_catches_up_and_ticked_causes_are_marked(page_of, queue, operator):
    queue.add("dlq", 5, queue="q" * 200, type="T" * 200, error_details=LONG)
    queue.add("dlq", 2, age=timedelta(hours=1), error_details=trace())
    page = page_of(operator, phone=True)
    page.goto("/dlq/")
    see(page, "7 jobs are still to be indexed")

    index()
    expect(page.locator(".causes tbody tr")).to_have_count(2, timeout=15_000)
    check_page(page)
    expect(page.get_by_role("button", name="Purge their jobs")).to_be_hidden()
    page.get_by_label("Tick these causes").check()
    page.locator(".causes .news input").uncheck()
    press(page, "Mark them")
    page.get_by_label("Known").check()
    check_page(page)
    press(page, "Save the mark")

    see(page, "The mark is saved.")
    assert RootCause.objects.get(mark="known").pk == cause_id(LONG)
    check_page(page)
