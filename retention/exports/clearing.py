"""Deleting the files of exports that the console has removed, and trying again where the storage refused."""

from django.db.models import Q
from django.utils import timezone

from retention.exports import catalog, damage, leftovers, names, storage
from retention.exports.errors import ExportError
from retention.exports.models import Export, ExportFile, Leftover
from retention.exports.turns import one_turn


def clear_files() -> None:
    """One turn's worth. Only files that the console knows by name go, never a whole folder."""
    has_time = one_turn()
    damage.update_alert()  # a damaged export may be among the removed
    unwanted = Q(discarded_at__isnull=False) | Q(export__removed_at__isnull=False)
    files = ExportFile.objects.filter(unwanted, cleared_at=None)
    for file in files.exclude(name__in=Leftover.objects.values("name")).order_by("pk")[:5000]:
        if not has_time():
            return
        _clear(file.name)
        catalog.write_manifest(file.export.run_id)
    for leftover in Leftover.objects.exclude(pk__in=leftovers.resting()).order_by("tried_at")[:5000]:
        if not has_time():
            return
        _clear(leftover.name)
    for export in Export.objects.filter(removed_at__isnull=False, cleared_at=None):
        if not has_time():
            return
        left = Leftover.objects.filter(run_id=export.run_id)
        if export.files.filter(cleared_at=None).exclude(name__in=left.values("name")).exists():
            continue
        if export.manifest_name and not left.filter(name=export.manifest_name).exists():
            _clear(export.manifest_name)
        if not left.exists():
            storage.delete_folder_if_empty(names.folder_of(export.run_id))
            export.cleared_at = timezone.now()
            export.save(update_fields=["cleared_at"])


def _clear(name: str) -> None:
    try:
        with leftovers.noting(name):
            storage.delete(name)
    except ExportError:
        if not leftovers.resting().filter(name=name).exists():  # an outage, not this file's refusal
            raise
    else:
        ExportFile.objects.filter(name=name).update(cleared_at=timezone.now())
