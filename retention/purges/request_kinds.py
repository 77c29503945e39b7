"""Importing a kind registers it."""

from retention.purges.export_deletion_kind import ExportDeletionKind
from retention.purges.purge_kind import PurgeKind
from retention.purges.restore_kind import RestoreKind

__all__ = ["ExportDeletionKind", "PurgeKind", "RestoreKind"]
