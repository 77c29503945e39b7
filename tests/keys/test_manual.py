"""Runs the commands of docs/how-to/keys.md against a real installation, as they stand there."""

import shlex
import shutil
import subprocess

import pytest

from tests.deployment.steps import documented, ended, restore, set_up, start_purge
from tests.support.installation import Installation, wait_for
from tests.support.requirements import need

pytestmark = pytest.mark.servers

KEYS = "docs/how-to/keys.md"


def follow(site, page, heading, **variables):
    command = f'retention-console() {{ {shlex.join(site.command)} "$@"; }}\n'
    done = subprocess.run(
        ["bash", "-eu", "-o", "pipefail", "-c", command + documented(page, heading)[0]],
        env=site.env | variables,
        cwd=site.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_purge_outlives_rotation_and_the_loss_of_the_key_folder(tmp_path, queue):
    need(shutil.which("age"), "the age program")
    queue.add("dlq", 3)
    jobs, identity = queue.rows("dlq"), tmp_path / "identity.txt"
    subprocess.run(["age-keygen", "-o", identity], check=True, capture_output=True)
    recipient = subprocess.check_output(["age-keygen", "-y", identity], text=True).strip()

    with Installation(tmp_path / "site", RETENTION_STORE_URL=queue.url) as site:
        keys = site.data / "keys"
        site.env |= {"KEYS": str(keys), "RECIPIENT": recipient, "IDENTITY": str(identity), "RUN": "1"}
        operator, approver = set_up(site)
        site.serve()
        operator.url = approver.url = site.url
        route, _ = start_purge(operator, approver)
        assert ended(operator, route)["deleted"] == 3
        receipt = wait_for(lambda: operator.send("GET", f"{route}receipt/"), "the receipt")
        (site.folder / "receipt.json").write_bytes(receipt.content)

        follow(site, KEYS, "On several machines")
        assert "generation 2" in follow(site, KEYS, "Rotate")
        follow(site, KEYS, "Back up")
        shutil.rmtree(keys)
        assert "needs the key age1" in site.manage("verify_export", 1, check=False).stderr
        assert "is intact. Rows: 3." in follow(site, KEYS, "Recover")

        found_later = keys.rename(tmp_path / "mislaid")
        assert "generation 3" in follow(site, KEYS, "If every copy is lost")
        follow(site, KEYS, "Give out the public key")
        check = ("docs/reference/receipt-format.md", "Checking a receipt")
        assert "The receipt is genuine." in follow(site, *check, PUBLIC_KEY="public-keys.txt")
        assert "is intact" in site.manage("verify_audit").stdout

        for name in ("age-identities.txt", "signing-keys.pem"):
            with (keys / name).open("a") as file:
                file.write((found_later / name).read_text())
        assert restore(operator, route)["state"] == "succeeded"

    assert queue.rows("dlq") == jobs
