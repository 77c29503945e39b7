import pytest

from approvals.models import Request
from retention.safeguards.models import Safeguards
from retention.safeguards.services import SAFEGUARDS, values_of
from tests.policies.pages import fields, submit, words
from tests.support.people import browser_of, person
from tests.support.reading import queries_of
from tests.support.work import approve, set_safeguards

URL, EDIT = "/safeguards/", "/safeguards/edit/"


@pytest.fixture
def browser(operator, approver):
    return browser_of(operator)


def test_a_viewer_reads_five_questions_and_their_defaults(viewer, operator):
    browser = browser_of(viewer)
    page = words(browser.get(URL))
    assert page.count("?") == 5
    assert page.count("Nobody has decided this yet") == len(SAFEGUARDS)
    assert "Approvers, who decide Nobody No request can be approved" in page
    assert "These are our answers" not in page
    assert browser.post(EDIT).status_code == 403


@pytest.mark.parametrize("page", [URL, EDIT])
def test_saving_with_nothing_changed_records_the_decisions(browser, page):
    set_safeguards(person("earlier", "operator"), export_keep_days=3650)
    before = values_of(Safeguards.current())
    shown = words(browser.post(EDIT, fields(browser.get(page)), follow=True))
    now = Safeguards.current()
    assert (values_of(now), now.revision, set(now.answers)) == (before, 1, set(SAFEGUARDS))
    assert "At least 30 days. Set by operator just now" in shown
    assert "kept for 3650 days. Set by earlier" in shown
    assert "These are our answers" not in shown


def test_tightening_applies_at_once(browser):
    assert submit(browser, EDIT, minimum_dlq_days=60).url == URL
    assert "At least 60 days" in words(browser.get(URL))


def test_loosening_needs_a_reason_and_leads_to_the_request(browser, approver):
    refused = submit(browser, EDIT, export_required="False")
    assert refused.status_code == 400
    assert "needs a reason and approval Export before deletion" in words(refused)
    answer = browser.post(EDIT, fields(refused) | {"reason": "No room"})
    asked = Request.objects.get()
    assert (answer.url, asked.terms["after"]) == (asked.get_absolute_url(), {"export_required": False})
    assert set(Safeguards.current().answers) == set(SAFEGUARDS) - {"export_required"}
    assert "Waiting for approval" in words(browser.get(URL))

    approve(approver, asked)
    page = words(browser.get(URL))
    assert f"cannot be restored. Set by operator just now. Approved in request {asked.pk}" in page


@pytest.mark.parametrize(
    "typed",
    [
        {"minimum_dlq_days": "-1"},
        {"export_keep_days": ""},
        {"approvals_required": 2},
        {"export_required": None},
    ],
)
def test_bad_input_is_shown_at_its_field(browser, typed):
    answer = submit(browser, EDIT, **typed)
    assert (answer.status_code, list(answer.context["form"].errors)) == (400, list(typed))
    assert not Safeguards.current().answers


def test_an_old_page_does_not_undo_an_approved_change(browser, operator, approver):
    old = fields(browser.get(EDIT))
    set_safeguards(operator, approver, minimum_dlq_days=10)
    assert "Changed while this page was open" in words(browser.post(EDIT, old, follow=True))
    assert Safeguards.current().minimum_dlq_days == 10


def test_it_needs_no_job_store_and_a_fixed_number_of_queries(browser, operator, take_store_down):
    take_store_down()
    few = queries_of(browser, URL)
    for days in (40, 50):
        person(f"person{days}", "operator", "approver")
        set_safeguards(operator, minimum_dlq_days=days)
    assert queries_of(browser, URL) == few
