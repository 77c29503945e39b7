"""How a policy, safeguards or release request reads on the approval page."""

import re
from datetime import timedelta
from html import unescape

import pytest

from approvals.models import Request
from approvals.services import reject
from retention.holds.services import place_hold, request_release
from retention.policies.services import change_policy, create_policy, delete_policy
from retention.safeguards.services import change_safeguards
from tests.policies.pages import HTMX, MARKUP, fields, region, submit, words
from tests.support.people import browser_of
from tests.support.work import approve, policy, set_safeguards


@pytest.fixture
def browser(approver, queue):
    return browser_of(approver)


def terms_of(browser, asked):
    return words(browser.get(asked.get_absolute_url()))


def exposure_of(browser, asked):
    url = f"{asked.get_absolute_url()}exposure/"
    assert url in browser.get(asked.get_absolute_url()).text
    return region(browser, url)


def test_a_shorter_policy(browser, operator, approver, queue):
    queue.add("dlq", 2, age=timedelta(days=100))
    queue.add("dlq", 5)
    made = policy(operator, approver, table="dlq", keep="90d")
    asked = change_policy(operator, made.pk, terms={"keep": "45d"}, reason="Disk")
    assert "Keep 90 days 45 days" in terms_of(browser, asked)
    shown = exposure_of(browser, asked)
    assert "Rows that would go 7 Of them, kept until now 5 Size about" in shown
    assert "Rows are exported" in shown


def test_a_new_policy_for_a_queue_is_compared_with_the_default(browser, operator, approver, queue):
    queue.add("dlq", 2, age=timedelta(days=100))
    queue.add("dlq", 5)
    queue.add("dlq", 9, queue="sms")
    policy(operator, approver, table="dlq", keep="90d")
    set_safeguards(operator, approver, export_required=False)
    asked = create_policy(operator, terms={"table": "dlq", "queue": "mail", "keep": "30d"}, reason="Noise")
    shown = exposure_of(browser, asked)
    assert "Rows that would go 7 Of them, kept until now 5" in shown
    assert "cannot be restored" in shown


def test_removing_a_policy_shows_what_the_default_would_take(browser, operator, approver, queue):
    queue.add("dlq", 5)
    own = policy(operator, approver, table="dlq", queue="mail", enabled=False)
    assert "No cleanup would delete" in exposure_of(browser, delete_policy(operator, own.pk, reason="Tidy"))
    policy(operator, approver, table="dlq", keep="45d")
    shown = exposure_of(browser, delete_policy(operator, own.pk, reason="Tidy"))
    assert "Rows that would go 5 Of them, kept until now 5" in shown


def test_looser_safeguards(browser, operator, approver, queue):
    for age, count in ((70, 1), (40, 3), (5, 9)):
        queue.add("dlq", count, age=timedelta(days=age))
    policy(operator, approver, table="dlq")
    set_safeguards(operator, minimum_dlq_days=60)
    values = {"minimum_dlq_days": 10, "unapproved_rows_per_day": 5000, "export_keep_days": 400}
    asked = change_safeguards(operator, values=values, reason="Disk")
    page = terms_of(browser, asked)
    assert "Minimum DLQ retention, days 60 10" in page
    assert "One operator alone can purge 5,000 failed jobs" in page
    assert "Exports are kept, days 365 400" in page
    assert "restored for only" not in page
    shown = exposure_of(browser, asked)
    assert "DLQ: rows that lose the minimum's protection 3" in shown
    assert "DLQ, default: 30 days" in shown


@pytest.mark.parametrize("by_id", [False, True])
def test_a_release_counts_what_policies_would_then_take(browser, operator, queue, by_id):
    ids = queue.add("archive", 3) + queue.add("archive", 2, age=timedelta(days=10))
    ids += queue.add("archive", 4, queue="billing") + queue.add("archive", 1, type="Invoice")
    policy(operator)
    policy(operator, queue="billing", enabled=False)
    place_hold(operator, table="archive", filter={"all_queues": True, "types": ["Invoice"]}, reason="Audit")
    chosen = {"ids": ids} if by_id else {"all_queues": True}
    hold = place_hold(operator, table="archive", filter=chosen, reason="A dispute")
    asked = request_release(operator, hold.pk, reason="Settled")
    assert "Placed because A dispute" in terms_of(browser, asked)
    assert "Rows that it covers 10 Already past a policy's cutoff 3" in exposure_of(browser, asked)


@pytest.fixture(params=["policy", "safeguards", "hold_release"])
def asked(request, operator, approver):
    if request.param == "policy":
        terms = {"table": "dlq", "queue": MARKUP, "keep": "45d", "schedule": "7 4 * * *", "enabled": False}
        return create_policy(operator, terms=terms, reason=MARKUP)
    if request.param == "safeguards":
        values = {"minimum_dlq_days": 0, "sensitive_payloads": False}
        return change_safeguards(operator, values=values, reason=MARKUP)
    hold = place_hold(operator, table="dlq", filter={"queues": [MARKUP], "ids": [MARKUP]}, reason=MARKUP)
    return request_release(operator, hold.pk, reason=MARKUP)


def test_each_can_be_decided_while_the_job_store_is_down(browser, approver, asked, take_store_down):
    take_store_down()
    url = asked.get_absolute_url()
    assert browser.get(f"{url}exposure/", headers=HTMX).status_code == 503
    assert "<img src=x" not in browser.get(url).text
    approve(approver, asked)
    page = browser.get(url)
    assert (page.status_code, "exposure/" in page.text) == (200, False)
    assert browser.get(f"{url}exposure/").url == url


def test_a_rejected_one_can_be_copied(operator, approver, asked):
    reject(approver, asked.pk)
    browser = browser_of(operator)
    link = re.search(
        r'href="([^"]+)"><svg class="icon icon-copy"', browser.get(asked.get_absolute_url()).text
    )
    assert fields(browser.get(unescape(link[1]))).get("reason", "") == ""
    submit(browser, unescape(link[1]), reason="Second try")
    assert Request.objects.get(reason="Second try").terms == asked.terms
