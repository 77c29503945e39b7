"""In the demo, an operator finds the one new cause, and purges the rest. A second person approves."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import check_page, press, see, sign_in
from tests.support.demo import running_demo
from tests.support.installation import Api, wait_for
from tests.support.queue import Queue

pytestmark = pytest.mark.journey

A_WHILE = 60_000


def test_from_the_new_cause_to_a_purge_of_the_rest(tmp_path, open_page):
    with running_demo(tmp_path) as demo:
        mine, theirs = open_page(demo.installation.url), open_page(demo.installation.url, phone=True)
        sign_in(mine, "operator", demo.passwords["operator"])
        sign_in(theirs, "approver", demo.passwords["approver"])
        queue = Queue(demo.variables["RETENTION_STORE_URL"])
        before = queue.rows("dlq")
        new = {key for key, row in before.items() if "NullReferenceException" in row["ErrorDetails"]}

        mine.goto("/")
        mine.get_by_role("link", name="New cause: NullReferenceException").click()
        press(mine, "Reveal")
        see(mine, "Object reference not set to an instance of an object")
        check_page(mine)
        with mine.expect_download() as download:
            mine.get_by_role("link", name="Download all its ids").click()
        assert set(download.value.path().read_text().split()) == new

        mine.goto("/dlq/")
        expect(mine.locator("tr.news")).to_contain_text(str(len(new)))
        mine.get_by_role("link", name="Purge all but the new and returned").click()
        mine.get_by_label("Waive the minimum retention").check()
        mine.locator("[name=reason]").fill("We know why all of these failed.")
        press(mine, "Request the purge")
        expect(mine.get_by_text("Pending", exact=True)).to_be_visible(timeout=A_WHILE)

        theirs.goto(mine.url)
        see(theirs, "SocketException")
        see(theirs, "still growing")
        expect(theirs.locator("main")).not_to_contain_text("NullReferenceException")
        check_page(theirs)
        theirs.get_by_role("button", name="Approve purge of").click()

        token = demo.installation.manage("issue_token", "auditor", **demo.variables).stdout.strip()
        api = Api(demo.installation.url, token)
        wait_for(lambda: api.get("runs/")["results"][0]["state"] == "succeeded", "the purge")
        held = {key for key, row in before.items() if row["Queue"] == "billing"}
        assert queue.ids("dlq") == new | held

        wait_for(lambda: api.get("dlq/causes/")["complete"], "the index")
        left = api.get("dlq/causes/")["results"]
        assert sum(cause["row_count"] for cause in left) == len(new | held)
