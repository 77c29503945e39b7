import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from approvals.errors import Forbidden
from retention.audit.models import Entry
from retention.core.actors import SHELL
from retention.exports import storage, verification, writing
from retention.exports.models import Export, ExportFile
from retention.exports.verification import queue_verification, verify_due_exports, verify_export
from retention.keys.files import ENCRYPTION_FILE
from retention.notifications.models import Message
from retention.storage.errors import ExportError, StorageUnavailable
from tests.support.exports import dlq_row, exported


@pytest.fixture
def files(db):
    made = [exported(dlq_row(key)) for key in "abc"]
    writing.write_manifest(1)
    return made


def later(time_machine, **span):
    time_machine.move_to(timezone.now() + timedelta(**span))


def test_an_intact_export_passes_and_is_audited(files, capsys):
    call_command("verify_export", 1)

    assert "intact. Rows: 3. Files: 3." in capsys.readouterr().out
    assert Entry.objects.get(action="export.verify").outcome == "ok"


def test_every_bad_file_is_named_and_no_good_one(files, export_folder):
    (export_folder / files[0].name).unlink()
    (export_folder / files[2].name).write_bytes(b"x")

    with pytest.raises(CommandError) as raised:
        call_command("verify_export", 1)

    assert [file.name in str(raised.value) for file in files] == [True, False, True]
    assert Entry.objects.get(action="export.verify").outcome == "failed"


@pytest.mark.parametrize("run_id", [2, -1, 10**30])
def test_a_run_without_an_export_is_one_line(files, run_id):
    with pytest.raises(CommandError, match="has no export"):
        call_command("verify_export", run_id)


def edit_manifest(path, other):
    signed = json.loads(path.read_text())
    signed["document"]["files"].pop()
    path.write_text(json.dumps(signed))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (edit_manifest, "changed after it was signed"),
        (lambda path, other: path.unlink(), "is missing"),
        (lambda path, other: path.write_text("{"), "is not JSON"),
        (lambda path, other: other.replace(path), "does not list the files"),
    ],
)
def test_a_harmed_manifest_is_named(files, export_folder, harm, message):
    exported(run_id=2)
    writing.write_manifest(2)
    ours, other = (export.manifest_name for export in Export.objects.order_by("run_id"))
    harm(export_folder / ours, export_folder / other)

    [problem] = verify_export(SHELL, 1)

    assert ours in problem and message in problem


def test_a_swap_that_also_rewrote_the_consoles_checksum_fails_on_the_manifest(files, export_folder):
    forged = exported(dlq_row("forged"), run_id=2)
    (export_folder / forged.name).replace(export_folder / files[0].name)
    ExportFile.objects.filter(pk=files[0].pk).update(sha256=forged.sha256, size=forged.size)

    [problem] = verify_export(SHELL, 1)

    assert "does not list the files" in problem


def test_a_missing_key_fails_verification(files, key_folder):
    (key_folder / ENCRYPTION_FILE).unlink()

    assert ["needs the key" in problem for problem in verify_export(SHELL, 1)] == [True] * 3


def test_the_schedule_finds_damage_tells_once_and_sees_the_repair(files, export_folder, time_machine):
    later(time_machine, hours=2)
    verify_due_exports()
    path = export_folder / files[1].name
    content = path.read_bytes()
    path.write_bytes(content[:-1])

    verify_due_exports()
    assert Export.objects.get().verified_at and not Export.objects.get().problem
    for days in (7, 1):
        later(time_machine, days=days, minutes=1)
        verify_due_exports()
        assert files[1].name in Export.objects.get().problem
    assert files[1].name in Message.objects.get(event="export.damaged").body

    path.write_bytes(content)
    later(time_machine, days=1, minutes=1)
    verify_due_exports()
    assert not Export.objects.get().problem
    assert list(Entry.objects.order_by("id").values_list("action", "outcome")) == [
        ("export.damage", "ok"),
        ("export.verify", "failed"),
        ("export.verify", "ok"),
    ]


def test_an_export_written_by_a_clock_that_was_ahead_is_verified_once(files):
    Export.objects.update(written_at=timezone.now() + timedelta(days=365))

    verify_due_exports()
    first = Export.objects.get().verified_at
    verify_due_exports()

    assert first and Export.objects.get().verified_at == first


def test_a_large_export_is_verified_over_several_turns(files, auditor, monkeypatch):
    monkeypatch.setattr(verification, "one_turn", lambda: iter([True, False]).__next__)
    queue_verification(auditor, 1)

    for done in (1, 2, 3):
        assert Export.objects.get().verified_at is None
        verify_due_exports()
        assert ExportFile.objects.exclude(verified_at=None).count() == done

    assert Export.objects.get().verified_at and Export.objects.get().verifying_since is None


def test_an_outage_is_reported_and_is_not_damage(files, auditor, monkeypatch):
    def unreachable(name):
        raise StorageUnavailable("The export storage cannot be read.")

    queue_verification(auditor, 1)
    monkeypatch.setattr(storage, "read", unreachable)
    for _ in range(2):
        with pytest.raises(ExportError):
            verify_due_exports()

    assert [message.event for message in Message.objects.all()] == ["export.unverified"]
    assert not ExportFile.objects.exclude(problem="").exists()


def test_a_viewer_cannot_set_the_worker_verifying(files, viewer):
    with pytest.raises(Forbidden):
        queue_verification(viewer, 1)
