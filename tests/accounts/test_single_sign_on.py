import time

import pytest
from django.test import Client
from django.urls import reverse

from approvals import decisions
from retention.accounts import access, credentials, invitations, people
from retention.accounts.models import Identity, User
from retention.accounts.roles import granted
from retention.core import shares
from retention.core.actors import SHELL
from tests.accounts.steps import (
    STRANGER,
    choose_password,
    code,
    enrol,
    entries,
    link_in,
    open_link,
    signed_in_as,
)
from tests.support.installation import free_port, wait_for
from tests.support.people import browser_of
from tests.support.receivers import dripping_server

pytestmark = [
    pytest.mark.servers,
    pytest.mark.django_db,
    pytest.mark.filterwarnings("ignore:get_jwt_config:DeprecationWarning"),  # the test provider's own
]


def invitation(admin):
    return invitations.invite(admin, name="colleague", email="colleague@example.com").url


def connect(provider, actor):
    """The provider's subject is the account's name."""
    provider.know(actor.name, email=actor.user.email)
    assert provider.visit(actor.name, browser_of(actor), intent="connect").answer.status_code == 302
    actor.user.refresh_from_db()


@pytest.mark.parametrize("claim", ["email", "preferred_username"])
def test_an_invitation_is_accepted_by_the_invited_identity(provider, admin, claim):
    provider.know("s1", **{claim: "Colleague@Example.com"}, roles=["admin"], groups=["approver"])

    client = provider.visit("s1", open_link(invitation(admin)), intent="link")

    user = User.objects.get(username=signed_in_as(client))
    assert (user.username, granted(user), user.has_usable_password()) == ("colleague", ["viewer"], False)
    assert provider.asked["code_challenge_method"] == "S256"
    later = provider.visit("s1", to="/people/")
    assert (later.answer.url, signed_in_as(later)) == ("/people/", "colleague")
    assert entries("account.sign_in")[-1].details["method"] == "sso"


@pytest.mark.parametrize(
    "claims",
    [{"email": "someone-else@example.com"}, {"email": "colleague@example.com", "email_verified": False}],
)
def test_the_link_is_not_enough_for_another_identity(provider, admin, claims):
    url = invitation(admin)
    provider.know("s1", **claims)

    assert provider.visit("s1", open_link(url), intent="link").answer.status_code == 403
    assert not User.objects.filter(username="colleague").exists()
    assert open_link(url).answer.status_code == 200


def test_a_claimed_address_opens_neither_an_account_nor_an_invitation(provider, admin):
    invitation(admin)
    for address in ("admin@example.com", "colleague@example.com"):
        provider.know("s1", email=address, email_verified=True, preferred_username="admin")
        for intent in ("sign_in", "link", "confirm"):
            assert signed_in_as(provider.visit("s1", intent=intent)) is None

    assert (User.objects.count(), Identity.objects.count()) == (1, 0)
    assert entries("account.sign_in")[0].details == {"code": "unknown_identity"}


def test_one_identity_cannot_open_two_accounts(provider, admin):
    connect(provider, admin)
    provider.know("admin", email="colleague@example.com")

    assert provider.visit("admin", open_link(invitation(admin)), intent="link").answer.status_code == 409
    assert User.objects.count() == 1


def test_a_subject_is_case_sensitive(provider, admin):
    connect(provider, admin)
    provider.know("Admin", email="admin@example.com")

    assert signed_in_as(provider.visit("Admin")) is None


def test_connecting_another_identity_shuts_the_first_out(provider, viewer):
    connect(provider, viewer)
    earlier = provider.visit("viewer")
    provider.know("s2", email="viewer@example.com")

    mine = provider.visit("s2", browser_of(viewer), intent="connect")

    assert (signed_in_as(mine), signed_in_as(earlier)) == ("viewer", None)
    assert signed_in_as(provider.visit("viewer")) is None


def test_a_password_reset_link_cannot_attach_an_identity(provider, viewer, deliver):
    credentials.ask_for_reset(STRANGER, email="viewer@example.com")
    provider.know("s1", email="viewer@example.com")

    assert signed_in_as(provider.visit("s1", open_link(link_in(deliver()[0])), intent="link")) is None


def test_where_it_is_required_the_shells_link_connects_it_and_sets_no_password(provider, admin, settings):
    settings.RETENTION_REQUIRE_SSO = True
    provider.know("s1", email="admin@example.com")
    client = open_link(people.reset_sign_in(SHELL, user_id=admin.user.pk, link=True))

    assert choose_password(client).status_code == 403
    assert signed_in_as(provider.visit("s1", client, intent="link")) == "admin"


def test_where_it_is_required_an_invitation_takes_no_password(provider, admin, settings):
    settings.RETENTION_REQUIRE_SSO = True

    assert choose_password(open_link(invitation(admin))).status_code == 403
    assert User.objects.count() == 1


def test_deactivation_and_the_second_factor_still_apply(provider, viewer, operator):
    connect(provider, viewer), connect(provider, operator)
    access.deactivate(SHELL, user_id=operator.user.pk)
    enrol(viewer)

    assert signed_in_as(provider.visit("operator")) is None
    client = provider.visit("viewer")
    assert signed_in_as(client) is None
    client.post(reverse("mfa_authenticate"), {"code": code(steps_ahead=1)})
    assert signed_in_as(client) == "viewer"
    assert entries("account.sign_in")[-1].details == {"method": "sso", "second_factor": "totp"}


@pytest.mark.parametrize("auth_time", [None, int(time.time()) - 3600], ids=["no time", "an hour ago"])
def test_a_silent_sign_in_cannot_approve_until_the_provider_has_asked_again(
    provider, admin, approver, viewer, settings, auth_time
):
    connect(provider, approver), connect(provider, admin)
    request = access.grant_roles(admin, user_id=viewer.user.pk, roles=["operator"], reason="On call now.")
    settings.RETENTION_REQUIRE_SSO = True
    provider.know("approver", auth_time=auth_time)
    client = provider.visit("approver")

    def try_to_approve():
        form = {"digest": decisions.digest(request), "confirmed": "on"}
        client.post(reverse("requests:approve", args=[request.pk]), form)
        return "operator" in granted(viewer.user)

    assert not try_to_approve()
    assert reverse("accounts:confirm") in client.get(request.get_absolute_url()).text
    assert "auth_time" in provider.visit("approver", client, intent="confirm").answer.text
    assert "as another person" in provider.visit("admin", client, intent="confirm").answer.text
    assert not try_to_approve()

    provider.know("approver")
    provider.visit("approver", client, intent="confirm", to=request.get_absolute_url())
    assert (provider.asked["prompt"], client.answer.url) == ("login", request.get_absolute_url())
    assert try_to_approve()


def test_an_answer_works_only_in_the_browser_that_asked_and_only_once(provider, viewer):
    connect(provider, viewer)
    asking, other = Client(), Client()
    back = provider.answer(asking, {"sub": "viewer"})

    other.get(back, HTTP_HOST="localhost")
    assert signed_in_as(other) is None
    assert asking.get(back, HTTP_HOST="localhost").status_code == 302
    assert asking.get(back, HTTP_HOST="localhost").status_code == 400


@pytest.mark.parametrize(
    "claims", [{"aud": "another-client"}, {"iss": "https://elsewhere.example"}, {"exp": 1}]
)
def test_an_id_token_that_is_not_for_us_now_is_refused(provider, viewer, claims):
    connect(provider, viewer)
    provider.know("viewer", **claims)

    assert provider.visit("viewer").answer.status_code == 503


def test_a_refusal_by_the_provider_gets_a_page(provider, client):
    back = provider.answer(client, {"action": "deny"})

    assert client.get(back, HTTP_HOST="localhost").status_code in (400, 403)


def test_a_provider_that_is_down_gets_a_page(provider, client, settings, caplog):
    back = provider.answer(client, {"sub": "s1"})
    settings.RETENTION_OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"

    for page in (client.get(back, HTTP_HOST="localhost"), client.post(reverse("accounts:sso"))):
        assert page.status_code == 503
        assert "could not be reached" in page.text
    assert "client-secret" not in caplog.text


def test_a_provider_that_drips_is_cut_off(provider, client, settings, monkeypatch):
    back = provider.answer(client, {"sub": "s1"})
    monkeypatch.setattr("retention.accounts.views.oidc.DEADLINE_SECONDS", 1)

    with dripping_server(b"HTTP/1.1 200 OK\r\nX-Slow: ") as calls:
        settings.RETENTION_OIDC_ISSUER = f"http://127.0.0.1:{calls.port}"
        for page in (client.get(back, HTTP_HOST="localhost"), client.post(reverse("accounts:sso"))):
            assert (page.status_code, "could not be reached" in page.text) == (503, True)
        wait_for(lambda: calls.hung_up == 2, "the console to hang up", 20)


def test_with_every_place_for_the_provider_taken_only_signing_in_is_refused(
    provider, client, admin, monkeypatch
):
    connect(provider, admin)
    back = provider.answer(client, {"sub": admin.name})
    with monkeypatch.context() as patch:
        patch.setattr(shares, "SIGN_ON", shares.Share(working=0, waiting=0, message="It is busy."))
        for page in (client.get(back, HTTP_HOST="localhost"), Client().post(reverse("accounts:sso"))):
            assert (page.status_code, "It is busy." in page.text) == (503, True)
        assert browser_of(admin).get(reverse("accounts:me")).status_code == 200

    assert client.get(back, HTTP_HOST="localhost").status_code == 302


def test_the_routes_do_not_exist_until_it_is_configured(client):
    assert client.post(reverse("accounts:sso")).status_code == 404
    assert client.get("/accounts/sso/callback/").status_code == 404


def test_what_was_asked_for_outlasts_confirming_at_the_provider(provider, viewer):
    connect(provider, viewer)
    provider.know("viewer", auth_time=None)
    client, resume = provider.visit("viewer"), reverse("accounts:resume")
    asked = client.post(reverse("accounts:new_token"), {"label": "Nightly report", "days": 2}, follow=True)
    assert asked.context["next"] == resume

    provider.know("viewer")
    provider.visit("viewer", client, intent="confirm", to=resume)

    assert client.get(client.answer.url).context["held"]["fields"] == {"label": "Nightly report", "days": "2"}
