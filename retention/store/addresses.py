"""From a URL or an ADO.NET connection string to a Django database entry.

Settings import this, so it must not need Django to be set up. No message quotes what it was given, beyond a
keyword that we know: a misplaced separator can turn any part of the text into a piece of the password.
"""

import re
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from retention.store.ado import (
    APPLICATION_NAME,
    CONNECT_SECONDS,
    BadAddress,
    parse_keywords,
    sql_server_database,
)

SQLITE = "django.db.backends.sqlite3"
POSTGRES = "django.db.backends.postgresql"
SQL_SERVER = "mssql"

_FORMS = (
    "Write sqlite:///PATH, postgres://USER@HOST/NAME, mssql://USER@HOST/NAME or an ADO.NET connection string."
)
_ESCAPING = "In a URL, write @ : / ? # [ ] and % in a password as %40 %3A %2F %3F %23 %5B %5D and %25."


def parse_address(text: str) -> dict[str, Any]:
    text = text.strip()
    if not (scheme := re.match(r"([A-Za-z][\w+.-]*)://", text)):
        if "=" not in text:
            raise BadAddress(_FORMS)
        return sql_server_database(parse_keywords(text))
    match scheme[1].lower():
        case "sqlite":
            return _sqlite(text[scheme.end() :])
        case "postgres" | "postgresql":
            return _postgres(_split(text))
        case "mssql":
            return _sql_server(_split(text))
    raise BadAddress(f"That kind of database is not supported. {_FORMS}")


def check_schema(name: str) -> str:
    """The name is written into SQL, so it is held to what needs no escaping in any dialect."""
    if not re.fullmatch(r"[A-Za-z0-9_]{1,128}", name):
        raise BadAddress("Write the schema's name in letters, digits and underscores, such as chokaq.")
    return name


def _split(text: str) -> SplitResult:
    try:
        url = urlsplit(text)
        port = url.port
    except ValueError:
        raise BadAddress(f"The host or port cannot be read. {_ESCAPING}") from None
    if port == 0 or url.fragment or "@" in url.path or re.search(r"(^|&)[^=&]*@", url.query):
        raise BadAddress(f"The URL cannot be read. {_ESCAPING}")
    if not url.path.strip("/"):
        raise BadAddress(f"The URL names no database. End it with one: {url.scheme}://USER@HOST/NAME.")
    return url


def _host(url: SplitResult) -> str:
    # Not `hostname`, which lowers the case of a socket's folder.
    host = re.sub(r":\d*$", "", url.netloc.rpartition("@")[2])
    return unquote(host.strip("[]"))


def _sqlite(rest: str) -> dict[str, Any]:
    path = unquote(rest.removeprefix("/"))
    if not rest.startswith("/") or path in ("", ":memory:") or "\0" in path:
        raise BadAddress("Name a file: sqlite:///relative/path or sqlite:////absolute/path.")
    return {"ENGINE": SQLITE, "NAME": str(Path(path).resolve()), "OPTIONS": {}}


def _postgres(url: SplitResult) -> dict[str, Any]:
    options = {
        "connect_timeout": CONNECT_SECONDS,
        "application_name": APPLICATION_NAME,
        **dict(parse_qsl(url.query)),
    }
    return {
        "ENGINE": POSTGRES,
        "NAME": unquote(url.path[1:]),
        "USER": options.pop("user", unquote(url.username or "")),
        "PASSWORD": options.pop("password", unquote(url.password or "")),
        "HOST": options.pop("host", _host(url)),
        "PORT": options.pop("port", str(url.port or "")),
        "OPTIONS": options,
    }


def _sql_server(url: SplitResult) -> dict[str, Any]:
    """The query takes the keywords of a connection string."""
    pairs = [
        ("Server", _host(url) + (f",{url.port}" if url.port else "")),
        ("Database", unquote(url.path[1:])),
    ]
    if url.username:
        pairs.append(("User ID", unquote(url.username)))
    if url.password is not None:
        pairs.append(("Password", unquote(url.password)))
    return sql_server_database(pairs + parse_qsl(url.query, keep_blank_values=True))
