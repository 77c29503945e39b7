"""The one way in which a file leaves the export storage. No copy is destroyed on an inference.

A file goes when its export was removed, which its time or an approved request does. Any other goes only
once each of its rows is shown to be in the job store unchanged, or in a file that is kept at least as long.
One that an approved erasure has replaced goes once its replacement reads back.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, TypeAlias

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.exports import damage, leftovers, manifests, names, replacements, storage
from retention.exports.models import Export, ExportFile, Leftover, Replacement
from retention.exports.reading import read_file, read_unknown_file
from retention.policies.rules import Rules
from retention.safeguards.models import Safeguards
from retention.storage.errors import DamagedExport, ExportError, StorageUnavailable
from retention.store.connection import open_store
from retention.store.pin import pinned
from retention.store.tables import Table
from retention.worker.pulse import HasTime, one_turn

Values: TypeAlias = dict[str, Any]
# Names the files that may have rows with these Ids. It is only a hint: each is read and compared.
FindCopies: TypeAlias = Callable[[Table, list[str]], Iterable[ExportFile]]

_STORE_SECONDS = 30
# A run whose first file was lost with its worker writes the next within minutes.
_SAME_RUN_WITHIN = timedelta(hours=1)


def kept_until(export: Export, safeguards: Safeguards | None = None) -> datetime:
    """Lengthening `export_keep_days` reaches the existing exports that follow it. Nothing shortens one."""
    if not export.follows_safeguard:
        return export.expires_at
    days = (safeguards or Safeguards.current()).export_keep_days
    return max(export.expires_at, export.written_at + timedelta(days=days))


def remove_file(name: str, *, rows: Sequence[Values] | None = None, copies: FindCopies | None = None) -> bool:
    """False if it must stay. Give `rows` for a file that was just written with them."""
    if not (leftovers.is_hidden(name) or _is_spare(name, rows, copies)):
        return False
    with leftovers.noting(name):
        storage.delete(name)
    if (replaced := replacements.switched().filter(old_name=name, cleared_at=None)).exists():
        replaced.update(cleared_at=timezone.now())
    return True


def _is_spare(name: str, rows: Sequence[Values] | None, copies: FindCopies | None) -> bool:
    if names.is_manifest(name):  # it holds no rows
        return not Export.objects.filter(manifest_name=name, removed_at=None).exists()
    if names.is_record(name):
        return _is_record_spare(name)
    if names.is_partial_document(name):
        return True
    # Before the file's own record is looked for, since a worker may be switching to it at this moment.
    if attempt := replacements.attempts().filter(new_name=name).first():
        return _is_original_kept(attempt) and replacements.abandon(attempt)
    file = ExportFile.objects.select_related("export").filter(name=name).first()
    if file and file.export.removed_at:
        return True
    if (file and not file.discarded_at) or (facts := names.batch_facts(name)) is None:
        return False
    if names.is_partial(name):  # it was never finished, so no delete relied on it
        return True
    if _is_replaced(name):
        return True
    table, written_at = facts
    try:
        rest = list(read_unknown_file(name) if rows is None else rows)
    except DamagedExport:
        return False
    if copies:
        until = kept_until(file.export) if file else _stray_kept_until(name, table, written_at)
        rest = _not_in_other_files(table, rest, copies, until)
    return not rest or _are_in_the_store(table, rest)


def _is_record_spare(name: str) -> bool:
    """Once no file is left that it could lead to."""
    present = storage.files_beside(name)
    if abandoned := Replacement.objects.filter(record_name=name).exclude(abandoned_at=None).first():
        return abandoned.new_name not in present
    return not any(map(names.batch_facts, present))


def _is_original_kept(attempt: Replacement) -> bool:
    """Or the one before that, where the console has gone back by several replacements."""
    earlier = replacements.reverted().filter(new_name=attempt.old_name)
    return _is_kept(attempt.old_name, attempt.old["sha256"]) or any(map(_is_original_kept, earlier))


def _is_replaced(name: str) -> bool:
    later = replacements.switched().filter(old_name=name)
    return any(_is_kept(each.new_name, each.new["sha256"]) for each in later)


def _is_kept(name: str, sha256: str) -> bool:
    """Whether this file's rows are still there for as long as they should be, less any that were erased."""
    return replacements.is_needed_no_more(name) or replacements.is_stored(name, sha256) or _is_replaced(name)


def outdated_manifests(present: list[str]) -> list[str]:
    """Those among one folder's files that a crash or a backup left, and that list only its export's files."""
    if not (stored := list(filter(names.is_manifest, present))):
        return []
    # Read after the listing. If it is up to date, none of the others can still become its manifest.
    export = Export.objects.filter(run_id=names.run_of_file(stored[0])).first()
    if export is None or stored == [export.manifest_name]:
        return []
    if not (
        export.removed_at or (export.manifest_name in stored and export.manifest_revision == export.revision)
    ):
        return []
    own = set(export.files.values_list("name", flat=True))
    succession, outdated = replacements.Succession(names.folder_of(export.run_id)), []
    for name in stored:
        with suppress(DamagedExport):
            if (
                name != export.manifest_name
                and set(map(succession.latest, manifests.files_listed_by(name))) <= own
            ):
                outdated.append(name)
    return outdated


def _stray_kept_until(name: str, table: Table, written_at: datetime) -> datetime:
    """As long as its run's export or, where that is not known, as any policy could have asked."""
    own = Export.objects.filter(
        run_id=names.run_of_file(name), table=table, written_at__gte=written_at
    ).first()
    # A console that was restored from a backup gives a run's id to another run.
    if own and own.created_at - written_at < _SAME_RUN_WITHIN:
        return kept_until(own)
    rules = Rules.of(table)
    usual = timedelta(days=rules.safeguards.export_keep_days)
    return written_at + max([usual, *(rule.promised_copy for rule in rules)])


def _not_in_other_files(
    table: Table, rows: list[Values], copies: FindCopies, until: datetime
) -> list[Values]:
    key = table.spec.key[0]
    for other in copies(table, [row[key] for row in rows]):
        export = other.export
        if other.discarded_at or export.removed_at or kept_until(export) < until:
            continue
        try:
            kept = {row[key]: row for row in read_file(other)}
        except DamagedExport:
            continue
        rows = [row for row in rows if kept.get(row[key]) != row]
    return rows


def _are_in_the_store(table: Table, rows: list[Values]) -> bool:
    key = table.spec.key[0]
    with open_store(time_limit=_STORE_SECONDS) as store:
        if store.identity() != pinned():
            return False
        for part in chunks(rows, PARAMETERS_PER_QUERY):
            live = {
                whole.row.key: whole.values for whole in store.read_whole(table, [row[key] for row in part])
            }
            if any(live.get(row[key]) != row for row in part):
                return False
    return True


def clear_files() -> None:
    """One turn's worth. Only files that the console knows by name go, never a whole folder."""
    has_time = one_turn()
    damage.update_alert()  # a damaged export may be among the removed
    # New work goes first: a lock can keep thousands of files for years.
    _clear_removed_exports(has_time)
    for leftover in leftovers.due():
        if not has_time():
            return
        _try_again(leftover)
    _clear_removed_exports(has_time)  # some may have just lost their last leftover


def _clear_removed_exports(has_time: HasTime) -> None:
    refused = Leftover.objects.all()
    untried = ExportFile.objects.filter(cleared_at=None).exclude(name__in=refused.values("name"))
    can_go_on = Exists(untried.filter(export=OuterRef("pk"))) | ~Q(run_id__in=refused.values("run_id"))
    for export in Export.objects.filter(can_go_on, removed_at__isnull=False, cleared_at=None).order_by("pk"):
        if not has_time():
            return
        try:
            others = _left_by_erasures(export)
        except StorageUnavailable:
            raise
        except ExportError:  # one folder that cannot be read must not hold up the others
            others = []
        for name in [*untried.filter(export=export).order_by("pk").values_list("name", flat=True), *others]:
            if not has_time():
                return
            _clear(name)
        if not has_time():
            return
        if export.manifest_name:
            _clear(export.manifest_name)
        if not (untried.filter(export=export).exists() or refused.filter(run_id=export.run_id).exists()):
            storage.delete_folder_if_empty(names.folder_of(export.run_id))
            export.cleared_at = timezone.now()
            export.save(update_fields=["cleared_at"])


def _left_by_erasures(export: Export) -> list[str]:
    """The records come last, since they stay for as long as any file does."""
    folder = names.folder_of(export.run_id)
    present, in_folder = storage.files_in(folder), Q(new_name__startswith=f"{folder}/")
    replacements.learn_of_replacements(present)  # or a file that the console has forgotten would outlive it
    if not Replacement.objects.filter(in_folder).exists():
        return []
    spare = {
        *replacements.switched().filter(in_folder).values_list("old_name", flat=True),
        *replacements.attempts().filter(in_folder).values_list("new_name", flat=True),
    }
    files = [name for name in present if name in spare]
    return [*files, *outdated_manifests(present), *filter(names.is_record, present)]


def _try_again(leftover: Leftover) -> None:
    Leftover.objects.filter(pk=leftover.pk).update(tried_at=timezone.now())
    if _clear(leftover.name) or leftover.only_versions:
        return
    if leftover.name not in storage.files_in(names.folder_of(leftover.run_id)):  # it was deleted by hand
        leftovers.forget(leftover.name)


def _clear(name: str) -> bool:
    try:
        removed = remove_file(name)
    except StorageUnavailable:
        raise
    except ExportError:  # it is a leftover now, and must not hold up the others
        return False
    if removed:
        ExportFile.objects.filter(name=name).update(cleared_at=timezone.now())
    return removed
