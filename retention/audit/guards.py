"""Whether the triggers that make the history append-only are still in force."""

from django.db import connection

_TABLES = ("audit_entry", "audit_word")
_ENABLED = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'trigger'",
    "postgresql": "SELECT tgname FROM pg_trigger WHERE tgenabled = 'A' AND pg_table_is_visible(tgrelid)",
    "microsoft": "SELECT name FROM sys.triggers WHERE is_disabled = 0",
}


def guards_in_place() -> bool:
    duties = ("no_update", "no_delete", "no_replace") if connection.vendor == "sqlite" else ("append_only",)
    with connection.cursor() as cursor:
        cursor.execute(_ENABLED[connection.vendor])
        enabled = {name for (name,) in cursor.fetchall()}
    return enabled >= {f"{table}_{duty}" for table in _TABLES for duty in duties}
