from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from retention.accounts import access
from retention.accounts.invitations import invite
from retention.accounts.roles import reach, roles_of
from tests.accounts.steps import entries, sign_in, signed_in_as
from tests.support.people import api_of, browser_of, person


def test_a_revoked_role_stops_on_the_next_request(admin, auditor):
    browser, api = browser_of(auditor), api_of(auditor)
    page = admin.user.get_absolute_url()
    assert (browser.get(page).status_code, api.get("/api/v1/people/").status_code) == (200, 200)

    browser_of(admin).post(reverse("accounts:revoke", args=[auditor.user.pk]), {"roles": ["auditor"]})

    assert (browser.get(page).status_code, api.get("/api/v1/people/").status_code) == (403, 403)
    assert signed_in_as(browser) == "auditor"
    [entry] = entries("account.revoke")
    assert (entry.before, entry.after) == ({"roles": ["auditor"]}, {"roles": []})


def test_sessions_and_tokens_stay_dead_after_reactivation(admin, auditor):
    browser, api = browser_of(auditor), api_of(auditor)

    access.deactivate(admin, user_id=auditor.user.pk)
    refused = sign_in("auditor")
    assert signed_in_as(refused) is None
    access.reactivate(admin, user_id=auditor.user.pk)

    assert signed_in_as(browser) is None
    assert api.get("/api/v1/me/").status_code == 401
    assert entries("account.sign_in")[0].details == {"code": "deactivated"}
    assert signed_in_as(sign_in("auditor")) == "auditor"


def test_removing_the_last_approver_warns_before_and_after_but_goes_ahead(admin, approver):
    browser, url = browser_of(admin), reverse("accounts:deactivate", args=[approver.user.pk])

    assert "Too few approvers would be left" in browser.get(url).text
    assert "No request can be approved" in browser.post(url, follow=True).text
    assert roles_of(approver.user) == set()
    assert "Too few approvers" in browser.get(reverse("accounts:people")).text


def test_no_warning_while_the_quorum_can_be_reached(admin, approver, second_approver):
    assert access.revoke_roles(admin, user_id=approver.user.pk, roles=["approver"]) == ""
    assert "grant_role" in access.revoke_roles(admin, user_id=second_approver.user.pk, roles=["approver"])


def test_an_approver_who_is_the_only_requester_does_not_count(db):
    person("both", "admin", "approver")
    assert not reach().reachable

    person("operator", "operator")
    assert reach().reachable


def test_a_viewer_sees_who_can_approve_and_no_addresses(viewer, approver):
    page = browser_of(viewer).get(reverse("accounts:people"))

    assert page.context["reach"].approvers == [approver.user]
    assert "@example.com" not in page.text


def test_the_list_of_people_takes_a_fixed_number_of_queries(admin):
    browser = browser_of(admin)

    def queries_with(numbers):
        for number in numbers:
            person(f"member{number}", "operator", "approver")
            invite(admin, name=f"guest{number}", email=f"guest{number}@example.com")
        browser.get(reverse("accounts:people"))
        with CaptureQueriesContext(connection) as queries:
            assert f"guest{numbers[-1]}" in browser.get(reverse("accounts:people")).text
        return len(queries)

    assert queries_with([1]) == queries_with([2, 3, 4, 5])
