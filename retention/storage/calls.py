"""Every call to the export storage, each with a deadline. It does not ask whose storage this is.

Nothing can interrupt a call to a hung NFS share, so calls run on threads that the caller can walk away from.
The standard library's pool would not do: it joins its threads at exit, and a hung one would block that.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from django.core.files.base import ContentFile
from django.core.files.storage import Storage, storages

from retention.core import shares
from retention.core.errors import ExpectedFailure

T = TypeVar("T")

DEADLINE_SECONDS = 20.0
SLOWEST_BYTES_A_SECOND = 250_000  # a large file gets more time
# With this many calls hung, the pause before one more is tried doubles each time.
HUNG_BEFORE_BACKING_OFF = 4
_PIECE_BYTES = 1024 * 1024


class StorageFailure(ExpectedFailure):
    code = "export_unavailable"


class NoAnswer(StorageFailure):
    pass


def location() -> str:
    return str(storages["exports"])


def read(name: str, *, most: int | None = None) -> bytes | None:
    """None if there is no such file."""
    pieces: list[bytes] = []

    def work(storage: Storage) -> bytes | None:
        with suppress(FileNotFoundError), storage.open(name) as file:
            if most is not None:
                return file.read(most)
            while piece := file.read(_PIECE_BYTES):
                pieces.append(piece)
            return b"".join(pieces)
        return None

    return _call("read", work, size=lambda: len(pieces) * _PIECE_BYTES)


def exists(name: str) -> bool:
    return read(name, most=1) is not None


def listing(folder: str) -> tuple[list[str], list[str]]:
    """The folders and the files in it."""

    def work(storage: Storage) -> tuple[list[str], list[str]]:
        with suppress(FileNotFoundError):
            return storage.listdir(folder)
        return [], []

    return _call("listed", work)


def save(name: str, content: bytes) -> None:
    _call("written to", lambda storage: storage.save(name, ContentFile(content)), size=lambda: len(content))


def delete(name: str) -> None:
    _call("deleted from", lambda storage: storage.delete(name))


def delete_folder_if_empty(folder: str) -> None:
    def work(storage: Storage) -> None:
        with suppress(NotImplementedError, OSError):  # a bucket has no folders
            Path(storage.path(folder)).rmdir()

    _call("deleted from", work)


_hurry_ends_at: ContextVar[float | None] = ContextVar("hurry_ends_at", default=None)


@contextmanager
def hurried(seconds: float) -> Iterator[None]:
    """The calls inside share this much time, and get none while an earlier call is hung."""
    token = _hurry_ends_at.set(time.monotonic() + (0 if _threads.hung() else seconds))
    try:
        yield
    finally:
        _hurry_ends_at.reset(token)


def check_hurry() -> None:
    if (ends_at := _hurry_ends_at.get()) is not None and time.monotonic() >= ends_at:
        raise NoAnswer(f"There was no time to wait for the export storage {location()}.")


def _call(verb: str, work: Callable[[Storage], T], *, size: Callable[[], int] = lambda: 0) -> T:
    check_hurry()
    if _hurry_ends_at.get() is None:
        shares.STORAGE.take()
    storage, began = storages["exports"], time.monotonic()
    silence = NoAnswer(f"The export storage {storage} cannot be {verb}: it does not answer.")
    if _threads.backing_off():
        raise silence
    outcome: Future[T] = _threads.start(lambda: work(storage))
    while not outcome.done():
        ends_at = _hurry_ends_at.get() or began + DEADLINE_SECONDS + size() / SLOWEST_BYTES_A_SECOND
        if (left := ends_at - time.monotonic()) <= 0:
            _threads.give_up(outcome)
            raise silence
        wait([outcome], left)
    try:
        return outcome.result()
    except (OSError, *getattr(storage, "failures", ())) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
        raise StorageFailure(
            f"The export storage {storage} cannot be {verb}: {cause.rstrip('.')}."
        ) from error


_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]


class _Threads:
    """One for each call in progress. They are reused, since a bucket's connection belongs to its thread."""

    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._idle: list[_Inbox] = []
        self._hung: set[Future[Any]] = set()
        self._gave_up_at = 0.0

    def start(self, work: Callable[[], T]) -> Future[T]:
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name="export-storage", daemon=True).start()
        outcome: Future[T] = Future()
        inbox.put((work, outcome))
        return outcome

    def give_up(self, outcome: Future[Any]) -> None:
        self._gave_up_at = time.monotonic()
        self._hung.add(outcome)
        outcome.add_done_callback(self._hung.discard)

    def hung(self) -> int:
        return len(self._hung)

    def backing_off(self) -> bool:
        """Not for ever: a call to a share that was unmounted by force may never return."""
        excess = self.hung() - HUNG_BEFORE_BACKING_OFF
        return excess >= 0 and time.monotonic() - self._gave_up_at < DEADLINE_SECONDS * 2**excess

    def _serve(self, inbox: _Inbox) -> None:
        while True:
            work, outcome = inbox.get()
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)
            del work, outcome  # either may hold a whole batch
            self._idle.append(inbox)


_threads = _Threads()
