"""Damage is recorded the same way, whoever meets it."""

from contextlib import suppress

import pytest

from retention.audit.models import Entry
from retention.exports import writing
from retention.exports.downloads import Form, download_export
from retention.exports.lifetime import request_removal
from retention.exports.models import Export, ExportFile
from retention.exports.reading import read_file
from retention.exports.removal import clear_files
from retention.exports.verification import verify_due_exports, verify_export
from retention.jobs.trace import trace_job
from retention.keys.files import ENCRYPTION_FILE
from retention.notifications.models import Message
from retention.restores.services import start_restore
from retention.storage.errors import DamagedExport, ExportError
from tests.support.exports import exported
from tests.support.people import browser_of, person
from tests.support.work import approve, approved_purge, finish, one_slice

READERS = {
    "restore": lambda actor, run, file: one_slice(start_restore(actor, run.pk, reason="Undo")),
    "rows": lambda actor, run, file: list(download_export(actor, run.pk, form=Form.ROWS).chunks),
    "files": lambda actor, run, file: list(download_export(actor, run.pk, form=Form.FILES).chunks),
    "verification": lambda actor, run, file: verify_export(actor, run.pk),
    "read": lambda actor, run, file: read_file(file),
}


@pytest.fixture
def run(queue, operator, approver, settings):
    settings.RETENTION_BATCH_SIZE = 1
    for job in ("job-1", "job-2"):
        queue.add("dlq", id=job)
    return finish(approved_purge(operator, approver))


@pytest.fixture
def files(run):
    return list(ExportFile.objects.order_by("pk"))


@pytest.fixture
def reader(db):
    return person("reader", "operator", "payload_reader")


def alarm(actor):
    return "put back a copy from your backup" in browser_of(actor).get("/").text


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("how", READERS)
def test_it_shows_everywhere_until_the_file_verifies_again(run, files, reader, export_folder, how, which):
    file, browser = files[which], browser_of(reader)
    job, path = read_file(file)[0]["Id"], export_folder / file.name
    content = path.read_bytes()
    path.write_bytes(content[::-1])

    for _ in range(2):
        with suppress(DamagedExport):
            READERS[how](reader, run, file)

    assert list(ExportFile.objects.exclude(problem="")) == [file]
    assert trace_job(job).deletions[0].obstacle == "export_damaged"
    assert f"{file.name} does not match its checksum" in browser.get(f"/exports/{run.pk}/").text
    assert "1 export failed verification" in browser.get("/exports/").text
    overview = browser.get("/").text
    assert f"The export of run {run.pk} is damaged" in overview and "put back a copy" in overview
    entry = Entry.objects.get(action="export.damage")
    assert (entry.thread, file.name in entry.reason) == (run.thread, True)
    assert (entry.actor == "reader") == (how not in ("restore", "read"))
    assert Message.objects.filter(event="export.damaged").count() == 1
    assert not Entry.objects.filter(action="export.download", outcome="ok").exists()

    path.write_bytes(content)
    assert verify_export(reader, run.pk) == []
    assert trace_job(job).deletions[0].obstacle is None
    assert not Export.objects.get().problem and not alarm(reader)


def test_a_restore_that_reads_the_mended_file_clears_it(run, files, reader, export_folder):
    path = export_folder / files[0].name
    away = path.rename(path.with_name("away"))
    assert READERS["restore"](reader, run, None).state == "incomplete" and alarm(reader)

    away.rename(path)
    assert READERS["restore"](reader, run, None).state == "succeeded"

    assert not ExportFile.objects.exclude(problem="").exists()
    verify_due_exports()
    assert not Export.objects.get().problem and not alarm(reader)


@pytest.mark.parametrize("how", READERS)
@pytest.mark.parametrize("lacking", ["key", "storage"])
def test_a_missing_key_or_an_outage_is_not_damage(
    run, files, reader, key_folder, export_folder, lacking, how
):
    if lacking == "key":
        (key_folder / ENCRYPTION_FILE).unlink()
    else:
        export_folder.rename(export_folder.with_name("unmounted"))
        export_folder.mkdir()

    with suppress(ExportError):
        READERS[how](reader, run, files[0])

    assert not alarm(reader) and not Entry.objects.filter(action="export.damage").exists()
    # A verification that cannot open the files still fails.
    assert bool(Export.objects.get().problem) == ((lacking, how) == ("key", "verification"))


def test_a_damaged_manifest_raises_the_alert_too(run, reader, export_folder):
    (export_folder / Export.objects.get().manifest_name).write_text("{")

    verify_export(reader, run.pk)

    assert alarm(reader)


def test_removal_ends_the_alert_and_a_late_read_does_not_raise_it(
    run, files, reader, approver, export_folder
):
    (export_folder / files[0].name).unlink()
    verify_export(reader, run.pk)
    assert alarm(reader)

    approve(approver, request_removal(reader, run.pk, reason="Of no more use"))
    clear_files()
    with pytest.raises(DamagedExport):
        read_file(files[1])

    assert not alarm(reader) and not ExportFile.objects.get(pk=files[1].pk).problem


def test_a_discarded_file_is_no_part_of_the_export(viewer, export_folder):
    writing.discard_file(file := exported())
    (export_folder / file.name).unlink()

    with pytest.raises(DamagedExport):
        read_file(file)

    assert not alarm(viewer) and not Export.objects.get().problem


def test_many_damaged_exports_share_one_alert(viewer, export_folder):
    for file in [exported(run_id=run_id) for run_id in range(1, 8)]:
        (export_folder / file.name).unlink()
        with pytest.raises(DamagedExport):
            read_file(file)

    assert "The exports of runs 1, 2, 3, 4, 5… are damaged" in browser_of(viewer).get("/").text
    assert Message.objects.filter(event="export.damaged").count() == 7
