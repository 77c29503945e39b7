"""Why a message was not delivered. It is stored and logged in English, and shown in the reader's language."""

import re

from django.db import models
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from retention.core.retelling import retold


class Problem(models.TextChoices):
    """A detail is a code or a library's name for an error, and never a server's own words."""

    MAIL_OFF = "mail_off", _("RETENTION_MAIL_URL is not set on this worker.")
    RECIPIENT = "recipient", _("The mail server refused the address (%(detail)s).")
    SENDER = "sender", _("The mail server refused the sender in RETENTION_MAIL_FROM (%(detail)s).")
    CONTENT = "content", _("The mail server refused the message (%(detail)s).")
    SIGN_IN = "sign_in", _("The mail server refused the sign-in (%(detail)s).")
    ANSWER = "answer", _("The mail server answered %(detail)s.")
    UNSUPPORTED = "unsupported", _("The mail server does not offer STARTTLS or sign-in.")
    TLS = "tls", _("TLS with the mail server failed (%(detail)s).")
    SILENT = "silent", _("The mail server cannot be reached (no answer).")
    UNREACHABLE = "unreachable", _("The mail server cannot be reached (%(detail)s).")
    BAD_ADDRESS = "bad_address", _("The email address is not valid.")
    NO_CHANNEL = "no_channel", _("This channel is not in this worker's RETENTION_CHAT_URLS.")
    CHAT_SLOW = "chat_slow", _("The service did not answer in time.")
    CHAT_REFUSED = "chat_refused", _("The service did not answer, or refused the message.")
    OTHER = "other", _("Sending failed (%(detail)s).")


_REPLY = re.compile(r"\b(\d{3}(?: \d\.\d+\.\d+)?)\)?\.$")
# By the reply's code and its enhanced status, as RFC 5321 and RFC 3463 define them. The first match counts.
_CAUSES = (
    (r"\d+ 5\.1\.(1|6|10)", _("It knows no such mailbox.")),
    (r"\d+ \d\.2\.2", _("The mailbox is full.")),
    (r"\d+ 5\.7\.\d+|530", _("Its rules forbid this mail. Ask its admin to let the console send and relay.")),
    (r"55[013]", _("Usually the mailbox does not exist, or the server does not relay for the console.")),
)


class NotDelivered(Exception):
    """The message is safe to store and show: it never quotes a URL, a password or a server's own words."""

    def __init__(
        self, problem: Problem, detail: object = "", *, final: bool = False, outage: bool = False
    ) -> None:
        with translation.override("en"):
            super().__init__((problem.label % {"detail": detail})[:200])
        self.final = final  # trying again cannot help
        self.outage = outage  # the next message would fare no better


def in_words(stored: str) -> str:
    """A stored problem, with what the mail server's code means."""
    reply = _REPLY.search(stored)
    causes = (cause for codes, cause in _CAUSES if reply and re.fullmatch(codes, reply[1]))
    return f"{retold(stored)} {next(causes, '')}".strip()
