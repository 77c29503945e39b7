"""What `serve` refuses before it listens."""

import os
import socket

import pytest
from django.core.management import CommandError, call_command
from django.db.migrations.recorder import MigrationRecorder

from retention.config.startup import prepare_data_folder
from retention.config.web_server import Bind, adopt


@pytest.fixture(autouse=True)
def installed(db, settings, tmp_path, monkeypatch):
    # `serve` changes these, and the fixtures put them back.
    monkeypatch.setattr(os, "environ", dict(os.environ))
    settings.RETENTION_PUBLIC_URL, settings.ALLOWED_HOSTS = "http://127.0.0.1:8000", ["127.0.0.1"]
    settings.RETENTION_SECRET_KEY_PATH = tmp_path / "secret_key"
    prepare_data_folder()


@pytest.fixture
def taken():
    """An address on which `serve` cannot listen, so that a check that lets it through ends the test too."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def refusal(bind):
    with pytest.raises(CommandError, match=r"\A.+\Z") as refused:
        call_command("serve", bind=bind, no_worker=True)
    return str(refused.value)


@pytest.mark.parametrize(
    "bind", ["8000", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000", "::1:8000", "a b:80"]
)
def test_a_bind_that_is_no_address(bind):
    assert refusal(bind) == "--bind: write HOST:PORT, such as 127.0.0.1:8000."


def test_a_port_in_use(taken):
    assert refusal(taken).startswith(f"--bind: cannot listen on {taken} (Address already in use)")


def test_plain_http_beyond_loopback(taken):
    assert refusal(taken.replace("127.0.0.1", "0.0.0.0")).startswith("RETENTION_PUBLIC_URL: on 0.0.0.0")


def test_a_secret_key_that_would_change_at_each_start(taken, settings):
    settings.RETENTION_SECRET_KEY_PATH.unlink()
    assert refusal(taken).startswith("RETENTION_SECRET_KEY: it is not set")


def test_a_machine_without_the_installations_keys(taken, settings, tmp_path):
    settings.RETENTION_KEYS_DIR = tmp_path / "no-keys"
    assert "lacks the keys that the console database pins" in refusal(taken)


def test_a_chat_address_that_leads_nowhere(taken, settings):
    settings.RETENTION_CHAT_URLS = ["json://127.0.0.1/hook", "slak://hunter2"]
    said = refusal(taken)
    assert said.startswith("RETENTION_CHAT_URLS: Apprise does not understand address 2.")
    assert "hunter2" not in said


def test_a_console_database_from_an_older_version(taken):
    MigrationRecorder.Migration.objects.filter(app="worker").delete()
    assert refusal(taken) == "The console database is from an older version. Run the `migrate` command first."


def test_a_console_database_from_a_newer_version(taken):
    MigrationRecorder.Migration.objects.create(app="worker", name="9999_later")
    assert refusal(taken) == "The console database is from a newer version. Upgrade this machine too."


@pytest.mark.parametrize(
    ("bind", "url"), [("[::1]:9000", "http://[::1]:9000"), ("localhost:81", "http://localhost:81")]
)
def test_links_follow_the_bind_until_a_public_url_is_set(settings, bind, url):
    adopt(Bind.parse(bind))
    adopt(Bind.parse("127.0.0.1:1234"))

    assert settings.RETENTION_PUBLIC_URL == os.environ["RETENTION_PUBLIC_URL"] == url


def test_the_secret_key_is_saved_once_and_for_its_owner_alone(settings):
    first, settings.SECRET_KEY = settings.SECRET_KEY, "another"
    prepare_data_folder()

    assert settings.RETENTION_SECRET_KEY_PATH.read_text().strip() == first
    assert settings.RETENTION_SECRET_KEY_PATH.stat().st_mode & 0o077 == 0
