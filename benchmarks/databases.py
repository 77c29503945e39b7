"""Asking and copying a scratch PostgreSQL database, be it a console's or a job store."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import psycopg

_POLL_SECONDS = 0.2


def ask(url: str, sql: str, *values: Any) -> Any:
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql.encode(), values or None)
        return cursor.fetchall()[0][0] if cursor.description else None


def until(url: str, what: str, sql: str, *values: Any, seconds: float = 4 * 3600) -> None:
    """Waits for a query to say true. Polling the API instead would take time from what is measured."""
    deadline = time.monotonic() + seconds
    with psycopg.connect(url, autocommit=True) as connection:
        while connection.execute(sql.encode(), values or None).fetchone() != (True,):
            if time.monotonic() > deadline:
                raise SystemExit(f"Gave up waiting for {what}.")
            time.sleep(_POLL_SECONDS)


@contextmanager
def database_copy(url: str) -> Iterator[str]:
    address, name = urlsplit(url), f"scratch_{uuid.uuid4().hex[:12]}"
    server = address._replace(path="/postgres").geturl()
    ask(server, f"CREATE DATABASE {name} TEMPLATE {address.path[1:]} STRATEGY FILE_COPY")
    try:
        yield address._replace(path=f"/{name}").geturl()
    finally:
        ask(server, f"DROP DATABASE {name} WITH (FORCE)")
