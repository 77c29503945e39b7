from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import decisions, services
from approvals.models import Request
from retention.core.errors import refusal_of
from retention.requests.review import waiting_for
from tests.support.factories import RequestFactory, RoleGrantFactory
from tests.support.people import api_of, browser_of, person
from tests.support.reading import words
from tests.support.work import approve, set_safeguards


def listed(browser, query=""):
    return [request.pk for request in browser.get(f"/requests/{query}").context["page"]]


def test_what_waits_for_you_is_exactly_what_you_may_approve(ask, operator, approver, second_approver, viewer):
    set_safeguards(operator, approvals_required=2)
    RoleGrantFactory(user=approver.user, role="operator")
    ask(by=approver), ask(barred=[approver.user.pk]), ask(preparing=True)
    approve(approver, ask())
    services.reject(second_approver, ask().pk)
    late = person("late")
    RoleGrantFactory(user=late.user, role="approver")
    open_to_all = ask()
    for actor in (approver, second_approver, late, viewer):
        allowed = {r for r in Request.objects.all() if not refusal_of(decisions.check_may_approve, actor, r)}
        assert set(waiting_for(actor)) == allowed
    assert listed(browser_of(approver)) == [open_to_all.pk]
    assert "(1 waits for you)" in browser_of(approver).get("/preferences/").text


def test_an_expired_request_stops_waiting_without_a_worker(ask, approver):
    request = ask()
    with time_machine.travel(request.expires_at + timedelta(seconds=1)):
        assert waiting_for(approver) == []
        assert listed(browser_of(approver), "?state=expired") == [request.pk]


def test_views_and_filters(ask, operator, approver):
    mine, theirs = ask(reason="Poison MAIL 100%"), ask(by=person("colleague", "operator"))
    services.reject(approver, theirs.pk)
    browser = browser_of(operator)
    assert listed(browser) == listed(browser, "?view=waiting") == [theirs.pk, mine.pk]
    for query in ("?view=mine", "?state=pending", "?q=mail", "?q=%25", "?requester=Operator"):
        assert listed(browser, query) == [mine.pk], query
    assert listed(browser, "?kind=purge") == []


def test_the_empty_states_differ(ask, approver):
    browser = browser_of(approver)
    assert "No requests yet" in words(browser.get("/requests/"))
    assert "Nothing waits for you" in words(browser.get("/requests/?view=waiting"))
    ask()
    assert "You have made no requests" in words(browser.get("/requests/?view=mine"))
    assert "Nothing matches" in words(browser.get("/requests/?q=other"))


@pytest.mark.parametrize(
    "query", ["state=nope", "kind=nope", "older=x", "newer=-1", "older=" + "9" * 30, "q=%00"]
)
def test_a_bad_filter_is_a_400_and_lists_nothing(ask, viewer, query):
    ask(title="Listed")
    response = browser_of(viewer).get(f"/requests/?{query}")
    assert response.status_code == 400 and "Listed" not in words(response)


def test_paging_there_and_back_keeps_the_filter(ask, operator):
    ask(reason="Other")
    RequestFactory.create_batch(120, state="rejected", requester=operator.user, reason="Bulk")
    browser, pages, query = browser_of(operator), [], "?q=bulk"
    while query:
        pages.append(browser.get(f"/requests/{query}").context["page"])
        query = pages[-1].next_url
    assert [row for page in pages for row in page] == list(
        Request.objects.filter(reason="Bulk").order_by("-pk")
    )
    assert [len(page) for page in pages] == [50, 50, 20] and not pages[0].previous_url
    for page, earlier in ((pages[2], pages[1]), (pages[1], pages[0])):
        assert listed(browser, page.previous_url) == [row.pk for row in earlier]


@pytest.mark.parametrize("view", ["waiting", "all"])
def test_the_number_of_queries_is_fixed(ask, operator, approver, second_approver, view):
    set_safeguards(operator, approvals_required=2)
    browser, counts = browser_of(approver), []
    for more in (1, 8):
        for _ in range(more):
            approve(second_approver, ask())
        with CaptureQueriesContext(connection) as queries:
            assert listed(browser, f"?view={view}")
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_page_and_the_api_filter_by_time(ask, operator):
    old, new = ask(), ask()
    Request.objects.filter(pk=old.pk).update(created_at="2026-03-01T12:00:00Z")
    browser, api = browser_of(operator), api_of(operator)
    for name, expected in (("after", [new.pk, old.pk]), ("before", [])):
        query = f"?{name}=2026-03-01T12:00:00Z"
        assert listed(browser, query) == expected
        assert [each["id"] for each in api.get(f"/api/v1/requests/{query}").json()["results"]] == expected
    assert listed(browser, "?after=2026-03-01T00:00:00Z&before=2026-03-02T00:00:00Z") == [old.pk]
    for bad in ("?before=soon", "?after=2026-03-02T00:00:00Z&before=2026-03-01T00:00:00Z"):
        assert browser.get(f"/requests/{bad}").status_code == 400
        refused = api.get(f"/api/v1/requests/{bad}")
        assert refused.status_code == 400 and "before" in refused.text
