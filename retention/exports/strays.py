"""Files in the export storage that no deletion relies on, as far as the console knows.

A batch that was rolled back leaves one, and so does a worker that dies before it journals its intent. But a
console restored from an older backup does not know the files written since, and those are the only copies of
their rows. No name or date tells the two apart, so `remove_file` judges each by its rows.
"""

import logging
import random
from datetime import datetime, timedelta

from django.utils import timezone

from retention.audit.actions import CLEAR_STRAY, Subject
from retention.audit.recording import record, serialized
from retention.clocks.services import agreed_now
from retention.core.actors import WORKER
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.exports import manifests, names, replacements, storage, writing
from retention.exports.models import ExportFile, UnknownFile
from retention.exports.removal import outdated_manifests, remove_file
from retention.runs import frozen
from retention.runs.models import ACTIVE_STATES, Run
from retention.storage.errors import DamagedExport, ExportError, StorageUnavailable, VersionsRemain
from retention.store.tables import Table
from retention.worker.pulse import HasTime, one_turn

logger = logging.getLogger(__name__)

# Far longer than `writing.REGISTER_WITHIN`, so that no difference between machines' clocks matters.
GRACE = timedelta(days=1)


def clear_discarded_files() -> None:
    """Those of batches that were rolled back. One that must stay goes with the rest of its export."""
    has_time = one_turn()
    discarded = ExportFile.objects.filter(
        discarded_at__isnull=False, cleared_at=None, export__removed_at=None
    )
    # While its run goes on, its rows are on their way from the job store to another file.
    going = Run.objects.filter(state__in=ACTIVE_STATES).values("pk")
    due = discarded.exclude(export__run_id__in=going).exclude(verified_at__gt=timezone.now() - GRACE)
    for file in due.select_related("export").order_by("pk"):
        if not has_time():
            return
        # A manifest must not go on listing a file that is gone.
        writing.write_manifest(file.export.run_id)
        judged = "cleared_at" if _removed(file.name) else "verified_at"
        # By name, since an erasure may have replaced it meanwhile.
        ExportFile.objects.filter(name=file.name).update(**{judged: timezone.now()})


def clear_strays() -> None:
    has_time, before = one_turn(), agreed_now() - GRACE
    folders = [folder for folder in storage.folders() if names.run_of(folder) is not None]
    for unknown in UnknownFile.objects.all():
        if names.folder_of_file(unknown.name) not in folders:
            unknown.delete()
    # In no fixed order, so that turns which run out of time still reach every folder in the end.
    for folder in random.sample(folders, len(folders)):
        if not has_time():
            return
        _tidy(folder, before, has_time)


def _tidy(folder: str, before: datetime, has_time: HasTime) -> None:
    present = storage.files_in(folder)
    replacements.learn_of_replacements(present)
    of_run = ExportFile.objects.filter(export__run_id=names.run_of(folder) or 0)
    known = set(of_run.values_list("name", flat=True))
    noted = {file.name: file for file in UnknownFile.objects.filter(name__startswith=f"{folder}/")}
    for name in noted.keys() - (set(present) - known):
        noted[name].delete()
    strays = [
        name
        for name in present
        if name not in known and (facts := names.batch_facts(name)) and facts[1] < before
    ]
    vouched_for = _in_manifests(folder, present) if strays else set()
    for name in sorted(strays, key=noted.__contains__):  # new ones first
        if not has_time():
            return
        if name not in vouched_for and _removed(name):
            _record_clearing(name)
        else:
            UnknownFile.objects.get_or_create(name=name, defaults={"found_at": timezone.now()})
    for name in _spare_documents(folder, present, before):
        _removed(name)


def _in_manifests(folder: str, present: list[str]) -> set[str]:
    """Files that some console signed for, or those that have replaced them."""
    try:
        listed = [
            file for name in filter(names.is_manifest, present) for file in manifests.files_listed_by(name)
        ]
    except DamagedExport:  # it might list any of them
        listed = present
    return set(map(replacements.Succession(folder).latest, listed))


def _spare_documents(folder: str, present: list[str], before: datetime) -> list[str]:
    """They hold no rows, but would mislead whoever reads the folder without the console."""
    abandoned = replacements.attempts().filter(new_name__startswith=f"{folder}/").exclude(abandoned_at=None)
    records = set(abandoned.values_list("record_name", flat=True))
    spare = [name for name in present if name in records or names.is_partial_document(name, before=before)]
    return [*spare, *outdated_manifests(present)]


def _removed(name: str) -> bool:
    try:
        return remove_file(name, copies=_copies)
    except VersionsRemain:  # it is out of sight, and `clear_files` follows it up
        return True
    except StorageUnavailable:
        raise
    except ExportError as error:  # one file must not hold up the others
        logger.warning("%s", error)
        return False


def _copies(table: Table, keys: list[str]) -> set[ExportFile]:
    taken = (found for part in chunks(keys, PARAMETERS_PER_QUERY) for found in frozen.takings_of(part))
    return {batch.file for _, run, batch in taken if batch.file and run.table == table}


def _record_clearing(name: str) -> None:
    folder = names.folder_of_file(name)
    storage.delete_folder_if_empty(folder)
    with serialized():
        UnknownFile.objects.filter(name=name).delete()
        record(WORKER, CLEAR_STRAY, Subject("export", names.run_of(folder), name))
