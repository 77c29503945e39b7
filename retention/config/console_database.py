"""What a console database on a server needs: a limit on each statement, and on SQL Server two options."""

import logging
from typing import Any

from django.db import connection

from retention.core.errors import ExpectedFailure

logger = logging.getLogger(__name__)

# Longer than the default lease, for which a frozen worker can keep the console's lock.
STATEMENT_SECONDS = 120

SQL_SERVER_OPTIONS = """
SELECT CASE WHEN 'a' = 'A' THEN 1 ELSE 0 END, d.is_read_committed_snapshot_on
FROM sys.databases AS d WHERE d.name = DB_NAME()
"""


def limit_waits(connection: Any, **signal: Any) -> None:
    """For each new connection. A limit that the address, the role or the server already sets is kept."""
    if connection.vendor == "postgresql":
        # Not in the connection's `options`, which PgBouncer refuses.
        connection.connection.execute(
            f"SELECT set_config('statement_timeout', '{STATEMENT_SECONDS}s', false)"
            " WHERE current_setting('statement_timeout') = '0'"
        )
    elif connection.vendor == "microsoft":
        connection.connection.timeout = STATEMENT_SECONDS


def lift_limits() -> None:
    """For `migrate`, since indexing a long history takes as long as it takes."""
    connection.ensure_connection()
    if connection.vendor == "postgresql":
        connection.connection.execute("RESET statement_timeout")
    elif connection.vendor == "microsoft":
        connection.connection.timeout = 0


def check_options(*, is_new: bool) -> None:
    """A database that is already in use is only warned of what slows it."""
    if connection.vendor != "microsoft":
        return
    with connection.cursor() as cursor:
        cursor.execute(SQL_SERVER_OPTIONS)
        ignores_case, reads_versions = cursor.fetchall()[0]
    alter = f"ALTER DATABASE [{connection.settings_dict['NAME'].replace(']', ']]')}]"
    # mssql-django names the columns of INFORMATION_SCHEMA in lower case whenever a migration alters a table.
    if not ignores_case:
        raise ExpectedFailure(
            "RETENTION_DATABASE_URL: the console database has a case-sensitive collation, on which it cannot "
            f"be migrated. Start from an empty one, and run: {alter} COLLATE SQL_Latin1_General_CP1_CI_AS"
        )
    if not reads_versions:
        problem = (
            "RETENTION_DATABASE_URL: pages would wait for the worker's transactions in the console database. "
            f"With the console stopped, run: {alter} SET READ_COMMITTED_SNAPSHOT ON"
        )
        if is_new:
            raise ExpectedFailure(problem)
        logger.warning(problem)
