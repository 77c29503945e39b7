"""What the tests of replacing a file do to the `shared_file`, and expect of it."""

import errno
from contextlib import contextmanager

import pytest

from retention.exports.lifetime import request_removal
from retention.exports.verification import verify_export
from retention.storage.folder import FolderStorage
from tests.support.work import approve

TIDY = ["dlq", "manifest", "replacement"]


def assert_is_erased(shared_file, *people):
    assert shared_file.in_storage() == shared_file.without(*people)
    assert shared_file.kinds() == TIDY + ["replacement"] * (len(people) - 1)
    assert verify_export(shared_file.eraser, shared_file.run.pk) == []
    assert shared_file.restored() == shared_file.without(*people)


@contextmanager
def refusing(call, number):
    """The folder fails this call for every batch's file."""
    original = getattr(FolderStorage, call)

    def refuse(self, name, *args):
        if ".jsonl" in name:
            raise OSError(number, errno.errorcode[number])
        return original(self, name, *args)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FolderStorage, call, refuse)
        yield


@contextmanager
def changed(path, change):
    content = path.read_bytes()
    path.unlink()
    if change:
        path.write_bytes(change(content))
    yield
    path.write_bytes(content)


def remove(shared_file):
    approve(
        shared_file.approver, request_removal(shared_file.eraser, shared_file.run.pk, reason="Not needed")
    )
