"""A pipeline's account: tokens only, no role, and owners who cannot decide for it."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse

from retention.accounts import access, tokens
from retention.accounts.models import Link, RoleGrant, User
from retention.accounts.roles import holders, roles_of
from retention.accounts.service_accounts import add_owners, create_service_account
from retention.audit.models import Entry
from retention.core.actors import SHELL, Actor, Channel
from retention.core.errors import Forbidden
from tests.security.permissions import RULES
from tests.security.routes import all_routes
from tests.support.people import api_of, browser_of


def run(*words):
    call_command(*words, stdout=(said := StringIO()))
    return said.getvalue()


@pytest.fixture
def pipeline(operator):
    return Actor(Channel.API, create_service_account(SHELL, name="deploy", owners=["operator"]))


def test_the_host_makes_one_and_adds_owners(operator, approver, admin):
    said = run("add_user", "deploy", "--service", "--owner", "Operator", "--owner", "admin")
    user = User.objects.get(username="deploy")
    shown = api_of(admin).get(f"/api/v1/people/{user.pk}/").json()

    assert "admin, operator" in said and "Too few" not in said
    assert (shown["service"], shown["owners"], shown["roles"]) == (True, ["admin", "operator"], [])
    assert not user.has_usable_password() and not Link.objects.exists()
    assert "Too few other approvers" in run("add_owner", "deploy", "approver")
    assert Entry.objects.get(action="account.add_owner").after == {
        "owners": ["admin", "approver", "operator"]
    }
    browser = browser_of(admin)
    for page in (browser.get("/people/").text, browser.get(user.get_absolute_url()).text):
        assert "Service account" in page and approver.user.get_absolute_url() in page
        assert "Grant roles" not in page


def test_commands_refuse_what_would_make_it_a_person(pipeline):
    for words, why in {
        "add_user ci --service": "Name everyone",
        "add_user ci --service --owner nobody": "No person here",
        "add_user ci --service --owner deploy": "No person here",
        "add_user ci --service --owner operator --role approver": "no role",
        "add_user ci --service --owner operator --password-stdin": "no role",
        "add_user ci --role viewer --owner operator": "Only a service account",
        "add_user ci": "--role",
        "add_owner operator operator": "Only a service account",
        "grant_role deploy viewer": "cannot be given a role",
        "reset_sign_in deploy --link": "never signs in",
        "reset_sign_in deploy --email ci@example.com": "never signs in",
    }.items():
        with pytest.raises(CommandError, match=why):
            run(*words.split())

    assert not User.objects.filter(username="ci").exists()


def test_an_admin_gets_no_hold_on_it(pipeline, admin):
    pk = pipeline.user.pk
    granting = api_of(admin).post(f"/api/v1/people/{pk}/grant/", {"roles": ["auditor"]})

    assert (granting.status_code, granting.json()["code"]) == (409, "service_account")
    for attempt in (
        lambda: tokens.issue_token(admin, user_id=pk, label="Mine"),
        lambda: tokens.issue_token(pipeline, user_id=pk, label="Another"),
        lambda: add_owners(admin, user_id=pk, owners=["admin"]),
        lambda: create_service_account(admin, name="mine", owners=["operator"]),
    ):
        with pytest.raises(Forbidden):
            attempt()
    api = api_of(pipeline)
    access.deactivate(admin, user_id=pk)
    assert not roles_of(pipeline.user)
    access.reactivate(admin, user_id=pk)
    assert api.get("/api/v1/me/").status_code == 401


def test_a_stray_role_or_session_gives_it_nothing(pipeline):
    RoleGrant.objects.create(user=pipeline.user, role="approver")

    assert roles_of(pipeline.user) == {"viewer"}
    assert not holders("approver").exists()
    assert browser_of(pipeline).get("/policies/")["Location"].startswith("/accounts/login/")


@pytest.mark.large
def test_it_reads_what_a_viewer_reads_and_changes_only_policy_sets(pipeline, queue):
    api, opened, expected = api_of(pipeline), set(), set()
    for route in (route for route in all_routes() if route.is_api):
        values = {name: "dlq" if name == "table" else "0" * 12 for name in route.parameters}
        for method in (method for name, method in RULES if name == route.name):
            if api.generic(method, reverse(route.name, kwargs=values)).status_code not in (403, 429):
                opened.add((route.name, method))
            if (method == "GET" and "viewer" in RULES[route.name, method]) or "policy_set" in route.name:
                expected.add((route.name, method))

    assert opened == expected
