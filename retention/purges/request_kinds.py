"""Importing a kind registers it."""

from retention.purges.purge_kind import PurgeKind

__all__ = ["PurgeKind"]
