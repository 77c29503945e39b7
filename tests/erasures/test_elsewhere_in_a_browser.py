"""The pages that mention an erasure, as a browser lays them out."""

from urllib.parse import urlencode

import pytest

from tests.receipts.periods import query
from tests.support.browser import check_page
from tests.support.erasures import erase, payload
from tests.support.work import approved_purge, finish


@pytest.mark.journey
def test_they_fit_a_phone(page_of, queue, operator, eraser, approver, auditor):
    [key], _other = queue.add("dlq", payload=payload()), queue.add("dlq")
    purge = finish(approved_purge(operator, approver))
    run = erase(eraser, approver).request.erasure_runs.get()

    page = page_of(auditor, phone=True, dark=True)
    for path in (
        f"/trace/?job_id={key}",
        run.get_absolute_url(),
        f"/exports/{purge.pk}/",
        f"/reports/period/?{urlencode(query())}",
    ):
        page.goto(path)
        assert page.get_by_role("link", name="erasure").count()
        check_page(page)
