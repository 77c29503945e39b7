import logging
from datetime import timedelta

import pytest
import time_machine
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.urls import reverse
from django.utils import timezone

from retention.accounts import credentials, people
from retention.accounts.chores import prune_expired
from retention.accounts.models import CacheEntry, Token
from retention.core.actors import SHELL
from tests.accounts.steps import (
    NEW_PASSWORD,
    STRANGER,
    choose_password,
    entries,
    link_in,
    open_link,
    sign_in,
    signed_in_as,
    whole_history,
)
from tests.support.installation import PASSWORD
from tests.support.people import api_of, person

pytestmark = pytest.mark.django_db


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now(), tick=False) as traveller:
        yield lambda **span: traveller.shift(timedelta(**span))


def test_signing_in_and_out_is_audited(viewer):
    client = sign_in("viewer", REMOTE_ADDR="192.0.2.7")
    client.post(reverse("account_logout"))

    assert signed_in_as(client) is None
    [entry] = entries("account.sign_in")
    assert (entry.actor, entry.address, entry.outcome) == ("viewer", "192.0.2.7", "ok")
    assert entries("account.sign_out")[0].actor == "viewer"


def test_a_sign_in_that_cannot_be_audited_does_not_happen(viewer, client, monkeypatch):
    def broken(*args, **kwargs):
        raise RuntimeError

    monkeypatch.setattr("retention.accounts.adapter.record", broken)
    client.raise_request_exception = False

    assert sign_in("viewer", client=client).answer.status_code == 500
    assert signed_in_as(client) is None


def test_a_password_typed_as_a_name_is_recorded_nowhere(viewer, caplog):
    caplog.set_level(logging.DEBUG)

    unknown, wrong = sign_in("Tr0ub4dor-and-3"), sign_in("viewer", "not the password")

    assert unknown.answer.context["form"].errors == wrong.answer.context["form"].errors
    assert [(e.subject, e.details["code"]) for e in entries("account.sign_in", outcome="refused")] == [
        ("account", "unknown_name"),
        (f"account:{viewer.user.pk}", "wrong_password"),
    ]
    recorded = (whole_history() + caplog.text + str(list(CacheEntry.objects.values()))).lower()
    assert "tr0ub4dor" not in recorded
    assert "not the password" not in recorded


def test_five_failures_lock_a_name_whatever_the_address_host_or_case(viewer, operator, clock):
    for n, name in enumerate(["viewer", "Viewer", "VIEWER", " viewer", "viewer"]):
        sign_in(name, "wrong", REMOTE_ADDR=f"192.0.2.{n}", HTTP_HOST=f"localhost:{8000 + n}")

    for _ in range(3):
        assert "Too many failed attempts" in sign_in("viewer").answer.text
    assert [e.details["code"] for e in entries("account.sign_in")].count("rate_limited") == 1
    assert signed_in_as(sign_in("operator")) == "operator"
    clock(minutes=6)
    assert signed_in_as(sign_in("viewer")) == "viewer"


def test_one_address_cannot_try_name_after_name(viewer, settings):
    settings.ACCOUNT_RATE_LIMITS = {**settings.ACCOUNT_RATE_LIMITS, "login_failed": "3/5m/ip,5/5m/key"}
    for n in range(3):
        sign_in(f"name{n}", REMOTE_ADDR="192.0.2.1", HTTP_X_FORWARDED_FOR=f"198.51.100.{n}")

    assert signed_in_as(sign_in("viewer", REMOTE_ADDR="192.0.2.1")) is None
    assert signed_in_as(sign_in("viewer", REMOTE_ADDR="192.0.2.2")) == "viewer"


@pytest.mark.parametrize("form", [{}, {"login": "x" * 9999, "password": "b"}])
def test_nonsense_gets_the_form_again(client, form):
    assert client.post(reverse("account_login"), form).context["form"].errors


@pytest.mark.parametrize(
    "target", ["https://elsewhere.example/", "//elsewhere.example/", "/\\elsewhere.example", "a"]
)
def test_signing_in_again_never_leaves_the_console(viewer, target):
    answer = sign_in("viewer").post(reverse("accounts:confirm"), {"password": PASSWORD, "next": target})

    assert answer.url == "/"


@pytest.mark.parametrize("path", ["signup", "email", "password/reset", "password/set", "3rdparty", "2fa"])
def test_allauths_own_account_pages_are_not_mounted(viewer, path):
    assert sign_in("viewer").get(f"/accounts/{path}/").status_code == 404


def test_an_idle_session_ends_even_while_a_page_polls(viewer, clock):
    client = sign_in("viewer")
    clock(minutes=59)
    assert client.get(reverse("accounts:me"), headers={"HX-Request": "true"}).status_code == 200

    clock(minutes=2)

    assert signed_in_as(client) is None
    assert entries("account.sign_out")[0].details == {"why": "idle"}


def test_a_busy_session_ends_after_twelve_hours(viewer, clock):
    client = sign_in("viewer")
    for _ in range(14):
        clock(minutes=50)
        assert signed_in_as(client) == "viewer"

    clock(minutes=21)

    assert signed_in_as(client) is None
    assert entries("account.sign_out")[0].details == {"why": "expired"}


def test_requiring_single_sign_on_ends_password_sessions_and_refuses_passwords(viewer, settings):
    client = sign_in("viewer")

    settings.RETENTION_REQUIRE_SSO = True

    assert signed_in_as(client) is None
    refused = sign_in("viewer")
    assert "Passwords are switched off" in refused.answer.text
    assert signed_in_as(refused) is None


def test_the_chore_prunes_only_what_has_expired(viewer, clock):
    def fill():
        sign_in("viewer")
        api_of(viewer)
        cache.set(str(timezone.now()), 1)

    fill()
    clock(days=1)
    fill()
    live = CacheEntry.objects.filter(expires_at__gt=timezone.now()).count()
    assert CacheEntry.objects.count() > live

    prune_expired()

    assert (Session.objects.count(), Token.objects.count(), CacheEntry.objects.count()) == (1, 1, live)


def test_the_cache_adds_once_and_ignores_a_row_that_it_did_not_sign(clock):
    assert (cache.add("lock", 1, 10), cache.add("lock", 2, 10), cache.get("lock")) == (True, False, 1)
    clock(seconds=11)
    assert (cache.get("lock"), cache.add("lock", 3, None), cache.get("lock")) == (None, True, 3)

    CacheEntry.objects.update(value="gARLBC4=:unsigned")

    assert cache.get("lock") is None


@pytest.mark.parametrize("way", ["mail", "shell"])
def test_a_new_password_ends_a_lockout(viewer, deliver, way):
    for _ in range(5):
        sign_in("viewer", "wrong")
    assert "Too many failed attempts" in sign_in("viewer").answer.text

    if way == "mail":
        credentials.ask_for_reset(STRANGER, email="viewer@example.com")
        assert "Too many failed attempts" in sign_in("viewer").answer.text
        choose_password(open_link(link_in(deliver()[0])))
    else:
        people.reset_sign_in(SHELL, user_id=viewer.user.pk, password=NEW_PASSWORD)

    assert signed_in_as(sign_in("viewer", NEW_PASSWORD)) == "viewer"


@pytest.mark.parametrize("asked", ["", "/", "/policies/"])
def test_an_account_with_no_role_arrives_at_its_own_page(db, client, asked):
    person("newcomer")
    form = {"login": "newcomer", "password": PASSWORD, "next": asked}

    page = client.post(reverse("account_login"), form, follow=True)

    assert page.status_code == 200 and "You have no role" in page.text
