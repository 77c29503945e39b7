import shutil

import pytest

from retention.audit.checkpoints import write_checkpoint
from retention.storage import calls
from tests.support.work import approved_purge, finish


class Share:
    """Unmounting it shows whatever lies in its mount point."""

    def __init__(self, folder):
        self.folder = folder
        self._away, self._beneath = folder.with_name("away"), folder.with_name("beneath")
        self._beneath.mkdir()

    def unmount(self):
        self.folder.mkdir(exist_ok=True)
        self.folder.rename(self._away)
        self._beneath.rename(self.folder)

    def mount(self):
        self.folder.rename(self._beneath)
        self._away.rename(self.folder)

    def lose(self):
        shutil.rmtree(self.folder)

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}


@pytest.fixture
def share(export_folder):
    return Share(export_folder)


@pytest.fixture(autouse=True)
def _production(settings, monkeypatch):
    settings.RETENTION_ENVIRONMENT = "Production"
    monkeypatch.setattr(calls, "_threads", calls._Threads())


@pytest.fixture
def purged(queue, operator, approver):
    """A run with an export, and a checkpoint after it."""
    queue.add("dlq", 3)
    run = finish(approved_purge(operator, approver))
    assert run.deleted == 3
    assert write_checkpoint()
    return run
