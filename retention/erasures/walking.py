"""Everything in the export storage, in an order that a scan can stop and take up again.

Files come and go meanwhile, so a folder is listed until it has nothing later than the last file given.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext_noop

from retention.audit import checkpoint_files
from retention.exports import names, replacements, storage
from retention.exports.models import ExportFile, Replacement
from retention.installation import markers
from retention.storage.errors import ExportError, StorageUnavailable

NOT_OURS = gettext_noop("The file %(name)s is not one that the console writes, so it was not searched.")
_FOREIGN_FOLDER = gettext_noop(
    "The folder %(name)s is not one that the console writes, so it was not searched."
)
_UNLISTED = gettext_noop("The folder %(name)s cannot be listed, so it was not searched.")

_DOCUMENT = re.compile(
    rf"(?:run-\d+/(?:manifest|replacement)-\d+T\d+Z-[0-9a-f]+\.json|{re.escape(markers.NAME)}"
    rf"|{checkpoint_files.FOLDER}/{checkpoint_files.NAME.pattern})(?:\.\w+\.partial)?"
)
# What file systems and file managers put there. A snapshot is a backup, which no erasure reaches.
_HARMLESS = {"lost+found", ".snapshot", ".snap", ".zfs", ".DS_Store", "Thumbs.db", ".keep", ".gitkeep"}
_MOST_OF_A_FOLDER = 100


class Place(NamedTuple):
    """How far a walk has come."""

    run_id: int = 0
    after: str = ""  # see `_ranks`


class Unsearched(NamedTuple):
    name: str
    why: str  # a message with a place for the name


class Step(NamedTuple):
    place: Place
    file: str = ""  # a batch's, whole or partly written
    unsearched: tuple[Unsearched, ...] = ()


def steps_from(place: Place) -> Iterator[Step]:
    """Through the runs' folders: the files that are there, and those that should be."""
    there = {run_id for folder in storage.folders() if (run_id := _run_of(folder)) is not None}
    for run_id in sorted(there.union(_kept().values_list("export__run_id", flat=True).distinct())):
        if run_id >= place.run_id:
            yield from _through_folder(run_id, place.after if run_id == place.run_id else "")


def beside_the_runs() -> Iterator[Unsearched]:
    folders, files = storage.listing("")
    others = [name for name in folders if _run_of(name) is None and name != checkpoint_files.FOLDER]
    yield from _foreign("", others, files)
    if checkpoint_files.FOLDER in folders:
        if inside := _listing(checkpoint_files.FOLDER):
            yield from _foreign(f"{checkpoint_files.FOLDER}/", *inside)
        else:
            yield Unsearched(checkpoint_files.FOLDER, _UNLISTED)


def should_be_there(name: str) -> bool:
    """Not a file that was removed or replaced since it was listed."""
    return _kept().filter(name=name).exists() or name in storage.files_beside(name)


def _through_folder(run_id: int, after: str) -> Iterator[Step]:
    folder, end = names.folder_of(run_id), Place(run_id + 1)
    while inside := _listing(folder):
        present = [f"{folder}/{name}" for name in inside[1]]
        replacements.learn_of_replacements([name for name in present if _is_ours(name)])
        expected = _kept().filter(export__run_id=run_id).values_list("name", flat=True)
        ranks = _ranks(folder)
        files = ((ranks.get(name, name), name) for name in {*filter(names.batch_facts, present), *expected})
        if not (later := sorted(each for each in files if each[0] > after)):
            yield Step(end, unsearched=_foreign(f"{folder}/", *inside))
            return
        for after, name in later:
            yield Step(Place(run_id, after), name)
    yield Step(end, unsearched=(Unsearched(folder, _UNLISTED),))


def _ranks(folder: str) -> dict[str, str]:
    """Files go by name, but a replacement always after the file it replaces, whatever the clocks said."""
    ranks: dict[str, str] = {}
    made = Replacement.objects.filter(new_name__startswith=f"{folder}/").order_by("pk")
    for old, new in made.values_list("old_name", "new_name"):
        ranks[new] = max(new, f"{ranks.get(old, old)} {new}")
    return ranks


def _foreign(prefix: str, folders: list[str], files: list[str]) -> tuple[Unsearched, ...]:
    """Any of these could be a copy that someone has renamed, moved or unpacked."""
    found = [
        Unsearched(prefix + name, NOT_OURS)
        for name in sorted(set(files) - _HARMLESS)
        if not _is_ours(prefix + name)
    ]
    for name in sorted(set(folders) - _HARMLESS):
        if len(found) < _MOST_OF_A_FOLDER and _listing(prefix + name) != ([], []):
            found.append(Unsearched(prefix + name, _FOREIGN_FOLDER))
    return tuple(found[:_MOST_OF_A_FOLDER])


def _is_ours(name: str) -> bool:
    return bool(names.batch_facts(name) or _DOCUMENT.fullmatch(name))


def _listing(folder: str) -> tuple[list[str], list[str]] | None:
    try:
        return storage.listing(folder)
    except StorageUnavailable:
        raise
    except ExportError:
        return None


def _run_of(folder: str) -> int | None:
    """Not of run-007, which would be looked for as run-7."""
    run_id = names.run_of(folder)
    return run_id if run_id is not None and names.folder_of(run_id) == folder else None


def _kept() -> QuerySet[ExportFile]:
    return ExportFile.objects.filter(discarded_at=None, export__removed_at=None)
