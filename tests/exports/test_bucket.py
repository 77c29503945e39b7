"""Buckets with versioning, Object Lock or few permissions."""

from datetime import timedelta

import pytest
from django.utils import timezone

from retention.exports import storage, writing
from retention.exports.lifetime import request_removal
from retention.exports.models import Export, ExportFile
from retention.exports.reading import read_file
from retention.exports.removal import clear_files, remove_file
from retention.exports.writing import write_batch
from retention.restores.services import start_restore
from retention.storage import calls
from retention.storage.errors import DamagedExport, ExportError, StorageUnavailable
from retention.store.connection import open_store
from retention.store.tables import Table
from tests.support.exports import exported
from tests.support.people import api_of, browser_of
from tests.support.s3_mock import BASIC_PERMISSIONS, VERSION_PERMISSIONS
from tests.support.work import approve, approved_purge, finish

VERSIONS_REMAIN = "Old versions of removed export files remain in the bucket"
FILES_REMAIN = "Removed export files remain in the storage"


@pytest.fixture
def purge(queue, operator, approver, settings):
    settings.RETENTION_BATCH_SIZE = 2

    def three_rows():
        queue.add("dlq", 3)
        run = finish(approved_purge(operator, approver))
        assert (run.state, run.deleted) == ("succeeded", 3)
        return run

    return three_rows


@pytest.fixture
def remove(operator, approver):
    def early(*runs):
        for run in runs:
            approve(approver, request_removal(operator, run.pk, reason="Erasure"))
        clear_files()

    return early


@pytest.fixture
def clear_later(time_machine):
    def clear(**span):
        time_machine.move_to(timezone.now() + timedelta(**span))
        clear_files()

    return clear


def of_run(bucket, run):
    return [version for version in bucket.versions if version.key.startswith(f"run-{run.pk}/")]


def pages_that_say(text, run, actor):
    pages = {"overview": "/", "list": "/exports/", "export": f"/exports/{run.pk}/"}
    return {name for name, path in pages.items() if text in browser_of(actor).get(path).text}


def test_a_locked_bucket_takes_files_manifests_and_checkpoints(mock_s3, purge, queue, operator):
    mock_s3.versioning = mock_s3.locked = True

    run = purge()

    export = Export.objects.get()
    assert {export.manifest_name, *export.files.values_list("name", flat=True)} < set(mock_s3.current())
    assert storage.files_in("checkpoints")
    assert finish(start_restore(operator, run.pk, reason="Undo")).restored == queue.count("dlq") == 3


def test_versions_and_markers_go_with_the_file_and_no_others(mock_s3, purge, remove, viewer):
    mock_s3.versioning = True
    run = purge()
    name = ExportFile.objects.earliest("pk").name
    for copy in (*[name] * 4, f"{name}.by-hand"):
        storage.save(copy, storage.read(name))

    remove(run)

    assert [version.key for version in of_run(mock_s3, run)] == [f"{name}.by-hand"]
    assert Export.objects.get().cleared_at
    assert not pages_that_say(VERSIONS_REMAIN, run, viewer)


def test_a_bucket_without_versioning_needs_no_more_permissions(mock_s3, purge, remove, viewer):
    mock_s3.permissions = BASIC_PERMISSIONS
    run = purge()

    remove(run)

    assert not of_run(mock_s3, run) and Export.objects.get().cleared_at
    assert set(mock_s3.asked) == BASIC_PERMISSIONS
    assert not pages_that_say(VERSIONS_REMAIN, run, viewer) | pages_that_say(FILES_REMAIN, run, viewer)


@pytest.mark.parametrize("obstacle", ["object lock", *sorted(VERSION_PERMISSIONS)])
@pytest.mark.large
def test_versions_that_cannot_go_are_reported_and_tried_again(
    mock_s3, purge, remove, clear_later, viewer, obstacle
):
    mock_s3.versioning = True
    run = purge()
    mock_s3.locked = obstacle == "object lock"
    mock_s3.permissions -= {obstacle}

    remove(run)

    assert storage.files_in(f"run-{run.pk}") == []
    assert pages_that_say(VERSIONS_REMAIN, run, viewer) == {"overview", "list", "export"}
    assert (
        "protected by object lock" in browser_of(viewer).get(f"/exports/{run.pk}/").text
    ) == mock_s3.locked
    assert "Still in the storage" in browser_of(viewer).get("/exports/?show=removed").text
    assert api_of(viewer).get(f"/api/v1/exports/{run.pk}/").json()["cleared_at"] is None

    left = of_run(mock_s3, run)
    mock_s3.asked.clear()
    clear_later(minutes=50)
    assert not mock_s3.asked
    clear_later(minutes=11)
    assert mock_s3.asked and of_run(mock_s3, run) == left  # with no new markers

    mock_s3.locked, mock_s3.permissions = False, BASIC_PERMISSIONS | VERSION_PERMISSIONS
    clear_later(minutes=61)
    assert not of_run(mock_s3, run) and Export.objects.get().cleared_at
    assert not pages_that_say(VERSIONS_REMAIN, run, viewer)


@pytest.mark.large
def test_one_file_that_cannot_go_holds_up_no_other(mock_s3, purge, remove, clear_later, viewer):
    first, second = purge(), purge()
    stuck = ExportFile.objects.earliest("pk").name
    mock_s3.undeletable = {stuck}

    remove(first, second)

    assert [version.key for run in (first, second) for version in of_run(mock_s3, run)] == [stuck]
    assert [export.run_id for export in Export.objects.filter(cleared_at=None)] == [first.pk]
    assert pages_that_say(FILES_REMAIN, first, viewer) == {"overview", "list", "export"}
    assert pages_that_say(FILES_REMAIN, second, viewer) == {"overview", "list"}

    mock_s3.undeletable = set()
    clear_later(days=-1)  # the clock was ahead, and has been put right
    assert not of_run(mock_s3, first) and not pages_that_say(FILES_REMAIN, first, viewer)


@pytest.mark.large
def test_a_missing_bucket_is_neither_damage_nor_a_removal(mock_s3, purge, remove, viewer):
    run = purge()
    mock_s3.gone = True

    with pytest.raises(ExportError, match="NoSuchBucket") as raised:
        read_file(ExportFile.objects.earliest("pk"))
    with pytest.raises(ExportError, match="NoSuchBucket"):
        remove(run)

    assert not isinstance(raised.value, DamagedExport)
    assert list(ExportFile.objects.values_list("problem", "cleared_at")) == [("", None)] * 2
    assert not pages_that_say(FILES_REMAIN, run, viewer)


@pytest.mark.large
def test_a_locked_file_that_no_export_keeps_is_followed_up_too(mock_s3, purge, queue, clear_later, viewer):
    mock_s3.versioning = mock_s3.locked = True
    run = purge()
    queue.add("dlq", id="still-there")
    with open_store() as store:
        spare = write_batch(run_id=run.pk, table=Table.DLQ, rows=store.read_whole(Table.DLQ, ["still-there"]))

    with pytest.raises(ExportError, match="object lock"):
        remove_file(spare.name)
    assert pages_that_say(VERSIONS_REMAIN, run, viewer) == {"overview", "list", "export"}

    mock_s3.locked = False
    clear_later(minutes=61)
    assert spare.name not in mock_s3.current() and not pages_that_say(VERSIONS_REMAIN, run, viewer)


def test_a_replaced_manifest_goes_after_its_lock_with_no_alarm(mock_s3, clear_later, viewer):
    mock_s3.versioning = mock_s3.locked = True
    for _ in range(2):
        exported()
        writing.write_manifest(1)
    assert VERSIONS_REMAIN not in browser_of(viewer).get("/").text

    mock_s3.locked = False
    clear_later(minutes=61)

    assert [key for key in mock_s3.current() if "manifest" in key] == [Export.objects.get().manifest_name]


@pytest.mark.parametrize("call", [storage.read, storage.delete, storage.files_in, lambda name: exported()])
def test_a_server_that_drips_bytes_is_given_up(mock_s3, db, monkeypatch, call):
    file = exported()
    monkeypatch.setattr(calls, "DEADLINE_SECONDS", 0.5)
    mock_s3.dripping = True

    with pytest.raises(StorageUnavailable, match="does not answer"):
        call(file.name)
