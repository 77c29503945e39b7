"""Files in the export storage that no batch names.

A worker that dies between writing a file and journalling its intent leaves one. But a console restored from
an older backup does not know the files written since, and those are the only copies of their rows. No name or
date tells the two apart, so a file goes only once each of its rows is shown not to need it.
"""

import random
from datetime import timedelta
from typing import Any

from django.utils import timezone

from retention.audit.actions import Subject
from retention.audit.recording import record, serialized
from retention.core.actors import WORKER
from retention.core.chunks import PARAMETERS_PER_QUERY, chunks
from retention.exports import manifests, names, storage
from retention.exports.audit_actions import CLEAR_STRAY
from retention.exports.errors import DamagedExport
from retention.exports.models import ExportFile, UnknownFile
from retention.exports.reading import read_unknown_file
from retention.exports.turns import HasTime, one_turn
from retention.policies.pin import pinned
from retention.purges.trace import deletions_of
from retention.store.connection import open_store
from retention.store.tables import Table

# Far longer than `catalog.REGISTER_WITHIN`, so that no difference between machines' clocks matters.
GRACE = timedelta(days=1)
_STORE_SECONDS = 30


def clear_strays() -> None:
    has_time = one_turn()
    folders = [folder for folder in storage.folders() if names.run_of(folder) is not None]
    for unknown in UnknownFile.objects.all():
        if unknown.name.partition("/")[0] not in folders:
            unknown.delete()
    # In no fixed order, so that turns which run out of time still reach every folder in the end.
    for folder in random.sample(folders, len(folders)):
        if not has_time():
            return
        _tidy(folder, has_time)


def _tidy(folder: str, has_time: HasTime) -> None:
    present = storage.files_in(folder)
    of_run = ExportFile.objects.filter(export__run_id=names.run_of(folder) or 0)
    known = set(of_run.values_list("name", flat=True))
    noted = {file.name: file for file in UnknownFile.objects.filter(name__startswith=f"{folder}/")}
    for name in noted.keys() - (set(present) - known):
        noted[name].delete()
    strays = {
        name: facts[0]
        for name in present
        if name not in known and (facts := names.batch_facts(name)) and facts[1] < timezone.now() - GRACE
    }
    vouched_for = _in_manifests(folder, present) if strays else set()
    for name in sorted(strays, key=noted.__contains__):  # new ones first
        if not has_time():
            return
        if name not in vouched_for and _is_spare(name, strays[name]):
            _clear(name)
        else:
            UnknownFile.objects.get_or_create(name=name, defaults={"found_at": timezone.now()})


def _in_manifests(folder: str, present: list[str]) -> set[str]:
    """Files that some console signed for. A manifest that cannot be read might list any of them."""
    try:
        found = [manifests.read_manifest(name) for name in present if names.is_manifest(name)]
    except DamagedExport:
        return set(present)
    return {f"{folder}/{file['name']}" for manifest in found for file in manifest["files"]}


def _is_spare(name: str, table: Table) -> bool:
    if names.is_partial(name):  # it was never finished, so no delete relied on it
        return True
    try:
        rows = read_unknown_file(name)
    except DamagedExport:
        return False
    return all(_accounted_for(table, part) for part in chunks(rows, PARAMETERS_PER_QUERY))


def _accounted_for(table: Table, rows: list[dict[str, Any]]) -> bool:
    """Each row is still in the job store as it was, or the journal shows the batch that did delete it."""
    key, age = table.spec.key[0], table.spec.age
    journalled = {
        (deletion.row.key, deletion.row.at)
        for deletion in deletions_of([row[key] for row in rows])
        # A recovered batch is only a guess at who deleted its rows.
        if deletion.run.table == table and not deletion.batch.recovered
    }
    if not (rest := [row for row in rows if (row[key], row[age]) not in journalled]):
        return True
    with open_store(time_limit=_STORE_SECONDS) as store:
        if store.identity() != pinned():
            return False
        live = {whole.row.key: whole.values for whole in store.read_whole(table, [row[key] for row in rest])}
    return all(live.get(row[key]) == row for row in rest)


def _clear(name: str) -> None:
    folder = name.partition("/")[0]
    storage.delete(name)
    storage.delete_folder_if_empty(folder)
    with serialized():
        UnknownFile.objects.filter(name=name).delete()
        record(WORKER, CLEAR_STRAY, Subject("export", names.run_of(folder), name))
