"""Reading RETENTION_* variables. Any of them can come from the file that RETENTION_X_FILE names."""

import difflib
import ipaddress
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
# Half a pair of quotes, a variable that no shell expanded, a comment, a Windows path or a URL.
_NOT_A_PATH = re.compile(r"""^["'\u201c\u2018$%]|["\u201d],?$|\s#|^[A-Za-z]:[\\/]|^\\\\|^[\w+]+://""")

PREFIX = "RETENTION_"
KNOWN = (
    *("DATA_DIR", "DATABASE_URL", "STORE_URL", "STORE_SCHEMA", "ENVIRONMENT"),
    *("BATCH_SIZE", "DUTY_CYCLE", "LEASE_SECONDS", "LIBRARY_PREFIXES"),
    *("PUBLIC_URL", "TRUSTED_PROXIES", "ALLOW_HTTP", "SECRET_KEY"),
    *("MAIL_URL", "MAIL_FROM", "CHAT_URLS", "METRICS_TOKEN", "LOG_FORMAT", "LOG_LEVEL", "LOG_AUDIT"),
    *("KEYS_DIR", "EXPORT_STORAGE", "EXPORT_ENCRYPTION"),
    *("S3_ENDPOINT_URL", "S3_REGION", "S3_ACCESS_KEY_ID", "S3_SECRET_ACCESS_KEY"),
    *("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET", "OIDC_NAME"),
    *("REQUIRE_SSO", "REQUIRE_TOTP", "SESSION_HOURS", "SESSION_IDLE_MINUTES"),
)
# What Kubernetes sets for each Service in the namespace: one named retention-database gives DATABASE_PORT.
_OF_A_SERVICE = re.compile(
    r"(^|_)(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?)?)$"
)


def bad_setting(name: str, problem: str) -> ImproperlyConfigured:
    """Never put the value in `problem`: it may be, or hold, a password."""
    return ImproperlyConfigured(f"{name}: {problem}")


def _unquoted(text: str) -> str:
    """`docker run --env-file` and cmd.exe keep the quotes that a shell, systemd and Compose remove."""
    quoted = re.fullmatch(r""" "([^"]*)" | '([^']*)' """, text, re.VERBOSE)
    return text[1:-1].strip() if quoted else text


def _path(name: str, text: str) -> Path:
    # Whatever it looks like, an installation may already live there.
    if os.path.lexists(text):
        return Path(text)
    text = _unquoted(text)
    if _NOT_A_PATH.search(text) or not text.isprintable():
        raise bad_setting(
            name,
            "write a path as this machine knows it, such as /srv/retention: with no stray quote, comment or "
            "variable, and not a URL or a Windows path. Mount a share first.",
        )
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise bad_setting(name, "the home folder after ~ is not known. Write the whole path.") from None


def _read(name: str) -> str:
    text = _as_written(name)
    if text.endswith('",'):
        raise bad_setting(
            name,
            "it ends with a stray quote and comma, as if copied out of JSON. Remove them, or put the whole "
            "value in single quotes that no shell removes.",
        )
    return _unquoted(text)


def _as_written(name: str) -> str:
    value, file = os.environ.get(name, "").strip(), os.environ.get(f"{name}_FILE", "").strip()
    if not _unquoted(file):
        return value
    if _unquoted(value):
        raise bad_setting(name, f"{name}_FILE is set too. Keep one of them.")
    try:
        return _path(f"{name}_FILE", file).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise bad_setting(f"{name}_FILE", f"the file cannot be read ({error.strerror}).") from None
    except UnicodeError:
        raise bad_setting(f"{name}_FILE", "the file must be UTF-8 text.") from None


class Environment(environ.Env):
    """Stricter than django-environ, which reads a mistyped boolean as false and "$x" as a reference."""

    def get_value(
        self, var: str, cast: Any = None, default: Any = environ.Env.NOTSET, parse_default: bool = False
    ) -> Any:
        text = _read(var)
        if not text:
            if isinstance(default, environ.NoValue):
                raise bad_setting(var, "it must be set.")
            return default
        if cast is bool:
            if text.lower() not in _TRUE + _FALSE:
                raise bad_setting(var, "write true or false.")
            return text.lower() in _TRUE
        try:
            return float(text) if cast is float else self.parse_value(text, cast)
        except ValueError:
            raise bad_setting(var, f"write a {'whole ' if cast is int else ''}number.") from None

    def folder(self, name: str, default: Path) -> Path:
        text = _as_written(name)
        return _path(name, text) if _unquoted(text) else default

    def whole_number(self, name: str, default: int, *, least: int, most: int) -> int:
        text = _read(name) or str(default)
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise bad_setting(name, f"write a whole number from {least} to {most}, such as {default}.")
        return int(text)

    def choice(self, name: str, choices: tuple[str, ...], default: str) -> str:
        text = _read(name).lower() or default
        if text not in choices:
            raise bad_setting(name, f"write one of: {', '.join(choices)}.")
        return text


env = Environment()


def check_names() -> list[str]:
    """Refuse a near miss. Only warn of the rest, since other programs make up names with our prefix."""
    warnings = []
    for variable in sorted(os.environ):
        if not variable.startswith(PREFIX) or variable.startswith(f"{PREFIX}TEST_"):
            continue
        name = variable.removeprefix(PREFIX).removesuffix("_FILE")
        if name in KNOWN:
            continue
        close = difflib.get_close_matches(name.upper(), KNOWN, n=1, cutoff=0.8)
        if close and not _OF_A_SERVICE.search(name):
            raise bad_setting(variable, f"there is no such setting. Did you mean {PREFIX}{close[0]}?")
        warnings.append(f"{variable}: there is no such setting, so it is ignored.")
    return warnings


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def split_url(name: str, text: str, *, schemes: tuple[str, ...], advice: str) -> SplitResult:
    try:
        url = urlsplit(text)
        host = (url.hostname or "").encode("idna")
        usable = url.scheme in schemes and re.fullmatch(rb"[\w.:%-]+", host) and url.port != 0
    except ValueError:
        raise bad_setting(name, advice) from None
    if not usable or url.path.strip("/") or url.query or url.fragment or len(text.split()) > 1:
        raise bad_setting(name, advice)
    return url


def networks(name: str, text: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        found = [ipaddress.ip_network(part, strict=False) for part in text.replace(",", " ").split()]
    except ValueError:
        raise bad_setting(name, "write addresses or networks, such as 127.0.0.1,10.0.0.0/24.") from None
    if any(network.prefixlen == 0 for network in found):
        raise bad_setting(name, "trusting every address lets anyone forge theirs. Name only your proxies.")
    return found
