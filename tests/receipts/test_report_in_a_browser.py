import pytest

from retention.keys.keyring import current_pin
from retention.receipts.checking import check_receipt
from tests.support.browser import PHONE, check_page, press, see
from tests.support.work import approved_purge, finish

pytestmark = pytest.mark.journey


def test_an_auditor_picks_a_period_downloads_and_prints(page_of, queue, operator, approver, auditor):
    queue.add("dlq", 3)
    finish(approved_purge(operator, approver, skip_export=True, reason="x" * 200))
    page = page_of(auditor)
    page.goto("/requests/")

    page.get_by_role("link", name="Period report").click()
    page.get_by_role("link", name="This year").click()
    press(page, "Show the report")

    see(page, "Export waived")
    check_page(page)
    page.set_viewport_size(PHONE)
    check_page(page)
    with page.expect_download() as signed:
        press(page, "Download signed file")
    assert check_receipt(signed.value.path().read_bytes(), current_pin().signing_key)["totals"]["dlq"] == 3
    with page.expect_download() as sheet:
        press(page, "Deletions as CSV")
    assert ",purge,dlq,3," in sheet.value.path().read_text()
    page.emulate_media(media="print")
    assert page.locator("#exceptions").is_visible() and not page.get_by_label("Usual periods").is_visible()
