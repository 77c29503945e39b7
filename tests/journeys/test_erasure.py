"""A requester, an approver who may not read payloads and an auditor erase one customer's data."""

import re

import pytest
from playwright.sync_api import expect

from tests.journeys.test_three_people import signed_in
from tests.support.browser import check_page, press, see
from tests.support.erasures import ANNA, payload
from tests.support.installation import Api, Installation

pytestmark = pytest.mark.journey


def purge_the_old_queue(console):
    operator, approver = (
        Api(console.url, console.manage("issue_token", name).stdout.strip())
        for name in ("operator", "approver")
    )
    asked = operator.post("purges/", {"filter": {"queues": ["old"]}, "reason": "Sent again by hand"})
    address = f"requests/{asked['id']}/"
    approver.post(f"{address}approve/", {"digest": approver.wait(address, "pending")["digest"]})
    operator.wait("runs/1/", "succeeded")


def test_from_a_customers_letter_to_a_verified_certificate(queue, tmp_path, open_page):
    queue.add("dlq", 2, queue="old", payload=payload())
    queue.add("dlq", 3, queue="old")
    queue.add("dlq", 2, payload=payload())
    queue.add("archive", 4, payload='{"customerId":48213}')
    [copied_in] = queue.add("dlq", payload=f'{{"to":"per@example.com","cc":"{ANNA}"}}')
    near_misses = queue.add("archive", payload=payload(f"jo{ANNA}"))
    near_misses += queue.add("archive", payload='{"order":48213}')
    store = {"RETENTION_STORE_URL": queue.url, "RETENTION_STORE_SCHEMA": queue.schema}
    with Installation(tmp_path / "console", **store) as console:
        console.set_up(operator=["operator", "payload_reader"], approver=["approver"], auditor=["auditor"])
        console.serve()
        purge_the_old_queue(console)

        requester, addresses = signed_in(open_page, console, "operator"), []
        requester.on("request", lambda sent: addresses.append(sent.url))
        requester.get_by_role("link", name="Erasures").click()
        requester.get_by_role("link", name="Request an erasure").click()
        requester.locator("[name=value_1]").fill(f" {ANNA} ")
        press(requester, "More values")
        requester.locator("[name=value_5]").fill("48213")
        requester.locator("[name=property_5]").fill("customerId")
        requester.get_by_label("Reason").fill("The customer wrote to us.")
        requester.get_by_label("Case reference").fill("DSR-17")
        check_page(requester)
        requester.get_by_label("Case reference").press("Enter")
        see(requester, "Approve erasure of 9 rows")
        press(requester, "Reveal the values")
        requester.get_by_label(f"Leave out {copied_in}").check()
        check_page(requester)
        press(requester, "Ask again without them")
        see(requester, "Approve erasure of 8 rows")
        stored = requester.evaluate("JSON.stringify([sessionStorage, localStorage])")
        assert "anna" not in stored + " ".join(addresses)

        approver = signed_in(open_page, console, "approver", phone=True, dark=True)
        approver.goto(requester.url)
        see(approver, "There will be no copy")
        check_page(approver)
        press(approver, "Reveal the values")
        expect(approver.locator("#values")).to_contain_text(ANNA)
        check_page(approver)
        approver.get_by_role("link", name="Back to the request").click()
        approver.get_by_label("These rows are this person's").check()
        press(approver, "Approve erasure of 8 rows")
        see(approver, "Nothing. The second scan found no row to erase")
        check_page(approver)
        assert (queue.ids("dlq"), queue.ids("archive")) == ({copied_in}, set(near_misses))

        auditor = signed_in(open_page, console, "auditor")
        auditor.goto(requester.url)
        expect(auditor.get_by_role("button", name="See the rows")).to_be_disabled()
        auditor.get_by_role("link", name="Certificate").click()
        expect(auditor.locator(".stats")).to_contain_text("Rows erased 8", use_inner_text=True)
        check_page(auditor)
        with auditor.expect_download() as download:
            auditor.get_by_role("link", name="Download signed file").click()
        file = download.value.path()
        key = re.search(r"ed25519:\w+", console.manage("public_key").stdout)[0]
        console.manage("verify_receipt", str(file), "--key", key)
        assert "DSR-17" in file.read_text()
        auditor.goto("/audit/")
        see(auditor, "approver revealed the values")
        assert ANNA not in file.read_text() + auditor.content() + console.log.read_text()
        assert "intact" in console.manage("verify_audit").stdout
