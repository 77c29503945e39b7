import pytest

from retention.accounts.mail import send_due_links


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
