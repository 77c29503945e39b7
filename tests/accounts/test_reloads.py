"""A reload repeats nothing, and coming back to the address of an action gives its page."""

from datetime import timedelta

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from retention.accounts import invitations
from retention.accounts.assurance import has_totp
from retention.accounts.models import Token
from retention.audit.models import Entry
from tests.accounts.steps import NEW_PASSWORD, code, enrol, entries, sign_in
from tests.security.permissions import RULES
from tests.security.routes import ConsoleInUse, all_routes
from tests.support.browser import check_page, press, see
from tests.support.installation import PASSWORD
from tests.support.people import browser_of, person
from tests.support.reading import elements, form_values

AS_BROWSER = {"Accept": "text/html,*/*;q=0.8"}


@pytest.fixture
def everything(db):
    return person("everything", "admin", "operator", "approver", "auditor", "payload_reader")


@pytest.fixture
def later(time_machine):
    return lambda: time_machine.move_to(timezone.now() + timedelta(minutes=16))


@pytest.mark.parametrize(
    ("address", "fields", "page"),
    [
        ("/accounts/me/tokens/new/", {"label": "Report", "days": 2}, "/accounts/me/"),
        ("/accounts/me/authenticator/codes/", {}, "/accounts/me/"),
        ("/people/invite/", {"name": "guest", "email": "guest@example.com", "role": "viewer"}, "/people/"),
        ("/people/invitations/{invitation}/resend/", {}, "/people/"),
        ("/jobs/dlq/reveal/?id=job-1", {"id": "job-1"}, "/jobs/dlq/?id=job-1"),
    ],
)
def test_a_form_that_is_sent_again_acts_once(everything, queue, later, address, fields, page):
    enrol(everything)
    queue.add("dlq", id="job-1")
    sent = invitations.invite(everything, name="newcomer", email="newcomer@example.com")
    browser, address = browser_of(everything), address.format(invitation=sent.invitation.pk)
    form = {**fields, "csrfmiddlewaretoken": form_values(browser.get("/accounts/me/"))["csrfmiddlewaretoken"]}
    assert browser.post(address, form).status_code == 200
    recorded = Entry.objects.count()

    later()
    again = browser.post(address, form, follow=True)

    assert again.redirect_chain[-1][0] == page and "done already" in again.text
    assert Entry.objects.count() == recorded


def test_a_form_that_was_refused_can_be_sent_again(viewer):
    browser, address = browser_of(viewer), reverse("accounts:new_token")
    form = form_values(browser.get(address))

    assert browser.post(address, form).status_code == 400
    assert browser.post(address, {**form, "label": "Report"}).context["secret"]


def test_the_address_of_every_action_leads_a_browser_to_a_page(queue, operator, approver, admin, everything):
    console, browser = ConsoleInUse(queue, operator, approver, admin), browser_of(everything)
    actions = [r for r in all_routes() if not r.is_api and (r.name, "GET") not in RULES]
    recorded = Entry.objects.count()

    statuses = {
        route.name: browser.get(
            console.address(route), console.input_for(route), headers=AS_BROWSER, follow=True
        ).status_code
        for route in actions
    }

    assert "jobs:job_reveal" in statuses and statuses == dict.fromkeys(statuses, 200)
    assert Entry.objects.count() == recorded


def test_a_button_pressed_after_the_session_ended_says_so_and_leads_to_its_page(admin):
    browser = Client(headers=AS_BROWSER)
    asked = browser.post(reverse("notifications:test"), follow=True)
    assert "nothing was changed" in asked.text

    form = {"login": "admin", "password": PASSWORD, "next": asked.context["next"]}
    page = browser.post(reverse("account_login"), form, follow=True)

    assert (page.status_code, page.redirect_chain[-1][0]) == (200, reverse("notifications:list"))


@pytest.mark.parametrize(
    ("route", "fields", "action"),
    [
        ("remove_totp", {}, "account.remove_totp"),
        ("renew_codes", {}, "account.renew_codes"),
        ("new_token", {"label": "Report", "days": 2}, "token.issue"),
        ("change_email", {"email": "new@example.com"}, "account.change_email"),
    ],
)
def test_what_was_asked_for_is_done_after_confirming(viewer, later, route, fields, action):
    enrol(viewer)
    browser = browser_of(viewer)
    later()
    confirm = browser.post(reverse(f"accounts:{route}"), fields).url
    assert "what you asked for" in browser.get(confirm).text and not entries(action)

    page = browser.post(confirm, {"password": PASSWORD, "code": code()}, follow=True)
    browser.post(elements(page, "form")[0]["action"], form_values(page))

    assert len(entries(action, outcome="ok")) == 1
    assert browser.get(reverse("accounts:resume")).url == reverse("accounts:me")


def test_an_abandoned_action_is_not_done_after_confirming_for_another(viewer, later):
    browser = sign_in("viewer")
    later()
    browser.post(reverse("accounts:new_token"), {"label": "Report", "days": 2})

    browser.post(reverse("accounts:confirm"), {"password": PASSWORD, "next": "/requests/"})

    assert browser.get(reverse("accounts:resume")).url == reverse("accounts:me")


def test_a_new_password_never_waits_in_the_session(viewer, later):
    browser, address = sign_in("viewer"), reverse("accounts:change_password")
    later()
    asked = browser.post(address, {"password": NEW_PASSWORD, "again": NEW_PASSWORD}, follow=True)

    assert "fill in the form again" in asked.text and asked.context["next"] == address
    assert NEW_PASSWORD not in str(dict(browser.session))


@pytest.mark.journey
def test_in_a_browser(page_of, everything, queue, monkeypatch):
    [recovery_code, *_] = enrol(everything)
    queue.add("dlq", id="order/7?a=b&c #1")
    page = page_of(everything)

    def confirm_button(name):
        press(page, name)
        page.get_by_role("alertdialog").get_by_role("button", name=name).click()

    page.goto("/accounts/me/tokens/new/")
    page.locator("[name=label]").fill("Report")
    press(page, "Make the token")
    see(page, "Copy your token now")
    page.reload()
    see(page, "done already")
    assert Token.objects.count() == 1

    page.goto("/jobs/dlq/?id=order/7%3Fa%3Db%26c%20%231")
    press(page, "Reveal")
    see(page, "you revealed this job")
    page.locator(".account-button").click()
    press(page, "Dark")
    see(page, "The payload is hidden")
    assert page.get_attribute("html", "data-theme") == "dark"

    page.goto("/accounts/me/")
    with monkeypatch.context() as patch:
        patch.setattr("retention.accounts.assurance.RECENT", timedelta(0))
        confirm_button("Remove the app")
        see(page, "what you asked for")
    check_page(page)
    page.locator("[name=password]").fill(PASSWORD)
    page.locator("[name=code]").fill(recovery_code)
    press(page, "Confirm")
    see(page, "Your authenticator app is removed")
    assert not has_totp(everything.user)

    page.goto("/api/v1/schema/")
    with page.expect_download() as download:
        page.get_by_role("link", name="OpenAPI").click()
    assert download.value.path().read_text().startswith('{"openapi"')
