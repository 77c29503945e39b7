import pytest

from retention.accounts.mail import send_due_links
from tests.accounts.provider import running_provider


@pytest.fixture
def deliver(settings, mailoutbox):
    """Switches mail on. Calling it does the worker's part, and returns what was sent."""
    settings.RETENTION_MAIL_ENABLED = True
    settings.RETENTION_PUBLIC_URL = "https://retention.example.com"

    def send():
        mailoutbox.clear()
        send_due_links()
        return list(mailoutbox)

    return send


@pytest.fixture
def provider(settings):
    with running_provider(settings) as running:
        yield running
