"""Delivery over real sockets, to servers on loopback."""

import json
from datetime import timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from django.utils import timezone

from retention.notifications.chores import deliver_chat, deliver_email
from retention.notifications.models import Delivery
from retention.notifications.outbox import notify
from tests.support.certificates import self_signed
from tests.support.installation import free_port
from tests.support.receivers import mail_server, webhook_receiver

pytestmark = pytest.mark.servers

LINK = "https://retention.example.com/runs/7/"


@pytest.fixture(autouse=True)
def port(settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    return settings.EMAIL_PORT


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"))


def tell(*actors, title="Purge of «почта» failed"):
    notify(event="test", title=title, body="It broke.", path="/runs/7/", people=[one.user for one in actors])


def outcomes():
    return list(Delivery.objects.values_list("state", "problem"))


def test_mail_waits_for_a_dead_server_and_chat_does_not(operator, port, settings, time_machine):
    with webhook_receiver() as posts:
        settings.RETENTION_CHAT_URLS = [f"json://127.0.0.1:{posts.port}/hook"]
        tell(operator)
        deliver_email()
        deliver_chat()
    assert outcomes() == [
        ("waiting", "The mail server cannot be reached (Connection refused)."),
        ("sent", ""),
    ]

    time_machine.move_to(timezone.now() + timedelta(seconds=31))
    with mail_server(port) as mailbox:
        deliver_email()

    [mail], [post] = mailbox, posts
    assert (
        mail["Subject"].strip() == post["title"] == "[Retention Console, Production] Purge of «почта» failed"
    )
    assert mail.get_content().split() == post["message"].split() == ["It", "broke.", LINK]
    assert (mail["To"], mail["Auto-Submitted"]) == ("operator@example.com", "auto-generated")


def test_a_refused_address_is_given_up_and_a_full_mailbox_is_not(operator, approver, auditor, port):
    tell(operator, approver, auditor)
    with mail_server(port) as mailbox:
        mailbox.refusals = {"operator@example.com": "550 No such user", "approver@example.com": "452 Full"}
        deliver_email()

    assert [state for state, _ in outcomes()] == ["failed", "waiting", "sent"]
    assert [mail["To"] for mail in mailbox] == ["auditor@example.com"]


@pytest.mark.parametrize(
    ("password", "trusted", "problem"),
    [
        ("right", True, ""),
        ("wrong", True, "The mail server refused the sign-in (535)."),
        ("right", False, "TLS with the mail server failed (CERTIFICATE_VERIFY_FAILED)."),
    ],
)
def test_starttls_and_sign_in(operator, port, settings, certificate, monkeypatch, password, trusted, problem):
    settings.EMAIL_USE_TLS, settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = True, "console", password
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.chain))
    tell(operator)

    with mail_server(
        port,
        tls_context=certificate.server_context(),
        require_starttls=True,
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=given[-1].password == b"right", handled=False),
    ) as mailbox:
        deliver_email()

    assert (Delivery.objects.get().problem, len(mailbox)) == (problem, 0 if problem else 1)


def test_a_webhook_that_fails_is_tried_again_and_holds_up_no_other(settings, time_machine, caplog):
    with webhook_receiver() as flaky, webhook_receiver() as steady:
        settings.RETENTION_CHAT_URLS = [f"json://127.0.0.1:{one.port}/hunter2" for one in (flaky, steady)]
        flaky.status = 500
        tell()
        deliver_chat()
        assert (len(flaky), len(steady)) == (0, 1)

        flaky.status = 200
        time_machine.move_to(timezone.now() + timedelta(seconds=31))
        deliver_chat()

    assert (len(flaky), len(steady)) == (1, 1)
    assert "not delivered to json #1" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_teams_card_has_our_link_and_no_markup_of_a_queues_name(settings, certificate, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate.chain))
    with webhook_receiver(certificate.server_context()) as posts:
        settings.RETENTION_CHAT_URLS = [f"workflows://127.0.0.1:{posts.port}/flow/signature"]
        tell(title="Purge of [mail](elsewhere) @everyone")
        deliver_chat()

    [post] = posts
    text = post["attachments"][0]["content"]["body"][-1]["text"]
    assert text.endswith(f"[Open in the console]({LINK})")
    assert r"\[mail\]\(elsewhere\)" in text
    assert "@everyone" not in json.dumps(post, ensure_ascii=False)
