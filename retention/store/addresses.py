"""From a URL or a connection string to a Django database entry.

Settings import this, so it must not need Django to be set up. No message quotes what it was given, beyond a
keyword that we know: a misplaced separator can turn any part of the text into a piece of the password.
"""

import re
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from retention.store.connection_strings import (
    APPLICATION_NAME,
    CONNECT_SECONDS,
    BadAddress,
    parse_keywords,
    sql_server_database,
)

SQLITE = "django.db.backends.sqlite3"
POSTGRES = "django.db.backends.postgresql"
SQL_SERVER = "mssql"

# A server that vanishes without closing its socket is noticed within about half a minute.
POSTGRES_KEEPALIVE = {
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}

_FORMS = (
    "Write sqlite:///PATH, postgres://USER@HOST/NAME, mssql://USER@HOST/NAME or an ADO.NET connection string."
)
_ESCAPING = "In a URL, write @ : / ? # [ ] and % in a password as %40 %3A %2F %3F %23 %5B %5D and %25."
_LIBPQ_PAIR = r"([a-z_]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*))(?:\s+|\Z)"


def parse_address(text: str) -> dict[str, Any]:
    text = text.strip()
    if re.match(r"(?i)jdbc:|sqlserver://|(mssql|postgres(ql)?|sqlite)\+\w+://", text):
        raise BadAddress(f"That is the form of JDBC, SQLAlchemy or another library. {_FORMS}")
    if not (scheme := re.match(r"([A-Za-z][\w+.-]*)://", text)):
        if "=" not in text:
            raise BadAddress(_FORMS)
        if _is_libpq(text):
            return _postgres(_libpq_keywords(text))
        return sql_server_database(parse_keywords(text))
    if re.search(r'",?\Z', text):
        raise BadAddress("It ends with a stray quote, as if copied out of JSON. Remove that.")
    match scheme[1].lower():
        case "sqlite":
            return _sqlite(text[scheme.end() :])
        case "postgres" | "postgresql":
            return _postgres(_libpq_url(text))
        case "mssql":
            return _sql_server(text)
    raise BadAddress(f"That kind of database is not supported. {_FORMS}")


def check_schema(name: str) -> str:
    """The name is written into SQL, so it is held to what needs no escaping in any dialect."""
    if not re.fullmatch(r"[A-Za-z0-9_]{1,128}", name):
        raise BadAddress("Write the schema's name in letters, digits and underscores, such as chokaq.")
    return name


def _split(text: str) -> tuple[SplitResult, list[tuple[str, str]]]:
    """The URL, and each of its hosts with its port."""
    unreadable = BadAddress(f"The host or port cannot be read. {_ESCAPING}")
    try:
        url = urlsplit(text)
    except ValueError:
        raise unreadable from None
    hosts = []
    # Not `hostname`, which takes one host, and lowers the case of a socket's folder.
    for place in url.netloc.rpartition("@")[2].split(","):
        found = re.fullmatch(r"(?:\[([^]]*)\]|([^:]*))(?::([0-9]{0,5}))?", place)
        if not found or not 0 < int(found[3] or 1) < 65536:
            raise unreadable
        hosts.append((unquote(found[1] or found[2] or ""), str(int(found[3])) if found[3] else ""))
    if url.fragment or "@" in url.path or re.search(r"(^|&)[^=&]*@", url.query):
        raise BadAddress(f"The URL cannot be read. {_ESCAPING}")
    return url, hosts


def _sqlite(rest: str) -> dict[str, Any]:
    path = unquote(rest.removeprefix("/"))
    if not rest.startswith("/") or path in ("", ":memory:") or "\0" in path:
        raise BadAddress("Name a file: sqlite:///relative/path or sqlite:////absolute/path.")
    if re.search(r"\?\w+=", rest):
        raise BadAddress("An sqlite:// URL takes no options. Remove the ? and what follows it.")
    if re.match(r"~/|\$|[A-Za-z]:[\\/]", path) and not Path(path).exists():
        raise BadAddress("Write the file's whole path on this machine, with no ~, variable or drive letter.")
    return {"ENGINE": SQLITE, "NAME": str(Path(path).resolve()), "OPTIONS": {}}


def _is_libpq(text: str) -> bool:
    """Its pairs are separated by spaces, and only it has these keywords."""
    bare = re.sub(r"""'(?:[^'\\]|\\.)*'|(?<!\S)password\s*=\s*[^\s']\S*""", "", text)
    return ";" not in bare and bool(re.search(r"(?<!\S)(dbname|host|hostaddr|service)\s*=", bare))


def _libpq_keywords(text: str) -> dict[str, str]:
    if not re.fullmatch(f"(?>{_LIBPQ_PAIR})+", text):
        raise BadAddress("Write keyword=value pairs, with a value that contains a space in single quotes.")
    pairs = re.findall(_LIBPQ_PAIR, text)
    return {keyword: re.sub(r"\\(.)", r"\1", quoted or bare) for keyword, quoted, bare in pairs}


def _libpq_url(text: str) -> dict[str, str]:
    url, hosts = _split(text)
    given = {
        "dbname": unquote(url.path[1:]),
        "user": unquote(url.username or ""),
        "password": unquote(url.password or ""),
        "host": ",".join(host for host, _ in hosts),
        "port": ",".join(port for _, port in hosts) if any(port for _, port in hosts) else "",
    }
    # To libpq a plus is a plus. In `options` it can only have been meant as a space.
    for keyword, value in parse_qsl(url.query.replace("+", "%2B")):
        if (keyword, value) == ("ssl", "true"):
            keyword, value = "sslmode", "require"
        given[keyword] = value.replace("-c+", "-c ").replace("+-", " -") if keyword == "options" else value
    return given


def _postgres(given: dict[str, str]) -> dict[str, Any]:
    if not given.get("dbname", "").strip("/"):
        raise BadAddress("It names no database. Write postgres://USER@HOST/NAME, or add dbname=NAME.")
    options: dict[str, Any] = {"application_name": APPLICATION_NAME, **given}
    seconds = given.get("connect_timeout", "0")
    if not re.fullmatch(r"-?[0-9]{1,5}", seconds):
        raise BadAddress("connect_timeout must be a whole number of seconds, such as 15.")
    options["connect_timeout"] = max(int(seconds), 0) or CONNECT_SECONDS  # libpq's 0 would wait for ever
    names = {"NAME": "dbname", "USER": "user", "PASSWORD": "password", "HOST": "host", "PORT": "port"}
    database = {name: options.pop(keyword, "") for name, keyword in names.items()}
    return {"ENGINE": POSTGRES, **database, "OPTIONS": options}


def _sql_server(text: str) -> dict[str, Any]:
    """The query takes the keywords of a connection string."""
    url, hosts = _split(text)
    # HOST,PORT, as a connection string has it, arrives as two hosts.
    pairs = [("Server", ",".join(part for host in hosts for part in host if part))]
    given = {"Database": url.path[1:], "User ID": url.username, "Password": url.password}
    pairs += [(keyword, unquote(value)) for keyword, value in given.items() if value]
    return sql_server_database(pairs + parse_qsl(url.query, keep_blank_values=True))
