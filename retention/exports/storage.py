"""The export storage, with each of its failures turned into one line that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.core.files.base import ContentFile
from django.core.files.storage import Storage, storages

from retention.exports.errors import DamagedExport, ExportError


def save(name: str, content: bytes) -> None:
    with _storage("written to") as storage:
        storage.save(name, ContentFile(content))


def read(name: str) -> bytes:
    with _storage("read") as storage:
        try:
            with storage.open(name) as file:
                return file.read()
        except FileNotFoundError:
            raise DamagedExport(f"The export file {name} is missing from {storage}.") from None


def delete(name: str) -> None:
    with _storage("deleted from") as storage:
        storage.delete(name)


def delete_folder_if_empty(folder: str) -> None:
    with suppress(NotImplementedError, OSError):  # a bucket has no folders
        Path(storages["exports"].path(folder)).rmdir()


def folders() -> list[str]:
    return _listing("")[0]


def files_in(folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in sorted(_listing(folder)[1])]


def _listing(folder: str) -> tuple[list[str], list[str]]:
    with _storage("listed") as storage:
        try:
            return storage.listdir(folder)
        except FileNotFoundError:
            return [], []


@contextmanager
def _storage(verb: str) -> Iterator[Storage]:
    storage = storages["exports"]
    try:
        yield storage
    except (OSError, *getattr(storage, "failures", ())) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
        raise ExportError(f"The export storage {storage} cannot be {verb}: {cause.rstrip('.')}.") from error
