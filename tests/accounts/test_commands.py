import io

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from approvals.errors import Forbidden
from retention.accounts import access, people
from retention.accounts.assurance import has_totp
from retention.accounts.models import User
from retention.accounts.people import create_account
from retention.accounts.roles import granted, roles_of
from retention.core.actors import SHELL
from tests.accounts.steps import (
    NEW_PASSWORD,
    choose_password,
    enrol,
    entries,
    open_link,
    sign_in,
    signed_in_as,
    whole_history,
)
from tests.support.installation import PASSWORD
from tests.support.people import api_of, browser_of, person

pytestmark = pytest.mark.django_db


@pytest.fixture
def run(monkeypatch):
    def command(*args, stdin=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        out = io.StringIO()
        call_command(*args, stdout=out)
        return out.getvalue()

    return command


@pytest.mark.parametrize("piped", [PASSWORD, f"{PASSWORD}\n", f"\ufeff{PASSWORD}\r\n"])
def test_add_user_makes_an_audited_account_that_signs_in(run, piped):
    roles = ["--role=admin", "--role=operator"]
    run("add_user", "First", *roles, "--email=First@Example.com", "--password-stdin", stdin=piped)

    assert signed_in_as(sign_in("first")) == "First"
    [entry] = entries("account.create")
    assert entry.actor == "(shell)"
    assert entry.after == {"name": "First", "email": "first@example.com", "roles": ["operator", "admin"]}
    assert PASSWORD not in whole_history()


def test_add_user_without_a_password_prints_a_link_that_works_once(run):
    url = run("add_user", "second", "--role=approver").split()[-1]

    client = open_link(url)
    choose_password(client)

    assert signed_in_as(client) == "second"
    assert open_link(url).answer.status_code == 410


@pytest.mark.parametrize(
    "name", ["APPROVER", "appr0ver", "ap.prover", "approver_", "adrnin", "Adm1n", "admln", "vievver"]
)
def test_a_name_that_looks_like_another_is_refused(run, approver, admin, viewer, name):
    with pytest.raises(CommandError, match=r"name: The account \w+ has this name or one that looks like it"):
        run("add_user", name, "--role=viewer")


@pytest.mark.parametrize(
    "name", ["аpprover", "(worker)", "two words", "", "x" * 65, "a\x00", "a\u200bb", ".a"]
)
def test_a_name_outside_the_alphabet_is_refused(run, name):
    with pytest.raises(CommandError, match="name: Write up to 64 Latin"):
        run("add_user", name, "--role=viewer")


@pytest.mark.parametrize("password", ["", "short", "password1234", "1" * 20, "x\x00" * 10, "ab" * 600])
def test_a_poor_password_is_refused(run, password):
    with pytest.raises(CommandError, match=r"^password: "):
        run("add_user", "first", "--role=viewer", "--password-stdin", stdin=password)
    assert not User.objects.exists()


def test_an_admin_can_use_none_of_the_shells_services(admin, approver):
    with pytest.raises(Forbidden):
        create_account(admin, name="puppet", roles=["approver"], password=PASSWORD)
    with pytest.raises(Forbidden):
        people.reset_sign_in(admin, user_id=approver.user.pk, password=NEW_PASSWORD)

    assert User.objects.count() == 2
    assert signed_in_as(sign_in("approver")) == "approver"
    assert len(entries("account.reset_sign_in", outcome="refused")) == 1


def test_grant_role_applies_at_once_and_can_be_repeated(run, operator):
    run("grant_role", "operator", "approver")

    assert run("grant_role", "Operator", "approver") == "operator has the roles: operator, approver.\n"
    [entry] = entries("account.grant")
    assert (entry.actor, entry.after) == ("(shell)", {"roles": ["operator", "approver"]})


def test_grant_role_reactivates_only_when_told_to(run, approver):
    access.deactivate(SHELL, user_id=approver.user.pk)
    with pytest.raises(CommandError, match="--reactivate"):
        run("grant_role", "approver", "approver")

    run("grant_role", "approver", "approver", "--reactivate")

    assert "approver" in roles_of(approver.user)


@pytest.mark.parametrize("args", [("grant_role", "approver"), ("issue_token",), ("reset_sign_in", "--link")])
def test_an_unknown_name_is_one_line(run, args):
    with pytest.raises(CommandError, match=r"^name: No account has this name\.$"):
        run(args[0], "nobody", *args[1:])


def test_issue_token_prints_the_token_alone(run, viewer):
    [token] = run("issue_token", "viewer").splitlines()

    assert (
        Client().get("/api/v1/me/", headers={"Authorization": f"Bearer {token}"}).json()["name"] == "viewer"
    )
    assert token not in whole_history()


def test_reset_sign_in_replaces_the_password_and_ends_sessions_and_tokens(run, approver):
    browser, api = browser_of(approver), api_of(approver)

    run("reset_sign_in", "approver", "--password-stdin", stdin=NEW_PASSWORD)

    assert signed_in_as(browser) is None
    assert api.get("/api/v1/me/").status_code == 401
    assert signed_in_as(sign_in("approver", NEW_PASSWORD)) == "approver"
    assert entries("account.reset_sign_in")[0].details["password_set"] is True


def test_reset_sign_in_removes_the_second_factor_and_keeps_the_password(run, approver):
    enrol(approver)

    run("reset_sign_in", "approver", "--second-factor")

    assert not has_totp(approver.user)
    assert signed_in_as(sign_in("approver")) == "approver"


def test_a_link_from_the_shell_ends_the_old_password(run, approver):
    url = run("reset_sign_in", "approver", "--link").split()[-1]

    assert signed_in_as(sign_in("approver")) is None
    assert url.partition("#")[2] not in whole_history()
    assert choose_password(open_link(url)).status_code == 302


@pytest.mark.parametrize(
    ("command", "instead"), [("createsuperuser", "add_user"), ("changepassword", "reset_sign_in")]
)
def test_djangos_own_account_commands_point_to_the_audited_ones(run, command, instead):
    with pytest.raises(CommandError, match=instead):
        run(command)


def test_a_superuser_has_no_role():
    root = person("root", is_superuser=True, is_staff=True)

    assert granted(root.user) == []
    assert browser_of(root).get("/people/").status_code == 403
