"""The least that the console's login needs, as a script for the DBA."""

from django.conf import settings

from retention.store.addresses import POSTGRES, SQL_SERVER, SQLITE
from retention.store.chokaq import HOT, TO_DELETE, TO_READ, TO_RESTORE, TO_SEE_LOCKS
from retention.store.connection import configured_database, configured_schema
from retention.store.schema import Need

ROLE = "retention_console"


def grant_script() -> str:
    """For the configured job store, or for SQL Server while there is none. Connects to nothing."""
    engine = configured_database()["ENGINE"] if settings.RETENTION_STORE_URL else SQL_SERVER
    schema = configured_schema()
    if engine == SQLITE:
        return "-- SQLite has no logins. The console needs to read and write the file and its folder.\n"
    return "\n".join(_postgres(schema) if engine == POSTGRES else _sql_server(schema)) + "\n"


def _sql_server(schema: str) -> list[str]:
    def grants(needs: tuple[Need, ...]) -> list[str]:
        return [f"GRANT {_privilege(need, '[]')} ON [{schema}].[{need.table}] TO [{ROLE}];" for need in needs]

    return [
        "-- Run this in the queue's database. It can be run again.",
        f"IF DATABASE_PRINCIPAL_ID('{ROLE}') IS NULL CREATE ROLE [{ROLE}];",
        *_sections(grants(TO_READ), grants(TO_DELETE), grants(TO_RESTORE)),
        f"DENY INSERT, UPDATE, DELETE ON [{schema}].[{HOT.name}] TO [{ROLE}];",
        "",
        "-- To see which tables have a foreign key to the queue's. It shows definitions, and no data.",
        f"GRANT VIEW DEFINITION TO [{ROLE}];",
        "",
        "-- Then give the role to the console's own login:",
        "-- CREATE USER [console] FOR LOGIN [console];",
        f"-- ALTER ROLE [{ROLE}] ADD MEMBER [console];",
        "",
        "-- Optional, to wait while the transaction log is full and to name the holder of a lock.",
        "-- In master: GRANT VIEW SERVER STATE TO [console];",
        f"-- On Azure SQL Database: GRANT VIEW DATABASE STATE TO [{ROLE}];",
    ]


def _postgres(schema: str) -> list[str]:
    def grants(needs: tuple[Need, ...]) -> list[str]:
        quotes = '""'
        return [f'GRANT {_privilege(need, quotes)} ON "{schema}"."{need.table}" TO {ROLE};' for need in needs]

    return [
        "-- Run this in the queue's database. It can be run again.",
        f"DO $$ BEGIN CREATE ROLE {ROLE}; EXCEPTION WHEN duplicate_object THEN NULL; END $$;",
        f'GRANT USAGE ON SCHEMA "{schema}" TO {ROLE};',
        *_sections(grants(TO_READ), grants(TO_DELETE + TO_SEE_LOCKS), grants(TO_RESTORE)),
        f'REVOKE INSERT, UPDATE, DELETE, TRUNCATE ON "{schema}"."{HOT.name}" FROM {ROLE};',
        "",
        "-- Then give the role to the console's own login:",
        f"-- GRANT {ROLE} TO console;",
    ]


def _sections(read: list[str], delete: list[str], restore: list[str]) -> list[str]:
    return [
        *("", "-- To browse and preview. For a read-only console, leave out the next two parts.", *read),
        *("", "-- To clean up and purge.", *delete),
        *("", "-- To restore.", *restore),
        *("", "-- Active jobs are never changed."),
    ]


def _privilege(need: Need, quotes: str) -> str:
    columns = ", ".join(f"{quotes[0]}{name}{quotes[1]}" for name in need.columns)
    return f"{need.action} ({columns})" if columns else need.action
