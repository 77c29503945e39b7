"""Delivery by SMTP, as plain text, so that nothing a user wrote can become markup."""

import smtplib
import ssl
from base64 import b64encode
from email.utils import parseaddr
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends import smtp

from retention.core.deadline import within
from retention.notifications import messages
from retention.notifications.messages import NotDelivered
from retention.notifications.models import Delivery

# For the whole conversation. Under the first pause between attempts, so that two never overlap.
DEADLINE_SECONDS = 20


def send(delivery: Delivery) -> None:
    if not settings.RETENTION_MAIL_ENABLED:
        raise NotDelivered("RETENTION_MAIL_URL is not set on this worker.", outage=True)
    message = delivery.message
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    headers = {
        "Auto-Submitted": "auto-generated",
        # The same on every attempt, so that a mailbox can drop a duplicate.
        "Message-ID": f"<{delivery.pk}.{message.created_at.timestamp()}@{domain}>",
    }
    post(
        EmailMessage(
            messages.subject(message), messages.plain_text(message), to=[delivery.address], headers=headers
        )
    )


def post(mail: EmailMessage) -> None:
    """Every mail leaves through here."""
    try:
        within(DEADLINE_SECONDS, mail.send)
    except smtplib.SMTPRecipientsRefused as error:
        code = next(iter(error.recipients.values()))[0]
        raise NotDelivered(f"The mail server refused the address ({code}).", final=code >= 500) from None
    except smtplib.SMTPAuthenticationError as error:
        raise NotDelivered(f"The mail server refused the sign-in ({error.smtp_code}).", outage=True) from None
    except smtplib.SMTPResponseException as error:
        raise NotDelivered(f"The mail server answered {error.smtp_code}.") from None
    except smtplib.SMTPNotSupportedError:
        raise NotDelivered("The mail server does not offer STARTTLS or sign-in.", outage=True) from None
    except ssl.SSLError as error:
        raise NotDelivered(f"TLS with the mail server failed ({error.reason}).", outage=True) from None
    except OSError as error:
        cause = error.strerror or "no answer"
        raise NotDelivered(f"The mail server cannot be reached ({cause}).", outage=True) from None
    except ValueError:
        raise NotDelivered("The email address is not valid.", final=True) from None


class _Connection(smtplib.SMTP):
    def login(self, user: str, password: str, *, initial_response_ok: bool = True) -> tuple[int, bytes]:
        """smtplib can send only ASCII, where the standard says UTF-8."""
        if f"{user}{password}".isascii():
            return super().login(user, password, initial_response_ok=initial_response_ok)
        self.ehlo_or_helo_if_needed()
        offered = self.esmtp_features.get("auth", "").upper().split()
        if "PLAIN" in offered:
            method, answers = "PLAIN", [f"\0{user}\0{password}"]
        elif "LOGIN" in offered:
            method, answers = "LOGIN", [user, password]
        else:
            raise smtplib.SMTPNotSupportedError
        code, reply = self.docmd("AUTH", method)
        while code == 334 and answers:
            code, reply = self.docmd(b64encode(answers.pop(0).encode()).decode())
        if code != 235:
            raise smtplib.SMTPAuthenticationError(code, reply)
        return code, reply


class _TlsConnection(_Connection, smtplib.SMTP_SSL):
    pass


class EmailBackend(smtp.EmailBackend):
    @property
    def connection_class(self) -> Any:
        return _TlsConnection if self.use_ssl else _Connection
