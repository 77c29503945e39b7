from pathlib import Path

from retention.config.environment import env

RETENTION_DATA_DIR = Path(env.str("RETENTION_DATA_DIR", "data")).resolve()
RETENTION_STORE_URL = env.str("RETENTION_STORE_URL", "")
RETENTION_STORE_SCHEMA = env.str("RETENTION_STORE_SCHEMA", "chokaq")

_console = env.db_url_config(
    env.str("RETENTION_DATABASE_URL", f"sqlite:///{RETENTION_DATA_DIR / 'console.sqlite3'}")
)
if "sqlite" in _console["ENGINE"]:
    _console["OPTIONS"] = {
        # A deferred transaction that reads and then writes fails at once when another writer is active.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
DATABASES = {"default": _console}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# With pooling on, forked workers would share their parent's SQL Server socket.
DATABASE_CONNECTION_POOLING = False
