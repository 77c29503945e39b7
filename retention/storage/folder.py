"""Export storage in a folder."""

from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage

from retention.core.durable import write_durably


class FolderStorage(FileSystemStorage):
    """Saves as a bucket does: under exactly the name given, all or nothing, and durable on return."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: File) -> str:
        content.seek(0)
        data = content.read()
        write_durably(Path(self.path(name)), data.encode() if isinstance(data, str) else data)
        return name

    def __str__(self) -> str:
        return str(self.location)
