"""Delivery by SMTP, as plain text, so that nothing a user wrote can become markup."""

import re
import smtplib
import ssl
from base64 import b64encode
from email.utils import parseaddr
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends import smtp
from django.utils.encoding import force_str

from retention.core.deadline import within
from retention.notifications import messages
from retention.notifications.models import Delivery
from retention.notifications.problems import NotDelivered, Problem

# For the whole conversation. Under the first pause between attempts, so that two never overlap.
DEADLINE_SECONDS = 20


def send(delivery: Delivery) -> None:
    if not settings.RETENTION_MAIL_ENABLED:
        raise NotDelivered(Problem.MAIL_OFF, outage=True)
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
        code, reply = next(iter(error.recipients.values()))
        raise NotDelivered(Problem.RECIPIENT, _codes(code, reply), final=code >= 500) from None
    except smtplib.SMTPAuthenticationError as error:
        raise NotDelivered(Problem.SIGN_IN, error.smtp_code, outage=True) from None
    except smtplib.SMTPSenderRefused as error:
        raise NotDelivered(Problem.SENDER, _codes(error.smtp_code, error.smtp_error), outage=True) from None
    except smtplib.SMTPDataError as error:
        codes = _codes(error.smtp_code, error.smtp_error)
        raise NotDelivered(Problem.CONTENT, codes, final=error.smtp_code >= 500) from None
    except smtplib.SMTPResponseException as error:
        raise NotDelivered(Problem.ANSWER, _codes(error.smtp_code, error.smtp_error)) from None
    except smtplib.SMTPNotSupportedError:
        raise NotDelivered(Problem.UNSUPPORTED, outage=True) from None
    except ssl.SSLError as error:
        raise NotDelivered(Problem.TLS, error.reason, outage=True) from None
    except OSError as error:
        problem = Problem.UNREACHABLE if error.strerror else Problem.SILENT
        raise NotDelivered(problem, error.strerror, outage=True) from None
    except ValueError:
        raise NotDelivered(Problem.BAD_ADDRESS, final=True) from None


def _codes(code: int, reply: bytes | str) -> str:
    """As "550 5.1.1". The rest of a reply may quote the message, and is left out."""
    status = re.match(r"[245]\.\d{1,3}\.\d{1,3}\b", force_str(reply, errors="replace"), re.ASCII)
    return f"{code} {status[0]}" if status else str(code)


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
