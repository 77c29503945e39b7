"""The data folder and the secret key in it. Only the account that runs the console may read them."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connection

from retention.config.startup import secret_key_is_kept
from retention.core.errors import ExpectedFailure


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
