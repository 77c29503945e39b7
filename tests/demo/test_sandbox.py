import os
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from retention.config.demo_sandbox import is_sandbox, sandbox


def test_no_real_setting_reaches_the_demo(monkeypatch, tmp_path):
    real = {
        "RETENTION_DATA_DIR": str(tmp_path),
        "RETENTION_DATABASE_URL": "postgres://console",
        "RETENTION_STORE_URL_FILE": "store.txt",
        "RETENTION_EXPORT_STORAGE": "s3://exports",
        "RETENTION_MAIL_URL": "smtp://mail",
    }
    monkeypatch.setattr(os, "environ", {**real, "RETENTION_BATCH_SIZE": "5"})

    with sandbox():
        folder = Path(os.environ["RETENTION_DATA_DIR"])
        assert is_sandbox(folder, os.environ["RETENTION_STORE_URL"])
        assert not real.items() & os.environ.items()
        assert os.environ["RETENTION_BATCH_SIZE"] == "5"
        (folder / "console.sqlite3").touch()

    assert not folder.exists()


def test_it_refuses_to_run_in_a_real_installation(queue):
    with pytest.raises(CommandError, match="a folder of its own"):
        call_command("demo")
