"""Real processes: a mail server and the worker, two web servers, and an install without the sso extra."""

import email
import email.policy
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from aiosmtpd.controller import Controller

from tests.accounts.steps import NEW_PASSWORD
from tests.support.installation import PASSWORD, Installation, free_port, wait_for
from tests.support.postgres import scratch_database

pytestmark = pytest.mark.servers

WITHOUT_SSO_EXTRA = (
    "import sys; sys.modules.update(jwt=None, oauthlib=None, requests=None); "
    "from retention.config.entry import main; main()"
)


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


def submit(browser, url, form):
    browser.get(url, timeout=60)
    return browser.post(url, {**form, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}, timeout=60)


def test_the_worker_mails_an_invitation_that_works_without_the_sso_extra(tmp_path, request):
    mailbox, port = Mailbox(), free_port()
    smtp = Controller(mailbox, hostname="127.0.0.1", port=free_port())
    smtp.start()
    request.addfinalizer(smtp.stop)
    variables = {
        "PYTHONPATH": str(request.config.rootpath),
        "RETENTION_PUBLIC_URL": f"http://127.0.0.1:{port}",
        "RETENTION_MAIL_URL": f"smtp://127.0.0.1:{smtp.port}",
        "RETENTION_MAIL_FROM": "console@example.com",
    }
    with Installation(tmp_path, (sys.executable, "-c", WITHOUT_SSO_EXTRA), **variables) as console:
        console.manage("migrate")
        console.add_user("admin", "admin")
        console.serve(port=port)

        console.api("admin").post("invitations/", {"name": "colleague", "email": "colleague@example.com"})
        [message] = wait_for(lambda: [m for m in mailbox if m["To"] == "colleague@example.com"], "the mail")
        page, secret = re.search(r"(http\S+)#(\S+)", message.get_content()).groups()
        browser = requests.Session()
        follow = submit(browser, page, {"link": secret}).url
        submit(browser, follow, {"password": NEW_PASSWORD, "again": NEW_PASSWORD})

        assert "colleague@example.com" in browser.get(f"{console.url}/accounts/me/", timeout=60).text
        assert secret not in console.log.read_text()
        assert not any(secret.encode() in file.read_bytes() for file in console.data.glob("console.sqlite3*"))


def test_guesses_at_two_servers_at_once_share_one_limit(tmp_path):
    with scratch_database() as database, Installation(tmp_path, RETENTION_DATABASE_URL=database) as console:
        console.set_up(approver=["approver"])
        servers = []
        for _ in range(2):
            console.serve("--no-worker")
            servers.append(f"{console.url}/accounts/login/")

        def guess(n, password="a wrong guess"):
            return submit(
                requests.Session(), servers[n % 2], {"login": "approver", "password": password}
            ).text

        with ThreadPoolExecutor(8) as threads:
            pages = list(threads.map(guess, range(12)))
        # One after another too, since a busy moment may turn a guess away early.
        pages += map(guess, range(5))

        assert sum("is not right" in page for page in pages) == 5
        assert "Too many failed attempts" in guess(0, PASSWORD)
