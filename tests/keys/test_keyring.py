import shutil
import stat

import pytest

from retention.keys import files, keyring
from retention.keys.errors import KeyProblem
from retention.keys.models import KeyPin


def test_a_new_console_gets_private_files_and_pins_them(key_folder):
    shutil.rmtree(key_folder)
    KeyPin.objects.all().delete()

    keyring.ensure_keys()

    keyring.check_keys()
    assert stat.S_IMODE(key_folder.stat().st_mode) == 0o700
    for name in (files.ENCRYPTION_FILE, files.SIGNING_FILE):
        assert stat.S_IMODE((key_folder / name).stat().st_mode) == 0o600
    pin = KeyPin.objects.get()
    assert list(files.load().encryption) == [pin.encryption_key]
    assert list(files.load().signing) == [pin.signing_key]


def test_a_new_database_takes_the_keys_that_are_there(key_folder):
    before = keyring.current_pin().encryption_key
    KeyPin.objects.all().delete()
    with pytest.raises(KeyProblem, match="migrate"):
        keyring.check_keys()

    keyring.ensure_keys()

    assert keyring.current_pin().encryption_key == before


def test_a_second_machine_never_makes_keys_of_its_own(key_folder):
    shutil.rmtree(key_folder)

    keyring.ensure_keys()

    assert not key_folder.exists()
    with pytest.raises(KeyProblem, match="from another machine or a backup"):
        keyring.check_keys()


@pytest.mark.parametrize("name", [files.ENCRYPTION_FILE, files.SIGNING_FILE])
def test_another_consoles_key_is_a_mismatch(key_folder, name):
    (key_folder / name).unlink()
    files.add_keys()

    with pytest.raises(KeyProblem, match="lacks the keys that the console database pins"):
        keyring.check_keys()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [(files.ENCRYPTION_FILE, "KEY-1", "KEY-1Q"), (files.SIGNING_FILE, "MC4C", "AAAA")],
)
def test_a_damaged_file_is_named_and_not_quoted(key_folder, name, old, new):
    path = key_folder / name
    path.write_text(path.read_text().replace(old, new))

    with pytest.raises(KeyProblem) as raised:
        keyring.check_keys()

    assert str(raised.value) == f"The key file {path} is damaged. Put back a copy from your backup."


def test_files_that_went_through_a_windows_editor_still_work(key_folder):
    before = keyring.newest_keys()
    for name in (files.ENCRYPTION_FILE, files.SIGNING_FILE):
        path = key_folder / name
        path.write_text(path.read_text().strip(), encoding="utf-8-sig", newline="\r\n")

    keyring.check_keys()
    assert keyring.newest_keys() == before
