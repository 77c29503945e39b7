"""Every route, by every method, as every role."""

import json
from http.cookies import SimpleCookie

import pytest
from django.db import transaction
from django.test import Client
from django.urls import path, reverse
from django.utils.http import urlencode

from retention.accounts.models import Role, Token, User
from retention.audit.models import Entry
from retention.config import urls
from tests.security.permissions import ANYONE, RULES, VIEWER
from tests.security.routes import ConsoleInUse, all_routes
from tests.support.people import browser_of, person

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
# With no provider configured, no link in hand and no worker running.
EXPECTED_TROUBLE = {
    "accounts:sso": 404,
    "openid_connect_callback": 404,
    "accounts:follow_link": 410,
    "readyz": 503,
}


def without_a_rule(patterns=None):
    return {route.name for route in all_routes(patterns)} - {name for name, _method in RULES}


def test_every_route_has_a_rule_and_every_rule_a_route():
    names = [route.name for route in all_routes()]

    assert not without_a_rule(), "Say who may use these, in tests/security/permissions.py."
    assert sorted(names) == sorted({name for name, _method in RULES})


def test_a_new_route_has_none():
    assert without_a_rule([*urls.urlpatterns, path("new/", print, name="new")]) == {"new"}


class Caller:
    """One person, with a browser session and an API token."""

    def __init__(self, actor=None):
        self.user = actor and actor.user
        self.cookies = browser_of(actor).cookies if actor else SimpleCookie()
        token = actor and Token.objects.create(actor.user, label="Tests")[1]
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}


@pytest.fixture
def console(queue, operator, approver, admin):
    return ConsoleInUse(queue, operator, approver, admin)


@pytest.fixture
def everything(db):
    return Caller(person("everything", *Role.values))


@pytest.fixture
def call(console, client):
    """The answer, and whether anything but a refusal was audited. Every change is rolled back."""

    def send(caller, route, method, *, by_token=None, client=client):
        by_token = route.is_api if by_token is None else by_token
        client.cookies = SimpleCookie({} if by_token else caller.cookies)
        address, given = console.address(route, caller.user), console.input_for(route)
        if method in ("GET", "HEAD"):
            address, body = f"{address}?{urlencode(given)}", ()
        elif route.is_api:
            body = (json.dumps(given), "application/json")
        else:
            body = (urlencode(given), "application/x-www-form-urlencoded")
        done, undo = Entry.objects.exclude(outcome="refused"), transaction.savepoint()
        before = done.count()
        answer = client.generic(method, address, *body, headers=caller.headers if by_token else {})
        answer.changed = done.count() > before
        transaction.savepoint_rollback(undo)
        return answer

    return send


def is_sent_to_sign_in(answer):
    return answer.status_code == 401 or answer.get("Location", "").startswith(f"{reverse('account_login')}?")


def served():
    return [(route, method) for route in all_routes() for method in METHODS if (route.name, method) in RULES]


def guarded():
    return [(route, method) for route, method in served() if RULES[route.name, method] is not ANYONE]


@pytest.mark.servers
@pytest.mark.parametrize("who", [*Role.values, "superuser", "a stranger"])
def test_each_route_opens_to_its_roles_and_no_other(request, call, who):
    if who in Role.values:
        caller = Caller(request.getfixturevalue(who))
    else:
        caller = Caller(person(who, is_superuser=True, is_staff=True) if who == "superuser" else None)
    wrong = []

    for route, method in served():
        allowed, answer = RULES[route.name, method], call(caller, route, method)
        if allowed is ANYONE:
            right = answer.status_code in (200, 302, 400, EXPECTED_TROUBLE.get(route.name))
        elif who in allowed:
            right = answer.status_code in (200, 201, 202, 204, 302, 400, 409) and not is_sent_to_sign_in(
                answer
            )
        elif caller.user is None or not allowed:
            right = is_sent_to_sign_in(answer) and not answer.changed
        else:
            right = answer.status_code == 403 and not answer.changed
        if not right:
            wrong.append(f"{method} {route.name}: {answer.status_code}")

    assert not wrong, ", ".join(wrong)


@pytest.mark.servers
def test_a_method_without_a_rule_is_not_served(call, everything):
    unruled = [(r, method) for r in all_routes() for method in METHODS if (r.name, method) not in RULES]
    region = Client(headers={"HX-Request": "true"})  # its error pages are quicker to draw
    wrong = [f"{m} {r.name}" for r, m in unruled if call(everything, r, m, client=region).status_code != 405]

    assert not wrong, ", ".join(wrong)


@pytest.mark.servers
def test_head_is_guarded_like_get_and_get_changes_nothing(call, viewer, everything):
    caller, pages = Caller(viewer), [route for route, method in guarded() if method == "GET"]
    closed = [route for route in pages if RULES[route.name, "GET"] and not RULES[route.name, "GET"] >= VIEWER]
    downloads = {"api:export-rows", "api:export-tar", "api:audit-csv", "api:audit-jsonl"}  # each is audited

    assert {call(caller, route, "HEAD").status_code for route in closed} == {403}
    assert {route.name for route in pages if call(everything, route, "GET").changed} == downloads


@pytest.mark.servers
def test_a_deactivated_account_opens_nothing(call, everything):
    # Only the flag: the service would also end its session and delete its token.
    User.objects.filter(pk=everything.user.pk).update(is_active=False)

    assert [f"{m} {r.name}" for r, m in guarded() if not is_sent_to_sign_in(call(everything, r, m))] == []


@pytest.mark.servers
def test_a_session_opens_no_api_route_and_a_token_no_page(call, everything):
    crossed = {
        r.name for r, m in guarded() if not is_sent_to_sign_in(call(everything, r, m, by_token=not r.is_api))
    }

    assert crossed == {"api:schema"}


@pytest.mark.servers
def test_every_form_needs_its_csrf_token(call, everything):
    strict = Client(enforce_csrf_checks=True)
    forms = [route for route, method in served() if method == "POST" and not route.is_api]

    assert [
        r.name for r in forms if "out of date" not in call(everything, r, "POST", client=strict).text
    ] == []
