import logging
from datetime import timedelta

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone
from django_q.models import OrmQ

from approvals.errors import Forbidden
from retention.accounts import access, invitations
from retention.accounts.chores import prune_expired
from retention.accounts.models import Invitation, Link, User
from retention.accounts.roles import granted
from retention.core.actors import SHELL
from tests.accounts.steps import choose_password, entries, link_in, open_link, signed_in_as, whole_history
from tests.support.installation import free_port
from tests.support.people import browser_of

FORM = {"name": "colleague", "email": "colleague@example.com", "role": "auditor"}


def invite(admin, **changes):
    return invitations.invite(admin, **{"name": "colleague", "email": "colleague@example.com", **changes})


def test_with_a_mail_server_only_the_invited_address_gets_the_link(admin, deliver, caplog):
    caplog.set_level(logging.DEBUG)
    page = browser_of(admin).post(reverse("accounts:invite"), FORM, follow=True, HTTP_HOST="localhost:9")
    assert OrmQ.objects.exists()
    assert not User.objects.filter(username="colleague").exists()

    [message] = deliver()
    url = link_in(message)
    assert message.to == ["colleague@example.com"]
    assert url.startswith("https://retention.example.com/accounts/link/#")
    assert deliver() == []
    stored = str(list(Link.objects.values()))

    client = open_link(url)
    choose_password(client)
    user = User.objects.get(username=signed_in_as(client))
    assert (granted(user), user.email_confirmed, user.invitation.link_shown) == (["auditor"], True, False)
    assert entries("invitation.accept")[0].actor == "colleague"
    assert url.partition("#")[2] not in page.text + stored + whole_history() + caplog.text


def test_without_a_mail_server_the_admin_sees_the_link_once(admin):
    browser = browser_of(admin)
    page = browser.post(reverse("accounts:invite"), FORM)
    url = page.context["url"]

    assert url in page.text
    assert "no-store" in page["Cache-Control"]
    assert url not in browser.get(reverse("accounts:people")).text
    choose_password(open_link(url))
    user = User.objects.get(username="colleague")
    assert (user.email_confirmed, user.invitation.link_shown) == (False, True)


def test_a_dead_mail_server_blocks_nothing_and_the_mail_goes_later(admin, deliver, settings):
    working = settings.EMAIL_BACKEND
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    browser = browser_of(admin)

    assert browser.post(reverse("accounts:invite"), FORM).status_code == 302
    assert deliver() == []
    assert "The mail server failed" in browser.get(reverse("accounts:people")).text

    settings.EMAIL_BACKEND = working
    with time_machine.travel(timezone.now() + timedelta(minutes=3)):
        [message] = deliver()
        assert open_link(link_in(message)).answer.status_code == 200
        assert Invitation.objects.get().state == "sent"


def test_a_link_that_is_not_yet_mailed_opens_for_no_secret(admin, deliver, client):
    invite(admin)

    assert client.get(reverse("accounts:follow_link")).status_code == 410
    assert open_link("#").answer.status_code == 410


def test_a_link_works_once_even_from_two_browsers(admin):
    url = invite(admin).url
    first, second = open_link(url), open_link(url)

    assert choose_password(first).status_code == 302
    assert choose_password(second, "another password entirely").status_code == 410


def test_a_poor_password_leaves_the_link_usable(admin):
    client = open_link(invite(admin).url)

    assert "too short" in choose_password(client, "short").text
    assert choose_password(client).status_code == 302


def test_someone_who_is_signed_in_cannot_accept(admin):
    client = open_link(invite(admin).url, browser_of(admin))

    assert choose_password(client).status_code == 403
    assert User.objects.count() == 1


def test_sending_again_ends_the_earlier_link(admin):
    sent = invite(admin)

    page = browser_of(admin).post(reverse("accounts:resend", args=[sent.invitation.pk]))

    assert open_link(sent.url).answer.status_code == 410
    assert open_link(page.context["url"]).answer.status_code == 200


def test_an_accepted_invitation_gives_the_admin_no_new_link(admin):
    sent = invite(admin)
    choose_password(open_link(sent.url))

    for route in ("accounts:resend", "accounts:withdraw"):
        assert browser_of(admin).post(reverse(route, args=[sent.invitation.pk])).status_code == 404


def test_withdrawing_ends_the_link_and_frees_the_name(admin):
    sent = invite(admin)

    browser_of(admin).post(reverse("accounts:withdraw", args=[sent.invitation.pk]))

    assert open_link(sent.url).answer.status_code == 410
    assert invite(admin).invitation.name == "colleague"


@pytest.mark.parametrize(
    "remove",
    [
        lambda pk: access.deactivate(SHELL, user_id=pk),
        lambda pk: access.revoke_roles(SHELL, user_id=pk, roles=["admin"]),
    ],
)
def test_a_former_admins_invitations_are_withdrawn(admin, remove):
    url = invite(admin).url

    remove(admin.user.pk)

    assert open_link(url).answer.status_code == 410
    assert len(entries("invitation.withdraw")) == 1


def test_an_invitation_expires_and_is_pruned_later(admin):
    url = invite(admin).url

    with time_machine.travel(timezone.now() + timedelta(days=8)):
        prune_expired()
        assert open_link(url).answer.status_code == 410
        assert Invitation.objects.get().state == "expired"
    with time_machine.travel(timezone.now() + timedelta(days=38)):
        prune_expired()
        assert not Invitation.objects.exists()


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"roles": ["approver"]}, "roles"),
        ({"roles": ["viewer", "admin"]}, "roles"),
        ({"name": "Adm1n"}, "name"),
        ({"name": "Pend1ng"}, "name"),
        ({"email": "ADMIN@example.com"}, "email"),
        ({"email": "pending@example.com"}, "email"),
        ({"email": "a@example.com\nBcc: b@example.com"}, "email"),
        ({"email": "colleague@exаmple.com"}, "email"),
    ],
)
def test_bad_input_names_its_field(admin, changes, field):
    invite(admin, name="pending", email="pending@example.com")

    with pytest.raises(ValidationError) as refused:
        invite(admin, **changes)

    assert list(refused.value.message_dict) == [field]


def test_only_an_admin_invites(admin, operator):
    pk = invite(admin).invitation.pk

    for attempt in (
        lambda: invite(operator, name="other", email="other@example.com"),
        lambda: invitations.resend(operator, invitation_id=pk),
        lambda: invitations.withdraw(operator, invitation_id=pk),
    ):
        with pytest.raises(Forbidden):
            attempt()
