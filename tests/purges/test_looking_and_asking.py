"""From the DLQ browser to the approval page, with the number that each shows."""

from urllib.parse import urlencode

import pytest
from django_q.models import OrmQ

from approvals.models import Request
from retention.audit.models import Entry
from retention.purges.freezing import prepare
from retention.runs.models import RowSet
from tests.support.people import browser_of
from tests.support.reading import form_values, words

NEW, PREVIEW = "/dlq/purge/", "/dlq/purge/preview/"


def test_a_preview_with_every_option_on_changes_no_row_file_or_task(queue, operator, export_folder):
    queue.add("dlq", 3)
    browser = browser_of(operator)

    def everything():
        records = [model.objects.count() for model in (OrmQ, Entry, Request, RowSet)]
        return queue.rows("dlq"), queue.counters(), sorted(export_folder.rglob("*")), records

    before = everything()
    every_option = dict.fromkeys(("all_queues", "waive_minimum", "skip_export"), "on")
    shown = words(browser.post(PREVIEW, every_option, headers={"HX-Request": "true"}))

    assert "Failed jobs 3" in shown
    assert everything() == before


@pytest.mark.large
def test_100000_jobs_are_one_request_for_which_the_page_posts_a_filter(queue, operator, approver):
    queue.add("dlq", 100_000)
    browser = browser_of(operator)
    fields = {**form_values(browser.get(NEW, {"queues": "mail"})), "reason": "Fixed upstream"}

    address = browser.post(NEW, fields).url
    while (request := Request.objects.get()).state == "preparing":
        prepare(request.pk)

    assert len(urlencode(fields)) < 500
    assert (request.terms["filter"], request.findings["row_count"]) == ({"queues": ["mail"]}, 100_000)
    assert "Failed jobs 100,000" in words(browser_of(approver).get(address))
