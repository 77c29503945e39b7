"""A checkpoint as a file, and the two places that keep them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage, storages
from django.utils import timezone

from retention.audit.findings import Finding, Kind
from retention.audit.models import ChainHead, Entry
from retention.core.durable import write_durably
from retention.core.failures import ExpectedFailure
from retention.keys.errors import BadSignature
from retention.keys.signing import sign, verify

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
    key: str
    content: bytes = field(repr=False)

    @property
    def name(self) -> str:
        return f"{self.length:012}-{self.hash[:16]}.json"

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
    return Checkpoint(document["length"], document["hash"], signed_at, signed["signature"]["key"], content)


@dataclass(frozen=True)
class Place:
    title: str
    storage: Storage

    def names(self) -> list[str]:
        """Oldest first."""
        with self._reaching():
            try:
                files = self.storage.listdir(FOLDER)[1]
            except FileNotFoundError:
                return []
        return sorted(filter(NAME.fullmatch, files))

    def has(self, name: str) -> bool:
        with self._reaching():
            return self.storage.exists(f"{FOLDER}/{name}")

    def read(self, name: str) -> Checkpoint:
        with self._reaching(), self.storage.open(f"{FOLDER}/{name}") as file:
            content = file.read(MAX_BYTES + 1)
        checkpoint = parse(content)
        if checkpoint.name != name:
            raise BadCheckpoint(f"It holds another checkpoint, {checkpoint.name}.")
        return checkpoint

    def newest(self) -> Checkpoint | None:
        """Passes over damaged files, which verification reports."""
        for name in reversed(self.names()):
            try:
                return self.read(name)
            except BadCheckpoint:
                continue
        return None

    def keep(self, checkpoint: Checkpoint) -> None:
        """A file of that name is left as it is: if damaged, it is evidence."""
        if self.has(checkpoint.name):
            return
        path = f"{FOLDER}/{checkpoint.name}"
        with self._reaching():
            if isinstance(self.storage, FileSystemStorage):
                write_durably(Path(self.storage.path(path)), checkpoint.content)
            else:
                self.storage.save(path, ContentFile(checkpoint.content))

    def describe(self, name: str) -> str:
        return f"{name} ({self.title})"

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        failures: tuple[type[Exception], ...] = (OSError, *getattr(self.storage, "failures", ()))
        try:
            yield
        except failures as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise PlaceUnreachable(f"{FOLDER}/ in the {self.title} cannot be used: {cause}.") from error


def data_folder() -> Place:
    return Place("data folder", FileSystemStorage(settings.RETENTION_DATA_DIR))


def places() -> list[Place]:
    return [data_folder(), Place("export storage", storages["exports"])]
