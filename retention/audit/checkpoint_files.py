"""A checkpoint as a file, and the two places that keep them."""

import errno
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from retention.audit.findings import Finding, Kind
from retention.audit.models import ChainHead, Entry
from retention.audit.signals import storage_listed
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.core.durable import write_durably
from retention.core.errors import ExpectedFailure
from retention.keys.errors import BadSignature
from retention.keys.signing import sign, verify
from retention.storage import calls

FORMAT, VERSION = "retention-audit-checkpoint", 1
FOLDER = "checkpoints"
MAX_BYTES = 64 * 1024  # a real one has about 500
# Names sort by length. Two machines that sign the same chain choose the same name.
NAME = re.compile(r"[0-9]{12}-[0-9a-f]{16}\.json")


class BadCheckpoint(Exception):
    """The message says what is wrong with the file."""


class PlaceUnreachable(ExpectedFailure):
    pass


@dataclass(frozen=True)
class Checkpoint:
    length: int
    hash: str
    signed_at: datetime
    environment: str
    key: str
    content: bytes = field(repr=False)

    @property
    def name(self) -> str:
        return _name(self.length, self.hash)

    def contradiction(self, head: ChainHead, file: str, *, agreed: int = 0) -> Finding | None:
        """How the stored chain differs from what was signed. Entries up to `agreed` are known to match."""
        stored = Entry.objects.filter(id__lte=self.length).order_by("-id").values_list("id", "hash").first()
        last, stored_hash = stored or (0, "")
        if last < self.length and head.length < self.length:
            return Finding(Kind.TRUNCATED, last + 1, self.length, file)
        if last < self.length:
            return Finding(Kind.REMOVED, last + 1, file=file)
        if stored_hash != self.hash:
            return Finding(Kind.REWRITTEN, min(agreed + 1, self.length), self.length, file)
        return None


def sign_head(head: ChainHead) -> Checkpoint:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "environment": settings.RETENTION_ENVIRONMENT,
        "length": head.length,
        "hash": head.hash,
        "signed_at": timezone.now().isoformat(timespec="microseconds"),
    }
    return parse(f"{json.dumps(sign(document), indent=2)}\n".encode())


def parse(content: bytes) -> Checkpoint:
    if len(content) > MAX_BYTES:
        raise BadCheckpoint("It is too large to be a checkpoint.")
    try:
        signed = json.loads(content)
        document = verify(signed)
    except (ValueError, RecursionError):
        raise BadCheckpoint("It is not valid JSON.") from None
    except BadSignature as error:
        raise BadCheckpoint(str(error)) from None
    if document.get("format") != FORMAT:
        raise BadCheckpoint("It is a signed document of another kind.")
    if document["version"] != VERSION:
        raise ExpectedFailure(
            f"A checkpoint has version {document['version']}, which only a later release reads."
        )
    signed_at = datetime.fromisoformat(document["signed_at"])
    environment, key = document["environment"], signed["signature"]["key"]
    return Checkpoint(document["length"], document["hash"], signed_at, environment, key, content)


class Place(ABC):
    title: str

    def names(self) -> list[str]:
        """Oldest first."""
        with self._reaching():
            return sorted(filter(NAME.fullmatch, self._list()))

    def has(self, name: str) -> bool:
        with self._reaching():
            return self._read(name) is not None

    def read(self, name: str) -> Checkpoint:
        with self._reaching():
            if (content := self._read(name)) is None:
                raise FileNotFoundError(errno.ENOENT, f"{name} went while it was being read")
        checkpoint = parse(content)
        if checkpoint.name != name:
            raise BadCheckpoint(f"It holds another checkpoint, {checkpoint.name}.")
        return checkpoint

    def newest(self, among: list[str] | None = None) -> Checkpoint | None:
        """Passes over damaged files, which verification reports."""
        for name in sorted(self.names() if among is None else among, reverse=True):
            with suppress(BadCheckpoint):
                return self.read(name)
        return None

    def keep(self, checkpoint: Checkpoint) -> None:
        """A file of that name is left as it is: if damaged, it is evidence."""
        if not self.has(checkpoint.name):
            with self._reaching():
                self._write(checkpoint)

    def describe(self, name: str) -> str:
        return f"{name} ({self.title})"

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, calls.StorageFailure) as error:
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            raise PlaceUnreachable(f"{FOLDER}/ in the {self.title} cannot be used: {cause}.") from error

    @abstractmethod
    def _list(self) -> list[str]: ...

    @abstractmethod
    def _read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def _write(self, checkpoint: Checkpoint) -> None: ...


class DataFolder(Place):
    title = "data folder"

    @property
    def _folder(self) -> Path:
        return settings.RETENTION_DATA_DIR / FOLDER

    def _list(self) -> list[str]:
        return os.listdir(self._folder) if self._folder.exists() else []  # noqa: PTH208 - names, not paths

    def _read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
            return file.read(MAX_BYTES + 1)
        return None

    def _write(self, checkpoint: Checkpoint) -> None:
        write_durably(self._folder / checkpoint.name, checkpoint.content)


class ExportStorage(Place):
    title = "export storage"

    def _list(self) -> list[str]:
        names = stored_names()
        # An empty mount point must not pass for a storage with no checkpoint.
        storage_listed.send(None)
        return names

    def _read(self, name: str) -> bytes | None:
        return calls.read(f"{FOLDER}/{name}", most=MAX_BYTES + 1)

    def _write(self, checkpoint: Checkpoint) -> None:
        calls.save(f"{FOLDER}/{checkpoint.name}", checkpoint.content)


def places() -> list[Place]:
    return [DataFolder(), ExportStorage()]


def stored_names() -> list[str]:
    """The checkpoints in whatever lies where the export storage should be, oldest first."""
    return sorted(filter(NAME.fullmatch, calls.listing(FOLDER)[1]))


def length_of(name: str) -> int:
    return int(name.partition("-")[0])


def not_in_history(names: Iterable[str]) -> list[str]:
    """Judged by name alone: a restored backup may lack the key that signed a later checkpoint."""
    missing = set(names)
    for lengths in chunks({length_of(name) for name in missing}, PARAMETERS_PER_QUERY):
        entries = Entry.objects.filter(id__in=lengths).values_list("id", "hash")
        missing -= {_name(length, str(stored)) for length, stored in entries}
    return sorted(missing)


def _name(length: int, entry_hash: str) -> str:
    return f"{length:012}-{entry_hash[:16]}.json"
