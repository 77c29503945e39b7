"""A backup of the storage or of the console is put back after an erasure has replaced a file."""

from datetime import timedelta

import pytest
from django.db import transaction

from retention.audit.checkpoints import write_checkpoint
from retention.audit.models import Entry
from retention.core.actors import SHELL
from retention.erasures import outcome
from retention.exports import replacing, storage
from retention.exports.chores import clear_export_files
from retention.exports.models import ExportFile, Leftover, Replacement, UnknownFile
from retention.exports.strays import clear_strays
from retention.exports.verification import verify_export
from retention.holds.services import place_hold
from retention.installation.acceptance import accept_console, find_doubts
from retention.notifications.models import Message
from retention.runs.erased_copies import erased_from, rows_to_go_in
from retention.storage import calls
from tests.support.erasures import ANNA, carry_out
from tests.support.fixtures.replacing import BORIS
from tests.support.replacing import assert_is_erased, changed, remove

pytestmark = pytest.mark.large


def copy_of(shared_file):
    return {name: storage.read(name) for name in shared_file.stored()}


def put_back(shared_file, files):
    for name in shared_file.stored():
        calls.delete(name)
    for name, content in files.items():
        calls.save(name, content)


class Backup:
    """Of the whole console database, and of nothing else."""

    def take(self):
        self._savepoint = transaction.savepoint()

    def put_back(self):
        transaction.savepoint_rollback(self._savepoint)


@pytest.fixture
def backup(shared_file):
    (backup := Backup()).take()
    return backup


def accept():
    accept_console(SHELL, find_doubts())


def test_an_old_file_that_is_put_back_goes_again_with_its_manifest(shared_file, chores):
    backup = copy_of(shared_file)
    shared_file.erase()
    for name, content in backup.items():
        storage.save(name, content)

    chores(days=2)

    assert_is_erased(shared_file, ANNA)


def test_an_old_file_stays_while_its_replacement_is_damaged(shared_file, chores, export_folder):
    content = storage.read(shared_file.name)
    shared_file.erase()
    storage.save(shared_file.name, content)

    with changed(export_folder / ExportFile.objects.get().name, lambda content: content[::-1]):
        chores(days=2)
        assert (shared_file.erase().state, storage.read(shared_file.name)) == ("incomplete", content)

    assert UnknownFile.objects.get().name == shared_file.name


@pytest.mark.parametrize("first", ["restore", "erasure", "chores"])
def test_a_storage_restored_alone_serves_the_other_rows_and_is_erased_again(shared_file, chores, first):
    files, erasure = copy_of(shared_file), shared_file.erase()
    put_back(shared_file, files)

    if first == "restore":
        assert shared_file.restored() == shared_file.without(ANNA)
    if first == "chores":
        chores(days=2)
        assert verify_export(shared_file.eraser, shared_file.run.pk) == []
        assert erased_from(shared_file.run).rows_to_go == 2
        assert rows_to_go_in([shared_file.run.pk]) == {shared_file.run.pk: 2}
    again = shared_file.erase()

    assert [outcome.erased_by(each)["exports"] for each in (erasure, again)] == [2, 2]
    assert Message.objects.filter(event="export.reverted").count() == 1
    assert Entry.objects.get(action="export.revert").details == {"erasures": [erasure.pk], "row_count": 2}
    assert (again.state, erased_from(shared_file.run).total) == ("succeeded", 2)
    assert_is_erased(shared_file, ANNA)


@pytest.mark.parametrize("then", ["the later backup", "the last file alone"])
def test_going_back_by_two_replacements_loses_nothing_when_they_return(shared_file, eraser, chores, then):
    earlier = copy_of(shared_file)
    for person in (ANNA, BORIS):
        shared_file.erase(person)
    later, last = copy_of(shared_file), ExportFile.objects.get().name
    put_back(shared_file, earlier)
    assert (verify_export(eraser, shared_file.run.pk), ExportFile.objects.get().name) == (
        [],
        shared_file.name,
    )

    if then == "the later backup":
        put_back(shared_file, later)
    else:
        calls.save(last, later[last])
        assert [shared_file.erase(person).state for person in (ANNA, BORIS)] == ["succeeded"] * 2
    for _ in range(2):
        chores(days=2)

    assert_is_erased(shared_file, ANNA, BORIS)


def test_a_changed_old_file_does_not_stand_for_a_lost_replacement(shared_file, eraser):
    files = copy_of(shared_file)
    shared_file.erase()
    put_back(shared_file, files | {shared_file.name: files[shared_file.name][::-1]})

    assert "missing" in verify_export(eraser, shared_file.run.pk)[0]
    assert ExportFile.objects.get().name != shared_file.name


@pytest.mark.parametrize("people", [[ANNA], [ANNA, BORIS]], ids=["one", "a chain"])
@pytest.mark.parametrize("first", ["verification", "restore", "chores"])
def test_a_restored_console_follows_the_records(shared_file, backup, eraser, chores, people, first):
    for person in people:
        shared_file.erase(person)
    place_hold(eraser, table="archive", filter={"ids": ["any"]}, reason="So that the backup shows")
    write_checkpoint()
    backup.put_back()
    assert ExportFile.objects.get().name == shared_file.name

    if first == "verification":  # as the manual has it, before the console may write
        assert verify_export(eraser, shared_file.run.pk) == []
    accept()
    if first == "restore":
        assert shared_file.restored() == shared_file.without(*people)
    for _ in range(2):
        chores(days=2)

    assert_is_erased(shared_file, *people)
    assert not UnknownFile.objects.exists()


def test_a_console_backed_up_between_intent_and_switch_ends_its_erasure(shared_file, backup, once, chores):
    erasure = shared_file.approved()
    once(replacing, "write_replacement", before=backup.take)
    carry_out(erasure)
    backup.put_back()
    assert not Replacement.objects.get().switched_at
    accept()

    chores(days=2)
    erasure = carry_out(erasure)

    assert (erasure.state, outcome.erased_by(erasure)["exports"]) == ("succeeded", 2)
    assert_is_erased(shared_file, ANNA)


def test_a_restored_console_erases_again_an_old_file_that_came_back_with_it(shared_file, backup, chores):
    files = copy_of(shared_file)
    shared_file.erase()
    backup.put_back()
    for name, content in files.items():
        calls.save(name, content)
    accept()

    for _ in range(2):
        chores(minutes=6)

    assert_is_erased(shared_file, ANNA)


def test_a_restored_console_clears_the_new_file_with_its_export(shared_file, backup):
    shared_file.erase()
    backup.put_back()
    accept()

    remove(shared_file)
    clear_export_files()

    assert shared_file.stored() == []


def test_a_restored_console_finds_the_versions_that_a_lock_has_kept(
    mock_s3, shared_file, backup, monkeypatch
):
    monkeypatch.setattr(replacing, "LEFT_TO_ITS_RUN", timedelta(0))
    mock_s3.versioning = mock_s3.locked = True
    shared_file.erase()
    backup.put_back()
    accept()

    clear_strays()
    clear_export_files()

    assert Leftover.objects.get(name=shared_file.name).only_versions
