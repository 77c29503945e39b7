from retention.core.errors import ExpectedFailure


class ExportError(ExpectedFailure):
    """An export cannot be written or read just now: a full disk, unreachable storage, a missing key."""

    code = "export_unavailable"

    def naming(self, name: str) -> str:
        """The message, led by the file's name unless it has it."""
        return str(self) if name in str(self) else f"{name}: {self}"


class DamagedExport(ExportError):
    """A file is missing, or is not the one that was written. Nothing is ever restored from it."""

    code = "export_damaged"


class StorageUnavailable(ExportError):
    """The storage is not mounted, not ours, or not answering. That says nothing of any file, so wait."""


class VersionsRemain(ExportError):
    """The file is out of sight, but a lock or a missing permission keeps its old versions in the bucket."""
