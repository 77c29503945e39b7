"""What must hold before a command does anything, such as a private data folder. Each failure is one line."""

import os
import signal
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

from retention.config.console_database import check_options
from retention.config.environment import env
from retention.core.errors import ExpectedFailure
from retention.keys.keyring import check_keys
from retention.notifications.chat import check_channels

_MIGRATE = "Run the `migrate` command first."


def require_migrated() -> None:
    name = connection.settings_dict["NAME"]
    try:
        if connection.vendor == "sqlite" and not Path(name).exists():
            raise ExpectedFailure(f"There is no console database at {name}. {_MIGRATE}")
        executor = MigrationExecutor(connection)
    except (Error, OSError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ExpectedFailure(
            f"RETENTION_DATABASE_URL: the console database cannot be used: {cause}"
        ) from None
    loader = executor.loader
    if not loader.applied_migrations:
        raise ExpectedFailure(f"The console database is empty. {_MIGRATE}")
    if executor.migration_plan(loader.graph.leaf_nodes()):
        raise ExpectedFailure(f"The console database is from an older version. {_MIGRATE}")
    if any(
        key[0] in loader.migrated_apps and key not in loader.disk_migrations
        for key in loader.applied_migrations
    ):
        raise ExpectedFailure("The console database is from a newer version. Upgrade this machine too.")


def secret_key_is_kept() -> bool:
    return bool(env.str("RETENTION_SECRET_KEY", "")) or settings.RETENTION_SECRET_KEY_PATH.exists()


def require_ready_to_run() -> None:
    """For the processes that stay up."""
    require_migrated()
    check_options(is_new=False)
    if not secret_key_is_kept():
        raise ExpectedFailure(
            f"RETENTION_SECRET_KEY: it is not set, and {settings.RETENTION_SECRET_KEY_PATH} is missing. "
            "Copy that file from the machine that first ran `migrate`."
        )
    check_keys()
    check_channels()
    connection.close()


def stop_signal() -> Callable[[], bool]:
    """Tells whether SIGTERM, SIGINT or SIGHUP has come since this call."""
    received: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda number, _: received.append(number))
    return lambda: bool(received)


def prepare_data_folder() -> None:
    folder: Path = settings.RETENTION_DATA_DIR
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not secret_key_is_kept():
            _save_secret_key(settings.RETENTION_SECRET_KEY_PATH)
        database = Path(connection.settings_dict["NAME"])
        if connection.vendor == "sqlite" and database.parent.is_dir() and not database.exists():
            database.touch(mode=0o600)  # SQLite gives its journal files the same mode
    except OSError as error:
        raise ExpectedFailure(
            f"RETENTION_DATA_DIR: {folder} cannot be written ({error.strerror}). "
            "Name a folder that this account may write to."
        ) from None


def _save_secret_key(path: Path) -> None:
    """Whole or not at all, and never over one that another process saved meanwhile."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(f"{settings.SECRET_KEY}\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
