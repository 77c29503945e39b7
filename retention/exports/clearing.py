"""Deleting the files of exports that the console has removed, and trying again where the storage refused."""

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from retention.exports import damage, leftovers, names, storage
from retention.exports.errors import ExportError, StorageUnavailable
from retention.exports.models import Export, ExportFile, Leftover
from retention.exports.removal import remove_file
from retention.exports.turns import HasTime, one_turn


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
        for file in untried.filter(export=export).order_by("pk"):
            if not has_time():
                return
            _clear(file.name)
        if not has_time():
            return
        if export.manifest_name:
            _clear(export.manifest_name)
        if not (untried.filter(export=export).exists() or refused.filter(run_id=export.run_id).exists()):
            storage.delete_folder_if_empty(names.folder_of(export.run_id))
            export.cleared_at = timezone.now()
            export.save(update_fields=["cleared_at"])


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
