"""The console database, and the address of the job store, which is not among Django's databases."""

from pathlib import Path
from typing import Any

from retention.config.environment import bad_setting, env
from retention.store.addresses import POSTGRES, POSTGRES_KEEPALIVE, SQLITE, check_schema, parse_address
from retention.store.connection_strings import BadAddress
from retention.store.drivers import require_driver


def _console_database(default_file: Path) -> dict[str, Any]:
    address = env.str("RETENTION_DATABASE_URL", "")
    database: dict[str, Any]
    try:
        database = parse_address(address) if address else {"ENGINE": SQLITE, "NAME": str(default_file)}
        require_driver(database)
    except BadAddress as error:
        raise bad_setting("RETENTION_DATABASE_URL", str(error)) from None
    if database["ENGINE"] == POSTGRES:
        database["OPTIONS"] = POSTGRES_KEEPALIVE | database["OPTIONS"]
    if database["ENGINE"] != SQLITE:
        # Logging in to a server takes longer than most pages do.
        return database | {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
    options = {
        # A deferred transaction that reads and then writes fails at once when another writer is active.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
    return database | {"OPTIONS": options}


def _store_address(console: dict[str, Any]) -> str:
    """Its driver is loaded on first use, so that the audit history opens without one."""
    if not (address := env.str("RETENTION_STORE_URL", "")):
        return ""
    try:
        store = parse_address(address)
    except BadAddress as error:
        raise bad_setting("RETENTION_STORE_URL", str(error)) from None
    if store["ENGINE"] == console["ENGINE"] == SQLITE and store["NAME"] == console["NAME"]:
        raise bad_setting("RETENTION_STORE_URL", "this is the console's own file. Name the job store's.")
    return address


def _store_schema() -> str:
    try:
        return check_schema(env.str("RETENTION_STORE_SCHEMA", "chokaq"))
    except BadAddress as error:
        raise bad_setting("RETENTION_STORE_SCHEMA", str(error)) from None


RETENTION_DATA_DIR = env.folder("RETENTION_DATA_DIR", Path("data")).resolve()
DATABASES = {"default": _console_database(RETENTION_DATA_DIR / "console.sqlite3")}
RETENTION_STORE_URL = _store_address(DATABASES["default"])
RETENTION_STORE_SCHEMA = _store_schema()

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# With pooling on, forked workers would share their parent's SQL Server socket.
DATABASE_CONNECTION_POOLING = False
