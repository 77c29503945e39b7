"""The export storage, as exports use it.

A copy of the console changes nothing in it. And a share can go at any moment, so no answer that an empty
mount point would give too is believed until the storage has shown that it is there.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.utils.translation import gettext_noop

from retention.exports import names
from retention.installation.problems import DeletionStopped
from retention.installation.services import check_may_write, check_storage_is_there
from retention.storage import calls
from retention.storage.errors import DamagedExport, ExportError, StorageUnavailable


def save(name: str, content: bytes) -> None:
    _change(lambda: calls.save(name, content))


def read(name: str) -> bytes:
    with _explained():
        # Twice, in case the share came back just before it was checked.
        for _ in range(2):
            if (content := calls.read(name)) is not None:
                return content
            check_storage_is_there()
    raise DamagedExport(
        gettext_noop("The export file %(name)s is missing from %(storage)s.")
        % {"name": name, "storage": calls.location()}
    )


def delete(name: str) -> None:
    _change(lambda: calls.delete(name))


def delete_folder_if_empty(folder: str) -> None:
    _change(lambda: calls.delete_folder_if_empty(folder))


def folders() -> list[str]:
    return listing("")[0]


def files_in(folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in sorted(listing(folder)[1])]


def files_beside(name: str) -> list[str]:
    """Itself too, if it is there."""
    return files_in(names.folder_of_file(name))


def listing(folder: str) -> tuple[list[str], list[str]]:
    """The bare names of the folders and the files in it."""
    with _explained():
        check_storage_is_there()
        found = calls.listing(folder)
        check_storage_is_there()
    return found


def _change(make: Callable[[], None]) -> None:
    with _explained():
        check_may_write()
        make()
        check_storage_is_there()


@contextmanager
def _explained() -> Iterator[None]:
    """Tells trouble with the whole storage from trouble with one file, or a full disk."""
    try:
        try:
            yield
        except calls.NoAnswer:
            raise
        except calls.StorageFailure as failure:
            check_storage_is_there()
            raise ExportError(str(failure)) from failure
    except (DeletionStopped, calls.NoAnswer) as cause:
        raise StorageUnavailable(str(cause)) from cause
