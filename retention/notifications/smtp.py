"""Django's SMTP backend, with a sign-in that takes any user name and password."""

import smtplib
from base64 import b64encode
from typing import Any

from django.core.mail.backends import smtp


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
