"""What the owner of the console database can do: switch the audit history's triggers off and on again."""

from contextlib import contextmanager

from django.db import connection as default_connection
from django.db import transaction

_TABLES = ("audit_entry", "audit_word")


def switches(connection):
    """The statements that switch the triggers off, and those that switch them on."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND name LIKE 'audit%'"
            )
            triggers = cursor.fetchall()
        return [f"DROP TRIGGER {name}" for name, _ in triggers], [sql for _, sql in triggers]
    enable = "ENABLE ALWAYS" if connection.vendor == "postgresql" else "ENABLE"
    return [
        [f"ALTER TABLE {table} {switch} TRIGGER {table}_append_only" for table in _TABLES]
        for switch in ("DISABLE", enable)
    ]


@contextmanager
def unguarded(connection=default_connection):
    with transaction.atomic(using=connection.alias), connection.cursor() as cursor:
        off, on = switches(connection)
        for statement in off:
            cursor.execute(statement)
        yield cursor
        for statement in on:
            cursor.execute(statement)
