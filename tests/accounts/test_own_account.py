from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from approvals.errors import Forbidden
from retention.accounts import access, credentials, second_factor, tokens
from retention.accounts.models import Token, User
from retention.core.actors import SHELL, Channel
from tests.accounts.steps import (
    NEW_PASSWORD,
    TOTP_SECRET,
    choose_password,
    code,
    enrol,
    entries,
    invited,
    link_in,
    open_link,
    sign_in,
    signed_in_as,
    whole_history,
)
from tests.support.installation import PASSWORD
from tests.support.people import api_of, browser_of


def forget(email):
    return Client().post(reverse("accounts:forgot_password"), {"email": email}, follow=True)


def status_with(token):
    return Client().get("/api/v1/me/", HTTP_AUTHORIZATION=f"Bearer {token}").status_code


def test_a_new_password_leaves_nothing_to_whoever_knew_the_old_one(viewer, deliver):
    mine, theirs, their_api = sign_in("viewer"), sign_in("viewer"), api_of(viewer)
    credentials.change_email(viewer, email="theirs@example.com")
    [their_mail] = deliver()

    mine.post(reverse("accounts:change_password"), {"password": NEW_PASSWORD, "again": NEW_PASSWORD})

    assert (signed_in_as(mine), signed_in_as(theirs)) == ("viewer", None)
    assert their_api.get("/api/v1/me/").status_code == 401
    assert open_link(link_in(their_mail)).answer.status_code == 410
    assert signed_in_as(sign_in("viewer", NEW_PASSWORD)) == "viewer"
    assert entries("account.change_password")[0].details == {"through": "own_page", "tokens_revoked": 1}


@pytest.mark.parametrize("page", ["change_password", "change_email", "new_token", "add_totp"])
def test_an_old_session_signs_in_again_and_comes_back(viewer, page):
    client, url = sign_in("viewer"), reverse(f"accounts:{page}")

    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        confirm = client.get(url).url
        assert client.post(confirm, {"password": "wrong"}).status_code == 400
        assert client.get(url).url == confirm
        assert client.post(confirm, {"password": PASSWORD}).url == url
        assert client.get(url).status_code == 200


@pytest.mark.parametrize("weaker", [{"channel": Channel.API}, {"signed_in_at": None}])
def test_the_services_demand_a_recent_sign_in_themselves(viewer, weaker):
    actor = replace(viewer, **weaker)
    for attempt in (
        lambda: credentials.change_password(actor, password=NEW_PASSWORD),
        lambda: credentials.change_email(actor, email="new@example.com"),
        lambda: tokens.issue_token(actor, user_id=viewer.user.pk, label="Report"),
        lambda: second_factor.add_totp(actor, secret=TOTP_SECRET, code=code()),
        lambda: second_factor.remove_totp(actor),
        lambda: second_factor.renew_recovery_codes(actor),
    ):
        with pytest.raises(Forbidden):
            attempt()


def test_a_reset_by_email_works_once_and_reveals_no_account(viewer, deliver):
    known, unknown = forget("Viewer@example.com"), forget("nobody@example.com")
    [message] = deliver()

    assert list(map(str, known.context["messages"])) == list(map(str, unknown.context["messages"])) != []
    assert signed_in_as(sign_in("viewer")) == "viewer"
    client = open_link(link_in(message))
    choose_password(client)
    assert signed_in_as(client) == "viewer"
    assert open_link(link_in(message)).answer.status_code == 410
    assert link_in(message).partition("#")[2] not in whole_history()


def test_a_reset_by_email_does_not_skip_the_second_factor(viewer, deliver):
    enrol(viewer)
    forget("viewer@example.com")
    client = open_link(link_in(deliver()[0]))

    assert choose_password(client).url == reverse("mfa_authenticate")
    assert signed_in_as(client) is None


def test_no_reset_goes_to_an_address_that_only_the_admin_vouched_for(admin, request):
    invited(admin, "colleague", "alias-of-the-admin@example.com")
    deliver = request.getfixturevalue("deliver")

    forget("alias-of-the-admin@example.com")

    assert deliver() == []


def test_no_reset_for_an_account_that_is_deactivated_or_has_no_password(viewer, operator, deliver):
    access.deactivate(SHELL, user_id=viewer.user.pk)
    operator.user.set_unusable_password()
    operator.user.save()

    forget("viewer@example.com"), forget("operator@example.com")

    assert deliver() == []


def test_resets_are_rate_limited(viewer, deliver):
    assert [forget("viewer@example.com").status_code for _ in range(4)] == [200, 200, 200, 409]


def test_a_new_address_counts_once_its_owner_confirms_it(viewer, operator, deliver):
    browser, follow = browser_of(viewer), reverse("accounts:follow_link")
    browser.post(reverse("accounts:change_email"), {"email": "new@example.com"})
    [message] = deliver()
    assert message.to == ["new@example.com"]

    assert open_link(link_in(message)).post(follow).url.startswith(reverse("account_login"))
    assert open_link(link_in(message), browser_of(operator)).post(follow).status_code == 403
    assert User.objects.get(username="viewer").email == "viewer@example.com"

    open_link(link_in(message), browser).post(follow)
    assert User.objects.get(username="viewer").email == "new@example.com"
    assert entries("account.change_email")[0].before["email"] == "viewer@example.com"


def test_another_accounts_address_is_refused(viewer, approver):
    page = browser_of(viewer).post(reverse("accounts:change_email"), {"email": "approver@example.com"})

    assert list(page.context["form"].errors) == ["email"]


def test_a_token_is_shown_once_stored_as_a_digest_and_expires(viewer):
    browser = browser_of(viewer)
    page = browser.post(reverse("accounts:new_token"), {"label": "<b>Report</b>", "days": 2})
    secret = page.context["secret"]

    assert secret in page.text
    assert "no-store" in page["Cache-Control"]
    assert status_with(secret) == 200
    listed = browser.get(reverse("accounts:me")).text
    assert "&lt;b&gt;Report" in listed
    assert secret not in listed + str(list(Token.objects.values())) + whole_history()
    assert Token.objects.get().last_used_at
    with time_machine.travel(timezone.now() + timedelta(days=2, seconds=1)):
        assert status_with(secret) == 401


def test_only_its_owner_makes_or_revokes_a_token(viewer, admin):
    with pytest.raises(Forbidden):
        tokens.issue_token(admin, user_id=viewer.user.pk, label="Borrowed")
    secret = tokens.issue_token(viewer, user_id=viewer.user.pk, label="Report")
    url = reverse("accounts:revoke_token", args=[Token.objects.get().pk])

    assert browser_of(admin).post(url).status_code == 404
    assert status_with(secret) == 200
    browser_of(viewer).post(url)
    assert status_with(secret) == 401


@pytest.mark.parametrize("token", ["", "wrong", "a b", "\xff\xfe", "a\x00b", "x" * 5000])
def test_a_malformed_token_is_401(db, token):
    assert status_with(token) == 401


def test_a_browser_session_is_no_token_and_a_token_is_no_session(viewer):
    assert browser_of(viewer).get("/api/v1/me/").status_code == 401
    assert api_of(viewer).get(reverse("accounts:me")).status_code == 302
