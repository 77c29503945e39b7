"""The real command: an expected failure is one line, with no traceback and no password."""

import pytest

from tests.support.installation import Installation, free_port

pytestmark = pytest.mark.servers


@pytest.mark.parametrize(
    ("command", "variables", "start"),
    [
        ("serve", {"RETENTION_BATCH_SIZE": "0"}, "RETENTION_BATCH_SIZE: "),
        ("qcluster", {"RETENTION_STOREURL": "hunter2"}, "RETENTION_STOREURL: "),
        (
            "migrate",
            {"RETENTION_DATABASE_URL": "oracle://me:hunter2@127.0.0.1/x"},
            "RETENTION_DATABASE_URL: ",
        ),
        ("serve", {"RETENTION_STORE_URL": "Server=127.0.0.1;Pasword=hunter2"}, "RETENTION_STORE_URL: "),
        ("migrate", {"RETENTION_DATA_DIR": f"{__file__}/data"}, "RETENTION_DATA_DIR: "),
        ("serve", {}, "There is no console database at "),
        ("verify_audit", {}, "There is no console database at "),
    ],
)
def test_a_start_that_cannot_work_says_why_in_one_line(tmp_path, command, variables, start):
    done = Installation(tmp_path, **variables).manage(command, check=False)

    [line] = done.stderr.splitlines()
    assert line.removeprefix("CommandError: ").startswith(start)
    assert (done.returncode, done.stdout, "hunter2" in line) == (1, "", False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["migrate", "serve"])
def test_a_console_database_that_is_down_is_one_line(tmp_path, command):
    url = f"postgres://me:hunter2@127.0.0.1:{free_port()}/console"
    done = Installation(tmp_path, RETENTION_DATABASE_URL=url).manage(command, check=False)

    [line] = done.stderr.splitlines()
    assert "console database cannot be used" in line
    assert (done.returncode, "hunter2" in line) == (1, False)
