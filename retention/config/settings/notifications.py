import re
from email.utils import parseaddr
from urllib.parse import unquote

from django.core.mail.message import sanitize_address

from retention.config.environment import bad_setting, env, is_loopback, split_url

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}


def _is_sender(text: str) -> bool:
    try:
        sanitize_address(text, "utf-8")
    except ValueError:
        return False
    mailbox, _at, domain = parseaddr(text)[1].rpartition("@")
    return bool(mailbox and domain) and mailbox.isascii() and text.isprintable()


_mail = env.str("RETENTION_MAIL_URL", "")
_sender = env.str("RETENTION_MAIL_FROM", "")

RETENTION_MAIL_ENABLED = bool(_mail)
_backend = "retention.notifications.email" if _mail else "django.core.mail.backends.dummy"
EMAIL_BACKEND = f"{_backend}.EmailBackend"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = _sender or "retention-console@localhost"

if _mail:
    _url = split_url(
        "RETENTION_MAIL_URL",
        _mail,
        schemes=tuple(_PORTS),
        advice="write smtp+tls://USER:PASSWORD@HOST:PORT (or smtp+ssl://, or smtp://), "
        "with any / ? # or @ in the password percent-encoded.",
    )
    EMAIL_HOST = _url.hostname or ""
    EMAIL_PORT = _url.port or _PORTS[_url.scheme]
    EMAIL_HOST_USER = unquote(_url.username or "")
    EMAIL_HOST_PASSWORD = unquote(_url.password or "")
    EMAIL_USE_TLS = _url.scheme == "smtp+tls"
    EMAIL_USE_SSL = _url.scheme == "smtp+ssl"
    if re.search("[\ud800-\udfff\ufffd]", EMAIL_HOST_USER + EMAIL_HOST_PASSWORD):
        raise bad_setting("RETENTION_MAIL_URL", "write the user name and password in UTF-8, and % as %25.")
    if EMAIL_HOST_PASSWORD and _url.scheme == "smtp" and not is_loopback(EMAIL_HOST):
        raise bad_setting(
            "RETENTION_MAIL_URL",
            "smtp:// would send the password unencrypted. Use smtp+tls:// or smtp+ssl://.",
        )
    if not _is_sender(_sender):
        raise bad_setting(
            "RETENTION_MAIL_FROM",
            'write one address, such as retention@example.com or "Shop, Inc." <retention@example.com>.',
        )

# Apprise's own lists are separated by spaces or commas.
_chat = re.split(r",?\s[\s,]*|,(?=\w+://)", env.str("RETENTION_CHAT_URLS", ""))
RETENTION_CHAT_URLS = list(dict.fromkeys(filter(None, _chat)))
