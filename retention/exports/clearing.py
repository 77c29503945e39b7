"""Deleting the files that the console has decided, and recorded, that it no longer keeps."""

from django.db.models import Q
from django.utils import timezone

from retention.exports import catalog, names, storage
from retention.exports.models import Export, ExportFile
from retention.exports.turns import one_turn


def clear_files() -> None:
    """One turn's worth. Only files that the console knows by name go, never a whole folder."""
    has_time = one_turn()
    unwanted = Q(discarded_at__isnull=False) | Q(export__removed_at__isnull=False)
    while files := list(ExportFile.objects.filter(unwanted, cleared_at=None).order_by("pk")[:500]):
        for file in files:
            if not has_time():
                return
            storage.delete(file.name)
            file.cleared_at = timezone.now()
            file.save(update_fields=["cleared_at"])
        # A manifest must not go on listing a file that is gone.
        for export in Export.objects.filter(pk__in={file.export_id for file in files}):
            catalog.write_manifest(export.run_id)
    for export in Export.objects.filter(removed_at__isnull=False, cleared_at=None):
        if not has_time() or export.files.filter(cleared_at=None).exists():
            return
        if export.manifest_name:
            storage.delete(export.manifest_name)
        storage.delete_folder_if_empty(names.folder_of(export.run_id))
        export.cleared_at = timezone.now()
        export.save(update_fields=["cleared_at"])
