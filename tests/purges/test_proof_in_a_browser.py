import gzip

import pytest
from django.core.management import call_command

from retention.exports.verification import verify_due_exports
from retention.keys.keyring import current_pin
from retention.runs.models import Run
from tests.support.browser import check_page
from tests.support.people import person
from tests.support.work import approved_purge, finish

pytestmark = pytest.mark.journey

DEVICES = pytest.mark.parametrize(
    "device", [{}, {"phone": True, "dark": True}], ids=["desktop", "dark phone"]
)


@pytest.fixture
def purge(transactional_db, queue, operator, approver, small_batches, settings):
    settings.RETENTION_ENVIRONMENT = "Production"
    queue.add("dlq", 18, reason=7)
    queue.add("dlq", 3, queue="q" * 255)
    queue.add("dlq", id="order-4711", queue="billing", type="SendInvoice")
    [edited] = queue.add("dlq")
    run = approved_purge(operator, approver, reason="INC-4711: <b>the mail server</b> is fixed")
    queue.edit(edited)
    return finish(run)


@DEVICES
def test_a_job_is_traced_and_restored(page_of, purge, queue, operator, device):
    page = page_of(operator, **device)

    page.goto("/trace/")
    page.get_by_label("Job id").fill("order-4711")
    page.get_by_role("button", name="Trace").click()
    page.get_by_text("Can be restored").wait_for()
    check_page(page)
    page.get_by_label("Reason for restoring it").fill("The customer asked")
    page.get_by_role("button", name="Restore this job").click()
    page.get_by_text("The restore is queued.").wait_for()
    finish(Run.objects.get(source=purge))

    page.goto("/trace/?job_id=order-4711")
    page.get_by_text("is in the DLQ now").wait_for()
    check_page(page)
    assert "order-4711" in queue.ids("dlq")


@DEVICES
def test_an_export_is_downloaded_verified_and_asked_to_go(page_of, purge, export_folder, device):
    page = page_of(person("keeper", "operator", "payload_reader"), **device)

    page.goto("/exports/")
    check_page(page)
    page.get_by_role("link", name=str(purge)).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Rows, decrypted").click()
    assert len(gzip.decompress(download.value.path().read_bytes()).splitlines()) == 22

    harmed = next(export_folder.glob("*/*.age"))
    harmed.write_bytes(b"")
    page.get_by_role("button", name="Verify now").click()
    page.get_by_text("The worker is opening each file.").wait_for()
    verify_due_exports()
    page.get_by_text(f"{harmed.name} has 0 bytes").first.wait_for()
    check_page(page)

    page.get_by_role("link", name="Request deletion").click()
    page.get_by_label("Reason").fill("Erasure")
    check_page(page)
    page.get_by_role("button", name="Request deletion of 22 rows").click()
    page.get_by_text("The export stays until another person approves").wait_for()
    check_page(page)


@DEVICES
def test_an_auditor_follows_a_purge_to_its_receipt_and_prints_it(page_of, purge, auditor, device):
    page = page_of(auditor, **device)

    page.goto(f"/audit/story/?subject={purge.thread}")
    check_page(page)
    page.get_by_role("link", name="Open the receipt").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download signed file").click()
    call_command("verify_receipt", download.value.path(), "--key", current_pin().signing_key)
    check_page(page)

    page.emulate_media(media="print")
    check_page(page)
    assert page.get_by_text(current_pin().signing_key).is_visible()
    assert not page.get_by_role("link", name="Download signed file").is_visible()
