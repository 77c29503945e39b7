import shutil

import pytest
from django.core.management import CommandError, call_command

from approvals.errors import Forbidden
from retention.audit.models import Entry
from retention.core.actors import SHELL
from retention.exports import writing
from retention.exports.reading import read_file
from retention.exports.verification import verify_export
from retention.keys import keyring
from retention.keys.errors import BadSignature
from retention.keys.rotation import rotate_keys
from retention.keys.signing import sign, verify
from retention.storage.errors import ExportError
from tests.support.exports import dlq_row, exported

pytestmark = pytest.mark.usefixtures("key_folder")


def printed(capsys, *arguments):
    capsys.readouterr()
    call_command(*arguments)
    return capsys.readouterr().out


def test_new_keys_are_used_and_all_that_the_old_ones_made_still_opens(capsys):
    old_file, old_signed = exported(), sign({"n": 1})
    writing.write_manifest(1)

    output = printed(capsys, "rotate_keys")

    new_file, new_signed = exported(run_id=2), sign({"n": 2})
    assert new_file.encryption_key != old_file.encryption_key and new_file.encryption_key in output
    assert read_file(old_file) == read_file(new_file) == [dlq_row().values]
    assert verify_export(SHELL, 1) == [] and verify(old_signed) == {"n": 1}
    entry = Entry.objects.get(action="key.rotate")
    assert (
        entry.after["signing_key"] == new_signed["signature"]["key"] == printed(capsys, "public_key").strip()
    )
    with pytest.raises(BadSignature):
        verify(old_signed, printed(capsys, "public_key"))
    for options in (["--all"], ["--all", "--pem"]):
        keys = printed(capsys, "public_key", *options)
        assert (verify(old_signed, keys), verify(new_signed, keys)) == ({"n": 1}, {"n": 2})


def test_prepared_keys_reach_another_machine_before_they_are_used(key_folder, settings, tmp_path):
    forgotten = shutil.copytree(key_folder, tmp_path / "forgotten")
    before = exported().encryption_key
    call_command("rotate_keys", "--prepare")
    updated = shutil.copytree(key_folder, tmp_path / "updated")
    call_command("rotate_keys", "--prepare")
    assert exported().encryption_key == before

    call_command("rotate_keys")

    settings.RETENTION_KEYS_DIR = updated
    keyring.check_keys()
    assert exported().encryption_key != before
    settings.RETENTION_KEYS_DIR = forgotten
    with pytest.raises(ExportError, match="generation 2"):
        exported()
    with pytest.raises(CommandError, match="lacks the keys"):
        call_command("rotate_keys")


def test_giving_up_lost_keys_lets_the_console_go_on_and_a_found_copy_still_helps(key_folder, tmp_path):
    old_file, old_signed = exported(), sign({"n": 1})
    with pytest.raises(CommandError, match="No key is lost"):
        call_command("rotate_keys", "--give-up-lost")
    found = shutil.move(key_folder, tmp_path / "found")

    call_command("rotate_keys", "--give-up-lost")

    keyring.check_keys()
    assert read_file(exported()) and verify(old_signed) == {"n": 1}
    assert Entry.objects.get(action="key.rotate", outcome="ok").details == {"lost_generations": [1]}
    with pytest.raises(ExportError, match="needs the key"):
        read_file(old_file)
    identities = key_folder / "age-identities.txt"
    identities.write_text((found / identities.name).read_text() + identities.read_text())
    assert read_file(old_file) == [dlq_row().values]


def test_no_account_can_rotate(admin):
    with pytest.raises(Forbidden):
        rotate_keys(admin)
