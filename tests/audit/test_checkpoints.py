import json
import shutil

import pytest
from django.db import transaction

from retention.audit.checkpoints import write_checkpoint
from retention.audit.models import Entry
from retention.audit.proof import check_history
from retention.audit.verifications import findings_of, latest_result
from retention.core.actors import SHELL
from retention.keys.rotation import rotate_keys
from retention.keys.signing import verify
from retention.notifications.models import Message
from tests.audit.history import local_checkpoints, move_head, note, rehash, tamper, write_history

pytestmark = pytest.mark.django_db


def test_a_checkpoint_signs_the_head_and_goes_to_both_places(export_folder):
    last = write_history(3)[-1]
    write_checkpoint()

    [file] = local_checkpoints()
    document = verify(json.loads(file.read_text()))
    assert file.name == f"000000000003-{last.hash[:16]}.json"
    assert (document["format"], document["version"]) == ("retention-audit-checkpoint", 1)
    assert (document["length"], document["hash"]) == (3, last.hash)
    assert (export_folder / "checkpoints" / file.name).read_bytes() == file.read_bytes()


def test_an_empty_or_unchanged_history_adds_no_file_and_no_entry():
    assert write_checkpoint() is None
    note()
    assert write_checkpoint() == write_checkpoint()
    assert (len(local_checkpoints()), Entry.objects.count()) == (1, 1)


def test_a_second_machine_copies_the_first_ones_checkpoint(settings, tmp_path):
    note()
    first = write_checkpoint()
    settings.RETENTION_DATA_DIR = tmp_path
    write_checkpoint()
    assert [file.read_bytes() for file in local_checkpoints()] == [first.content]


def rewrite():
    tamper("UPDATE audit_entry SET actor = 'other' WHERE id = 2")
    rehash(2, 5)


def truncate():
    tamper("DELETE FROM audit_entry WHERE id > 2")
    move_head(2)


def edit_unsigned():
    tamper("UPDATE audit_entry SET actor = 'other' WHERE id = 4")


@pytest.mark.parametrize("on_another_machine", [False, True])
@pytest.mark.parametrize(
    ("damage", "kind"), [(rewrite, "rewritten"), (truncate, "truncated"), (edit_unsigned, "edited")]
)
def test_a_damaged_chain_is_never_signed(damage, kind, on_another_machine, export_folder, settings, tmp_path):
    write_history(3)
    signed = write_checkpoint()
    write_history(2)
    damage()
    if on_another_machine:
        settings.RETENTION_DATA_DIR = tmp_path

    assert (write_checkpoint(), write_checkpoint()) == (None, None)

    files = [*local_checkpoints(), *(export_folder / "checkpoints").iterdir()]
    assert {file.name for file in files} == {signed.name}
    assert [finding.kind for finding in findings_of(latest_result())] == [kind]
    assert [message.event for message in Message.objects.all()] == ["audit.broken"]


def test_a_damaged_file_is_kept_and_does_not_stop_signing():
    note()
    write_checkpoint()
    local_checkpoints()[0].write_text("damaged")
    write_checkpoint()
    note()
    assert write_checkpoint().length == 2
    assert local_checkpoints()[0].read_text() == "damaged"


def test_old_checkpoints_verify_after_the_keys_rotate(key_folder):
    note()
    old = write_checkpoint()
    rotate_keys(SHELL)
    new = write_checkpoint()
    report = check_history()
    assert old.key != new.key
    assert (report.findings, report.checkpoints) == ([], 2)


def test_unreachable_storage_is_an_alarm_and_not_an_exception(export_folder):
    note()
    export_folder.write_text("a file where the folder should be")

    assert write_checkpoint() is None
    assert local_checkpoints() == []
    assert "export storage cannot be used" in Message.objects.get(event="audit.unsigned").body

    export_folder.unlink()
    assert write_checkpoint().length == 1


def test_a_missing_key_is_an_alarm(key_folder):
    note()
    shutil.rmtree(key_folder)
    assert write_checkpoint() is None
    assert "lacks the keys" in Message.objects.get(event="audit.unsigned").body


def test_entries_that_might_still_be_rolled_back_are_never_signed():
    with pytest.raises(RuntimeError), transaction.atomic():
        note()
        write_checkpoint()
    assert local_checkpoints() == []
