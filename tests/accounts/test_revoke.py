import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from retention.accounts import access
from retention.accounts.invitations import invite
from retention.accounts.roles import reach, roles_of
from tests.accounts.steps import entries, sign_in, signed_in_as
from tests.support.people import api_of, browser_of, person
from tests.support.reading import form_values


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


@pytest.mark.parametrize(("action", "body"), [("deactivate", {}), ("revoke", {"roles": ["admin"]})])
def test_the_only_admin_stays_until_there_is_another(admin, action, body):
    browser, address = browser_of(admin), f"/people/{admin.user.pk}/{action}/"
    access.deactivate(admin, user_id=person("former", "admin").user.pk)

    page, answer = browser.post(address, body), api_of(admin).post(f"/api/v1{address}", body)

    assert page.status_code == 409 and "the only admin" in page.text
    assert (answer.status_code, answer.json()["code"]) == (409, "last_admin")
    assert "the only admin" in browser.get(admin.user.get_absolute_url()).text
    person("next", "admin")
    assert browser.post(address, body).status_code == 302
    assert roles_of(admin.user) == set()


@pytest.mark.parametrize("action", ["grant", "revoke", "deactivate", "reactivate"])
def test_a_form_comes_back_if_the_accounts_roles_have_changed(admin, action):
    colleague = person("colleague", "viewer", "operator").user
    if action == "reactivate":
        access.deactivate(admin, user_id=colleague.pk)
    browser, address = browser_of(admin), reverse(f"accounts:{action}", args=[colleague.pk])
    typed = {"roles": ["auditor" if action == "grant" else "viewer"], "reason": "Moved to another team"}
    form = {**form_values(browser.get(address)), **typed}
    access.revoke_roles(admin, user_id=colleague.pk, roles=["operator"])
    done = len(entries(f"account.{action}", outcome="ok"))

    again = browser.post(address, form)

    assert again.status_code == 409 and len(entries(f"account.{action}", outcome="ok")) == done
    assert form_values(again)["reason"] == [typed["reason"]]
    assert browser.post(address, form_values(again)).status_code == 302


def test_deactivating_comes_back_if_the_person_has_become_the_last_approver(admin, approver, second_approver):
    browser, address = browser_of(admin), reverse("accounts:deactivate", args=[approver.user.pk])
    form = form_values(browser.get(address))
    access.deactivate(admin, user_id=second_approver.user.pk)

    assert browser.post(address, form).status_code == 409
    assert roles_of(approver.user)
