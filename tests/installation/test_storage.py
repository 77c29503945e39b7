"""A share that is not mounted, or that hangs."""

import threading

import pytest
from django.core.management import CommandError

from retention.audit import checkpoints
from retention.audit.checkpoints import write_checkpoint
from retention.audit.proof import check_history
from retention.core.actors import SHELL
from retention.exports import storage
from retention.exports.models import ExportFile
from retention.exports.verification import verify_export
from retention.holds.services import place_hold
from retention.installation import markers
from retention.installation.models import Console
from retention.installation.services import DeletionStopped, check_may_delete, look_after_migrating
from retention.storage import calls
from retention.storage.errors import DamagedExport, ExportError, StorageUnavailable
from retention.storage.folder import FolderStorage
from tests.audit.history import note
from tests.installation.steps import alerts, command
from tests.support.exports import exported
from tests.support.installation import wait_for

pytestmark = pytest.mark.django_db

CALLS = {
    "save": lambda name: storage.save("run-9/file", b"new"),
    "read": lambda name: storage.read(name),
    "delete": lambda name: storage.delete(name),
    "folders": lambda name: storage.folders(),
    "files": lambda name: storage.files_in("run-1"),
}


@pytest.mark.parametrize("how", ["unmount", "lose"])
def test_without_the_share_nothing_is_made_believed_or_blamed(purged, share, how):
    file = ExportFile.objects.get()
    getattr(share, how)()
    note()

    for call in CALLS.values():
        with pytest.raises(StorageUnavailable, match="not mounted"):
            call(file.name)
    with pytest.raises(StorageUnavailable):
        verify_export(SHELL, purged.pk)
    with pytest.raises(DeletionStopped, match="Even without an export"):
        check_may_delete(exporting=False)
    look_after_migrating()

    assert (write_checkpoint(), alerts()) == (None, ["storage.missing"])
    assert [finding.kind for finding in check_history().findings] == ["unreachable"]
    assert (share.contents(), share.folder.exists()) == ({}, how == "unmount")
    assert ExportFile.objects.get().problem == ""


def test_with_the_share_back_all_is_well(purged, share):
    share.unmount()
    assert alerts()
    share.mount()
    assert (alerts(), verify_export(SHELL, purged.pk)) == ([], [])


@pytest.mark.parametrize("call", ["save", "delete"])
def test_a_share_that_goes_just_after_the_check_is_caught(purged, share, monkeypatch, call):
    real = getattr(calls, call)
    monkeypatch.setattr(calls, call, lambda *arguments: (share.unmount(), real(*arguments)))
    with pytest.raises(StorageUnavailable):
        CALLS[call](ExportFile.objects.get().name)


def test_trouble_with_one_file_is_not_an_outage(purged, export_folder):
    path = export_folder / (name := ExportFile.objects.get().name)
    path.unlink()
    with pytest.raises(DamagedExport):
        storage.read(name)
    path.mkdir()
    with pytest.raises(ExportError) as raised:
        storage.read(name)
    assert (type(raised.value), alerts()) == (ExportError, [])


def test_a_marker_left_on_the_bare_mount_point_does_not_pass_later(share):
    share.unmount()
    look_after_migrating()
    assert markers.read()
    share.mount()
    assert alerts() == []
    exported()

    share.unmount()

    assert alerts() == ["storage.missing"]


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_text("[" * 4000)])
def test_a_lost_marker_comes_back_where_our_files_are(purged, export_folder, harm):
    harm(export_folder / markers.NAME)
    assert (alerts(), markers.read().environment) == ([], "Production")


def test_empty_storage_is_accepted_only_on_purpose(purged, share):
    share.unmount()
    with pytest.raises(CommandError, match="Mount it"):
        command("accept_console")
    assert share.contents() == {}
    command("accept_console", "--new-storage")
    assert alerts() == []


def as_the_last_release_left_it(export_folder):
    Console.objects.all().delete()
    (export_folder / markers.NAME).unlink()


@pytest.mark.parametrize("has_exports", [True, False])
@pytest.mark.parametrize("mounted", [True, False])
def test_an_upgrade_raises_no_false_alarm_and_gives_no_false_all_clear(share, has_exports, mounted):
    note()
    write_checkpoint()
    if has_exports:
        exported()
    as_the_last_release_left_it(share.folder)

    if not mounted:
        share.unmount()
        look_after_migrating()
        assert (alerts(), share.contents()) == (["storage.missing"], {})
        share.mount()
    else:
        look_after_migrating()
        assert markers.read()

    assert (alerts(), markers.read().environment) == ([], "Production")


def test_a_copy_that_is_upgraded_first_does_not_claim_the_storage(purged, export_folder, settings):
    as_the_last_release_left_it(export_folder)
    settings.RETENTION_ENVIRONMENT = "Staging"
    look_after_migrating()
    assert (alerts(), markers.read()) == (["console.renamed"], None)


@pytest.mark.parametrize("fresh", [True, False])
def test_migrating_from_a_shell_without_the_name_pins_none(export_folder, settings, fresh):
    if not fresh:
        note()
        write_checkpoint()
        as_the_last_release_left_it(export_folder)
    settings.RETENTION_ENVIRONMENT = ""
    look_after_migrating()
    settings.RETENTION_ENVIRONMENT = "Production"
    assert alerts() == []


def test_a_new_machine_knows_the_storage_without_checkpoints_of_its_own(share, settings, tmp_path):
    note()
    write_checkpoint()
    assert alerts() == []
    settings.RETENTION_DATA_DIR = tmp_path
    assert alerts() == []
    share.unmount()
    assert alerts() == ["storage.missing"]


@pytest.fixture
def hang(purged, monkeypatch):
    """Every call to the folder blocks until the event is set. The list has each call that did."""
    answering, blocked, path = threading.Event(), [], FolderStorage.path

    def hung_path(self, name):
        if not answering.is_set():
            blocked.append(name)
            answering.wait()
        return path(self, name)

    monkeypatch.setattr(FolderStorage, "path", hung_path)
    yield answering, blocked
    answering.set()


def test_every_call_to_a_hung_share_ends_and_few_threads_are_left(hang, monkeypatch):
    (answering, blocked), name = hang, ExportFile.objects.get().name
    note()
    with monkeypatch.context() as short:
        short.setattr(calls, "DEADLINE_SECONDS", 0.05)
        for call in list(CALLS.values())[: calls.HUNG_BEFORE_BACKING_OFF]:
            with pytest.raises(StorageUnavailable, match="does not answer"):
                call(name)

    for call in 20 * list(CALLS.values()):
        with pytest.raises(StorageUnavailable, match="does not answer"):
            call(name)
    assert (write_checkpoint(), alerts()) == (None, ["storage.unusable"])
    assert [finding.kind for finding in check_history().findings] == ["unreachable"]
    assert len(blocked) <= calls.HUNG_BEFORE_BACKING_OFF

    answering.set()
    wait_for(lambda: not alerts(), "the alert to clear")
    assert storage.read(name)


def test_holds_are_placed_while_the_share_hangs(
    hang, operator, monkeypatch, django_capture_on_commit_callbacks
):
    monkeypatch.setattr(calls, "DEADLINE_SECONDS", 3600)
    monkeypatch.setattr(checkpoints, "HURRY_SECONDS", 1)
    for queue in ("a", "b", "c"):
        with django_capture_on_commit_callbacks(execute=True):
            place_hold(operator, table="dlq", filter={"queues": [queue]}, reason="Legal")
    assert len(hang[1]) == 1  # only the first waited at all
