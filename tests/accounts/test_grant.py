"""Giving access, and the ways in which one person might try to become two."""

import pytest
from django.core.exceptions import ValidationError
from django.urls import reverse

from approvals.errors import Conflict, Forbidden
from approvals.kinds import kind_of
from approvals.models import Request
from retention.accounts import access, credentials, invitations
from retention.accounts.links import digest_of
from retention.accounts.models import Role
from retention.accounts.roles import granted, roles_of
from retention.core.actors import SHELL
from tests.accounts.steps import NEW_PASSWORD, STRANGER, approve, enrol, entries, invited
from tests.support.installation import PASSWORD
from tests.support.people import browser_of, person

POWERFUL = ["operator", "approver", "payload_reader", "admin"]


@pytest.fixture
def everything(db):
    return person("everything", *Role.values, is_superuser=True)


def ask(admin, grantee, *roles):
    return access.grant_roles(
        admin, user_id=grantee.user.pk, roles=roles or ["approver"], reason="On call now."
    )


def test_a_basic_role_applies_at_once(admin, viewer):
    page = browser_of(admin).post(reverse("accounts:grant", args=[viewer.user.pk]), {"roles": ["auditor"]})

    assert page.url == viewer.user.get_absolute_url()
    assert granted(viewer.user) == ["viewer", "auditor"]


@pytest.mark.parametrize("role", POWERFUL)
def test_a_powerful_role_waits_for_a_second_person(admin, approver, viewer, role):
    request = ask(admin, viewer, "auditor", role)
    assert granted(viewer.user) == ["viewer"]

    approve(approver, request)

    assert set(granted(viewer.user)) == {"viewer", "auditor", role}
    [entry] = entries("account.grant")
    assert (entry.actor, entry.thread, entry.before) == (
        "approver",
        f"request:{request.pk}",
        {"roles": ["viewer"]},
    )


def test_a_request_needs_a_reason(admin, approver, viewer):
    with pytest.raises(ValidationError, match="reason"):
        access.grant_roles(admin, user_id=viewer.user.pk, roles=["approver"])


def test_only_an_admin_changes_access(operator, viewer):
    pk = viewer.user.pk
    for attempt in (
        lambda: access.grant_roles(operator, user_id=pk, roles=["auditor"]),
        lambda: access.revoke_roles(operator, user_id=pk, roles=["viewer"]),
        lambda: access.deactivate(operator, user_id=pk),
        lambda: access.reactivate(operator, user_id=pk),
    ):
        with pytest.raises(Forbidden):
            attempt()


def test_one_person_alone_cannot_even_ask(everything):
    puppet = invited(everything, "puppet")

    with pytest.raises(Conflict, match="grant_role"):
        ask(everything, puppet)

    assert not Request.objects.exists()
    assert entries("account.grant")[0].details == {"code": "quorum_unreachable"}


def test_neither_the_requester_nor_their_second_account_can_approve(everything, approver):
    puppet = invited(everything, "puppet")
    request = ask(everything, puppet)

    for actor in (everything, puppet):
        with pytest.raises(Forbidden):
            approve(actor, request)
    assert roles_of(puppet.user) == {"viewer"}


def test_an_approver_cannot_approve_their_own_new_role(admin, approver, second_approver):
    request = ask(admin, approver, "operator")

    with pytest.raises(Forbidden):
        approve(approver, request)


def test_the_inviter_cannot_vouch_when_another_admin_asks(everything, admin, approver):
    request = ask(admin, invited(everything, "puppet"))

    with pytest.raises(Forbidden):
        approve(everything, request)
    assert approve(approver, request).state == "approved"


def test_nor_can_whoever_sent_the_invitation_again(everything, admin, approver):
    pk = invitations.invite(admin, name="colleague", email="colleague@example.com").invitation.pk
    url = invitations.resend(everything, invitation_id=pk).url
    taken = invitations.accept_with_password(STRANGER, link_digest=digest_of(url), password=PASSWORD)
    request = access.grant_roles(admin, user_id=taken.pk, roles=["approver"], reason="On call now.")

    with pytest.raises(Forbidden):
        approve(everything, request)


def test_a_new_approver_cannot_decide_an_older_request(admin, approver, viewer, auditor):
    older = ask(admin, auditor, "operator")
    approve(approver, ask(admin, viewer))

    with pytest.raises(Forbidden, match="after this request was made"):
        approve(viewer, older)


@pytest.mark.parametrize(
    "change",
    [
        lambda grantee: credentials.change_email(grantee, email="elsewhere@example.com"),
        lambda grantee: credentials.change_password(grantee, password=NEW_PASSWORD),
        enrol,
        lambda grantee: access.grant_roles(SHELL, user_id=grantee.user.pk, roles=["auditor"]),
        lambda grantee: access.revoke_roles(SHELL, user_id=grantee.user.pk, roles=["viewer"]),
        lambda grantee: access.deactivate(SHELL, user_id=grantee.user.pk),
    ],
)
def test_a_request_goes_stale_when_the_account_changes(admin, approver, viewer, change):
    request = ask(admin, viewer)

    change(viewer)

    with pytest.raises(Conflict, match="account has changed"):
        approve(approver, request)


def test_a_request_goes_stale_when_its_admin_is_removed(admin, approver, viewer):
    request = ask(admin, viewer)
    access.deactivate(SHELL, user_id=admin.user.pk)

    with pytest.raises(Conflict, match="admin, who made this request, was deactivated"):
        approve(approver, request)


def test_asking_twice_is_refused_until_the_first_goes_stale(admin, approver, viewer):
    ask(admin, viewer)
    with pytest.raises(Conflict, match="is pending"):
        ask(admin, viewer, "operator")

    enrol(viewer)

    assert ask(admin, viewer).state == "pending"


def test_the_approver_is_told_where_the_account_came_from(everything, approver):
    puppet = invited(everything, "puppet", "every.thing+2@example.com")
    credentials.change_email(puppet, email="colleague@example.com")
    request = ask(everything, puppet)

    assert kind_of(request).warnings(request) == [
        "The inviter saw the invitation link",
        "Address changed since the invitation",
        "Same mailbox as another account",
    ]
    page = browser_of(approver).get(request.get_absolute_url()).text
    assert "the link was shown to everything" in page
    assert "every.thing+2@example.com" in page
    assert "The account puppet and the address colleague@example.com are theirs" in page


def test_an_account_from_the_shell_raises_no_warning(admin, approver, viewer):
    request = ask(admin, viewer)

    assert kind_of(request).warnings(request) == []


def test_a_deactivated_account_gets_no_role(admin, viewer):
    access.deactivate(admin, user_id=viewer.user.pk)

    with pytest.raises(Conflict, match="Reactivate it first"):
        ask(admin, viewer, "auditor")


def test_reactivating_a_basic_account_applies_at_once(admin, auditor):
    access.deactivate(admin, user_id=auditor.user.pk)

    browser_of(admin).post(reverse("accounts:reactivate", args=[auditor.user.pk]))

    assert "auditor" in roles_of(auditor.user)


def test_reactivating_an_approver_is_a_request_and_their_role_counts_from_then(
    admin, approver, second_approver, viewer
):
    access.deactivate(admin, user_id=second_approver.user.pk)
    older = ask(admin, viewer)

    request = access.reactivate(admin, user_id=second_approver.user.pk, reason="Back from leave.")
    assert roles_of(second_approver.user) == set()
    approve(approver, request)

    assert "approver" in roles_of(second_approver.user)
    with pytest.raises(Forbidden, match="after this request was made"):
        approve(second_approver, older)
