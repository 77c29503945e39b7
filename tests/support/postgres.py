"""Scratch databases on the PostgreSQL server that RETENTION_TEST_POSTGRES_URL names."""

import os
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg

from tests.support.requirements import need


@contextmanager
def scratch_database(server_url=None):
    server_url = server_url or need(
        os.environ.get("RETENTION_TEST_POSTGRES_URL"), "RETENTION_TEST_POSTGRES_URL"
    )
    name = f"scratch_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(server_url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server_url, autocommit=True) as server:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
