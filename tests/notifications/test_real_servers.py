"""Delivery over real sockets, to servers on loopback."""

import json
import socket
import threading
from datetime import timedelta

import pytest
import requests
from aiosmtpd.smtp import AuthResult
from django.utils import timezone

from retention.accounts.invitations import invite
from retention.accounts.mail import send_due_links
from retention.accounts.models import Link
from retention.notifications import chat, email
from retention.notifications.chores import deliver_chat, deliver_email
from retention.notifications.models import Delivery
from retention.notifications.outbox import notify
from tests.support.certificates import self_signed
from tests.support.installation import Installation, free_port, wait_for
from tests.support.people import browser_of
from tests.support.receivers import dripping_server, mail_server, webhook_receiver

pytestmark = pytest.mark.servers

LINK = "https://retention.example.com/runs/7/"


@pytest.fixture(autouse=True)
def port(settings):
    settings.EMAIL_BACKEND = "retention.notifications.email.EmailBackend"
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
    ("reply", "cause"),
    [
        ("550 hunter2", "(550). Usually the mailbox does not exist"),
        ("550 5.1.1 hunter2", "(550 5.1.1). It knows no such mailbox."),
        ("550 5.7.54 hunter2", "(550 5.7.54). Its rules forbid this mail."),
    ],
)
def test_the_pages_say_that_a_refused_mail_is_given_up_and_why(admin, port, settings, reply, cause):
    settings.RETENTION_MAIL_ENABLED = True
    tell(admin)
    invitation = invite(admin, name="guest", email="guest@example.com").invitation
    with mail_server(port) as mailbox:
        mailbox.refusals = {"admin@example.com": reply, "guest@example.com": reply}
        deliver_email()
        send_due_links()

    browser = browser_of(admin)
    outbox, people = browser.get("/notifications/").text, browser.get("/people/").text
    assert "has given up on 1 delivery" in outbox and "keeps trying" not in outbox
    assert "Not delivered" in people and Link.objects.get(invitation=invitation).mail_due_at is None
    assert cause in outbox and cause in people and "hunter2" not in outbox + people
    assert "mail server" not in browser.get("/notifications/", headers={"Accept-Language": "ru"}).text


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


def test_the_address_that_teams_gives_is_posted_to_as_it_is(settings, monkeypatch):
    place = (
        "https://default01.ab.environment.api.powerplatform.com:443"
        "/powerautomate/automations/direct/workflows/0123abcd/triggers/manual/paths/invoke"
    )
    settings.RETENTION_CHAT_URLS = [f"{place}?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=a-B_c"]
    asked = []

    def answer(adapter, request, **options):
        asked.append(request)
        response = requests.Response()
        response.status_code, response._content = 202, b""
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", answer)
    chat.check_channels()
    tell()
    deliver_chat()

    assert outcomes() == [("sent", "")]
    assert [request.url for request in asked] == settings.RETENTION_CHAT_URLS
    assert f"[Open in the console]({LINK})" in asked[0].body


@pytest.mark.parametrize("not_offered", ["PLAIN", "LOGIN"])
@pytest.mark.parametrize(
    ("password", "outcome"),
    [("pässwörd", ("sent", "")), ("wröng", ("waiting", "The mail server refused the sign-in (535)."))],
)
def test_a_sign_in_beyond_ascii(operator, port, settings, not_offered, password, outcome):
    settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = "jürgen", password
    right = ("jürgen".encode(), "pässwörd".encode())
    tell(operator)

    with mail_server(
        port,
        auth_require_tls=False,
        auth_exclude_mechanism=[not_offered],
        authenticator=lambda *given: AuthResult(success=given[-1] == right, handled=False),
    ):
        deliver_email()

    assert outcomes() == [outcome]


def test_a_real_worker_mails_with_settings_as_docker_passes_them(tmp_path, port):
    variables = {
        "RETENTION_DATA_DIR": f'"{tmp_path / "data"}"',
        "RETENTION_MAIL_URL": f'"smtp://console:pässwörd@127.0.0.1:{port}"',
        "RETENTION_MAIL_FROM": '"Jürgen <console@example.com>"',
        "RETENTION_DATABASE_PORT": "tcp://127.0.0.1:5432",
    }
    right = (b"console", "pässwörd".encode())
    signs_in = {"auth_required": True, "auth_require_tls": False}
    signs_in["authenticator"] = lambda *given: AuthResult(success=given[-1] == right, handled=False)
    with Installation(tmp_path, **variables) as console, mail_server(port, **signs_in) as mailbox:
        console.manage("migrate")
        console.add_user("admin", "admin")
        console.serve()
        console.api("admin").post("invitations/", {"name": "colleague", "email": "colleague@example.com"})

        [mail] = wait_for(lambda: mailbox, "the invitation")

    assert (mail["To"], mail["From"]) == ("colleague@example.com", "Jürgen <console@example.com>")
    assert (console.data / "keys").is_dir()


@pytest.fixture
def short_deadlines(monkeypatch):
    for medium in (email, chat):
        monkeypatch.setattr(medium, "DEADLINE_SECONDS", 2)


@pytest.mark.parametrize("tls", [False, True])
def test_a_mail_server_that_drips_is_cut_off_once(
    operator, approver, settings, short_deadlines, certificate, monkeypatch, tls
):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.chain))
    tell(operator, approver)
    with dripping_server(b"220 ", certificate.server_context() if tls else None) as calls:
        settings.EMAIL_PORT, settings.EMAIL_USE_SSL = calls.port, tls
        deliver_email()
        assert outcomes() == [("waiting", "The mail server cannot be reached (no answer).")] * 2
        assert wait_for(lambda: calls.hung_up, "the console to hang up", 20) == calls.made == 1


def test_invitations_wait_once_for_a_mail_server_that_drips(admin, settings, short_deadlines):
    with dripping_server(b"220 ") as calls:
        settings.EMAIL_PORT = calls.port
        for name in ("first", "second"):
            invite(admin, name=name, email=f"{name}@example.com")
        assert calls.made == 0

        send_due_links()

        assert [link.mail_failures for link in Link.objects.all()] == [1, 1]
        assert wait_for(lambda: calls.hung_up, "the console to hang up", 20) == calls.made == 1


def test_a_webhook_that_drips_is_cut_off_and_the_next_gets_its_message(settings, short_deadlines):
    with (
        dripping_server(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n") as calls,
        webhook_receiver() as posts,
    ):
        settings.RETENTION_CHAT_URLS = [f"json://127.0.0.1:{one.port}/hook" for one in (calls, posts)]
        tell()
        deliver_chat()

        assert outcomes() == [("waiting", "The service did not answer in time."), ("sent", "")]
        assert wait_for(lambda: calls.hung_up, "the console to hang up", 20) == calls.made == 1


def test_a_mail_server_that_is_mute_is_cut_off(operator, port, short_deadlines):
    tell(operator)
    with socket.create_server(("127.0.0.1", port)):
        deliver_email()

    assert outcomes() == [("waiting", "The mail server cannot be reached (no answer).")]


def test_nothing_is_sent_once_a_stalled_name_lookup_ends(operator, port, short_deadlines, monkeypatch):
    look_up, may_answer, callers = socket.getaddrinfo, threading.Event(), []

    def stall(*question, **options):
        callers.append(threading.current_thread())
        may_answer.wait(30)
        return look_up(*question, **options)

    tell(operator)
    with mail_server(port) as mailbox:
        monkeypatch.setattr(socket, "getaddrinfo", stall)
        deliver_email()
        may_answer.set()
        callers[0].join(30)

    assert (outcomes(), mailbox) == ([("waiting", "The mail server cannot be reached (no answer).")], [])
