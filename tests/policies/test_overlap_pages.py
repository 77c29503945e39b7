"""The pages, where policies by queue, type and reason overlap."""

from datetime import timedelta
from html import unescape

import pytest

from approvals.models import Request
from retention.dashboard.gathering import gather
from retention.holds.models import Hold
from retention.holds.services import place_hold
from retention.policies.models import Policy
from retention.policies.services import change_policy, create_policy
from retention.store.tables import Table
from tests.policies.pages import HTMX, MARKUP, fields, region, submit, words
from tests.support.people import api_of, browser_of
from tests.support.work import approve, clean, policy, set_safeguards

NEW = "/policies/new/"
OVERLAPS = "/policies/editor/overlaps/"

pytestmark = pytest.mark.large


@pytest.fixture
def browser(operator, queue):
    return browser_of(operator)


def days(count):
    return timedelta(days=count)


def test_a_waiver_from_the_editor_to_its_approver_and_its_renewal(browser, operator, approver, queue):
    queue.add("dlq", 4, reason=1, age=days(10))
    queue.add("dlq", 3, reason=1, queue="Billing", age=days(10))
    queue.add("dlq", 2, reason=0, age=days(10))
    policy(operator, approver, table="dlq", keep="300d")
    policy(operator, approver, table="dlq", queue="Billing", keep="7y")
    typed = {"table": "dlq", "failure_reason": "1", "keep": "7d", "waive_minimum": "on", "enabled": "on"}
    sentence = "Cancelled jobs in Billing stay 7 years: that policy is longer."

    live = browser.get(OVERLAPS, typed, headers=HTMX)
    assert sentence in words(live)
    assert f"{NEW}?table=dlq&queue=Billing&failure_reason=1" in unescape(live.text)
    unscripted = words(submit(browser, NEW, **typed, step="preview"))
    assert sentence in unscripted and "Rows that would go 4" in unscripted
    question = submit(browser, NEW, **typed, export_keep="2y", reason="Noise")
    assert "Request approval for 4 rows to go" in words(question)
    browser.post(NEW, fields(question))

    asked = Request.objects.latest("pk")
    page = words(browser_of(approver).get(asked.get_absolute_url()))
    assert sentence in page and "Waives the minimum of 30 days" in page
    assert "7 days This policy Exports stay 2 years" in page
    hold = {"queues": ["mail"]}
    place_hold(operator, table="dlq", filter=hold, younger_than="11d", reason="For a day more")
    exposure = region(browser, f"{asked.get_absolute_url()}exposure/")
    assert "Rows that would go 4 Of them, kept until now 4 Of them, held for now 4" in exposure
    assert "Lets go of each row at the age of 11 days" in exposure
    approve(approver, asked)
    made = Policy.objects.get(failure_reason=1)
    assert "Cancelled jobs: 7 days" in region(browser, "/policies/rules/")

    set_safeguards(operator, minimum_dlq_days=40)
    for url in ("/policies/", made.get_absolute_url()):
        assert "Renew the waiver" in words(browser.get(url))
    submit(browser, f"{made.get_absolute_url()}renew/", reason="Still noise")
    approve(approver, Request.objects.latest("pk"))
    assert "7 days Minimum waived" in words(browser.get(made.get_absolute_url()))


def test_deleting_a_policy_hands_its_rows_to_several(browser, operator, queue):
    for kind, count in (("Ping", 5), ("Audit", 3), ("Other", 2)):
        queue.add("archive", count, type=kind, age=days(50))
    queue.add("archive", 7, type="Other", age=days(20))
    queue.add("archive", 11, queue="sms", type="Ping", age=days(50))
    heirs = [policy(operator, keep="30d"), policy(operator, type="Ping", keep="10d", export=True)]
    heirs.append(policy(operator, type="Audit", keep="90d"))
    url = f"{policy(operator, queue='mail', keep='60d').get_absolute_url()}delete/"
    clean(operator, heirs[1])

    page = words(browser.get(url))

    assert "Jobs in mail 60 days Archive, queue mail 30 days Archive, default" in page
    assert "Jobs of type Ping in mail 60 days" in page and "10 days Archive, type Ping" in page
    assert "Some of these rows are deleted with no export" in page
    assert "Rows that would go 7 Of them, kept until now 7" in page
    submit(browser, url)
    assert sum(clean(operator, each).deleted for each in heirs) == 7


def test_a_new_policy_can_hand_rows_to_another(browser, operator, approver, queue):
    """It overrides the long one that kept them, and is itself outlasted."""
    queue.add("dlq", 6, type="Ping", reason=1, age=days(100))
    policy(operator, approver, table="dlq", queue="mail", keep="7y")
    policy(operator, approver, table="dlq", failure_reason=1, keep="90d")
    terms = {"table": "dlq", "queue": "mail", "type": "Ping", "keep": "30d"}
    asked = create_policy(operator, terms=terms, reason="Noise")
    shown = region(browser, f"{asked.get_absolute_url()}exposure/")
    assert "Rows that would go 6 Of them, kept until now 6 Of them, by other policies 6" in shown
    # Those that another policy has already, and goes on having, are no part of a change.
    queue.add("dlq", 2, queue="sms", reason=1, age=days(100))
    queue.add("dlq", 1, queue="sms", age=days(100))
    asked = create_policy(operator, terms={"table": "dlq", "queue": "sms", "keep": "30d"}, reason="Noise")
    assert "Rows that would go 1 Of them" in region(browser, f"{asked.get_absolute_url()}exposure/")


def test_protecting_a_long_period(browser, operator, viewer, queue):
    [key] = queue.add("archive", queue="billing", age=days(400))
    policy(operator, queue="billing", type="Ping", keep="10d")
    for weaker in ({"younger_than": "6y"}, {"until": "2090-01-01T00:00:00Z"}):
        place_hold(operator, table="archive", filter={"queues": ["billing"]}, reason="Less", **weaker)
    url = submit(browser, NEW, queue="Billing", keep="7y").url
    opened, made = browser.get(url), Policy.objects.latest("pk")
    assert "One operator can shorten this policy" in words(opened)
    assert "for that long: Archive, queue billing, type Ping: 10 days Protect for 7 years" in words(opened)
    assert "Protect for" not in words(browser_of(viewer).get(url))

    change_policy(operator, made.pk, terms={"keep": "8y"})
    browser.post(f"{url}protect/", fields(opened))
    assert Hold.objects.count() == 2
    current = fields(browser.get(url))
    for _twice in range(2):
        browser.post(f"{url}protect/", current)

    hold = Hold.objects.get(younger_than="8y")
    assert hold.conditions == {"queues": ["Billing"]}
    assert "This period is protected" in words(browser.get(url))
    told = api_of(operator).get("/api/v1/jobs/archive/", {"id": key}).json()["retention"]
    assert {"id": hold.pk, "until": told["goes_at"]} in told["holds"]


def test_a_policy_for_a_type_is_neither_the_default_nor_a_queues_own(browser, operator, queue):
    queue.add("archive", type="Ping")
    queue.add("archive", queue="sms", type=MARKUP)
    policy(operator, type="Ping")
    marked = policy(operator, queue="sms", type=MARKUP, keep="2y").get_absolute_url()
    gather(Table.ARCHIVE)

    overview = words(browser.get("/"))
    assert "No default 2 narrower policies" in overview and "2 queues have no policy in effect" in overview
    assert "type Ping" not in words(browser.get("/policies/", {"q": "SMS"}))
    suggested = browser.get("/policies/editor/types/", {"table": "archive", "queue": "sms"})
    assert "Ping" not in suggested.text
    pages = ["/policies/", "/policies/rules/", marked, f"{OVERLAPS}?table=archive&keep=30d"]
    for answer in (suggested, *map(browser.get, pages)):
        assert "&lt;img" in answer.text and "<img src=x" not in answer.text


def test_what_is_left_in_hidden_fields_is_dropped(browser):
    left = {"type": "Ping", "failure_reason": "0", "waive_minimum": "on", "export": "on", "export_keep": "7y"}
    submit(browser, NEW, table="metrics", keep="1d", **left)
    assert not any(Policy.objects.get().terms()[name] for name in left)
