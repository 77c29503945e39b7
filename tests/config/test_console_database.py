"""A console database on a server: how long it may keep us waiting, and what SQL Server must have set."""

import os
import uuid
from types import SimpleNamespace
from unittest.mock import MagicMock
from urllib.parse import urlsplit

import psycopg
import pytest
import sqlfluff
from django.db import OperationalError
from django.db.utils import ConnectionHandler

from retention.config import console_database
from retention.core.errors import ExpectedFailure
from tests.support.installation import Installation
from tests.support.postgres import scratch_database
from tests.support.queue import Queue


@pytest.fixture
def url():
    with scratch_database() as url:
        yield url


@pytest.fixture
def connect(load, django_db_blocker):
    """A cursor, on a connection made as the product's settings make it."""
    opened = []

    def cursor(url):
        opened.append(ConnectionHandler(load(DATABASE_URL=url).DATABASES)["default"])
        return opened[-1].cursor()

    with django_db_blocker.unblock():
        yield cursor
        for connection in opened:
            connection.close()


def limit(cursor):
    return cursor.execute("SHOW statement_timeout").fetchone()[0]


def test_postgres_has_a_limit_unless_it_is_given_its_own(connect, url):
    cursor = connect(url)
    assert limit(cursor) == "2min"
    assert cursor.db.connection.info.get_parameters()["tcp_user_timeout"] == "30000"
    assert limit(connect(f"{url}?options=-c%20statement_timeout%3D7s")) == "7s"


def test_a_wait_for_a_lock_ends(connect, url, monkeypatch):
    monkeypatch.setattr(console_database, "STATEMENT_SECONDS", 1)
    with psycopg.connect(url) as other:
        other.execute("SET idle_in_transaction_session_timeout = '30s'; SELECT pg_advisory_xact_lock(1)")
        with pytest.raises(OperationalError, match="statement timeout"):
            connect(url).execute("SELECT pg_advisory_xact_lock(1)")


def test_a_migration_may_take_as_long_as_it_needs(connect, url, monkeypatch):
    cursor = connect(url)
    monkeypatch.setattr(console_database, "connection", cursor.db)
    console_database.lift_limits()
    assert limit(cursor) == "0"


@pytest.fixture
def sql_server(monkeypatch):
    """Stands in for a connection. The last test here asks a real server."""

    def answering(*, ignores_case=1, reads_versions=1):
        connection = MagicMock(vendor="microsoft", settings_dict={"NAME": "my]console"})
        connection.connection = SimpleNamespace(timeout=0)
        connection.cursor().__enter__().fetchall.return_value = [(ignores_case, reads_versions)]
        monkeypatch.setattr(console_database, "connection", connection)
        return connection

    return answering


def test_sql_server_limits_each_statement_except_in_a_migration(sql_server):
    connection = sql_server()
    console_database.limit_waits(connection)
    assert connection.connection.timeout == 120
    console_database.lift_limits()
    assert connection.connection.timeout == 0


def test_a_case_sensitive_database_is_refused_with_the_fix(sql_server):
    sql_server(ignores_case=0)
    with pytest.raises(
        ExpectedFailure, match=r"case-sensitive.*ALTER DATABASE \[my]]console] COLLATE \w+_CI_AS$"
    ):
        console_database.check_options(is_new=True)


def test_without_snapshots_a_new_database_is_refused_and_one_in_use_is_warned(sql_server, caplog):
    fix = "SET READ_COMMITTED_SNAPSHOT ON"
    sql_server()
    console_database.check_options(is_new=True)
    assert not caplog.text

    sql_server(reads_versions=0)
    with pytest.raises(ExpectedFailure, match=fix):
        console_database.check_options(is_new=True)
    console_database.check_options(is_new=False)
    assert fix in caplog.text


def test_the_check_and_composes_script_are_tsql(request):
    script = (request.config.rootpath / "deploy/databases.sql").read_text()
    for sql in (
        console_database.SQL_SERVER_OPTIONS,
        script[script.index("IF DB_ID") : script.index("ALTER AUTH")],
    ):
        assert sqlfluff.parse(sql, dialect="tsql")


@pytest.mark.microsoft
def test_the_fixes_that_migrate_names_make_it_work(tmp_path):
    url = os.environ.get("RETENTION_TEST_MSSQL_URL")
    if not url or (server := Queue(url)).is_babelfish:
        pytest.skip("needs Microsoft SQL Server in RETENTION_TEST_MSSQL_URL")
    name = f"scratch_{uuid.uuid4().hex[:12]}"
    console = Installation(tmp_path, RETENTION_DATABASE_URL=urlsplit(url)._replace(path=f"/{name}").geturl())
    server.execute(f"CREATE DATABASE {name} COLLATE Latin1_General_CS_AS")
    try:
        server.execute(f"ALTER DATABASE {name} SET READ_COMMITTED_SNAPSHOT OFF")
        for option in ("COLLATE", "READ_COMMITTED_SNAPSHOT"):
            fix = console.manage("migrate", check=False).stderr.partition("run: ")[2]
            assert option in fix
            server.execute(fix)
        console.manage("migrate")
    finally:
        server.execute(f"DROP DATABASE {name}")
