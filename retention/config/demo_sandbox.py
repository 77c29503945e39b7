"""Keeps the demo away from a real installation. It acts before the settings are read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from retention.config.environment import PREFIX

# None of these names a database, a folder, a key or anyone to write to.
_HARMLESS = ("BATCH_SIZE", "DUTY_CYCLE", "LEASE_SECONDS", "LOG_FORMAT", "LOG_LEVEL")
# How the demo is reached from another machine.
_NETWORK = ("PUBLIC_URL", "TRUSTED_PROXIES", "ALLOW_HTTP")
_FOLDER_PREFIX = "retention-demo-"


@contextmanager
def sandbox() -> Iterator[None]:
    """Points this process and its children at a new folder, which is removed afterwards."""
    kept = {PREFIX + name for name in (*_HARMLESS, *_NETWORK)}
    for name in [name for name in os.environ if name.startswith(PREFIX) and name not in kept]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX, ignore_cleanup_errors=True) as folder:
        os.environ.update(variables_of(Path(folder).resolve()), RETENTION_ENVIRONMENT="Demo")
        os.environ.setdefault("RETENTION_LOG_LEVEL", "warning")
        yield


def variables_of(folder: Path) -> dict[str, str]:
    store = (folder / "store.sqlite3").as_uri().replace("file://", "sqlite:///", 1)
    return {"RETENTION_DATA_DIR": str(folder), "RETENTION_STORE_URL": store}


def is_sandbox(data_folder: Path, store_url: str) -> bool:
    own_store = variables_of(data_folder)["RETENTION_STORE_URL"]
    return data_folder.name.startswith(_FOLDER_PREFIX) and store_url == own_store
