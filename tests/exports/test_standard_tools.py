"""The commands that the reference gives for reading exports and signatures without the product."""

import json
import shutil
import subprocess

import pytest
from django.conf import settings
from django.core.management import call_command

from retention.receipts.models import Receipt
from tests.deployment.steps import documented
from tests.support.erasures import ANNA
from tests.support.fixtures.replacing import BORIS
from tests.support.requirements import need
from tests.support.work import approved_purge, finish

OPENING = ("docs/reference/export-format.md", "Opening an export without the console")
FOLLOWING = ("docs/reference/export-format.md", "From an earlier receipt to today's files")
CHECKING = ("docs/reference/receipt-format.md", "Checking one without this product")


@pytest.fixture(autouse=True)
def _tools():
    for tool in ("age", "jq", "openssl"):
        need(shutil.which(tool), tool)


@pytest.fixture
def purged(queue, operator, approver, small_batches):
    queue.add("dlq", 24)
    queue.add("dlq", queue="почта", payload="🔥\0\n", tags="", at="2020-02-29 23:59:59.1234567")
    rows = queue.rows("dlq")
    finish(approved_purge(operator, approver, reason='Сбой 🔥 "/\\\n\t\u2028 ended'))
    return rows


def follow(section, folder):
    script = f"KEYS={settings.RETENTION_KEYS_DIR}\n{documented(*section)[0]}"
    return subprocess.run(["bash", "-eu", "-o", "pipefail", "-c", script], cwd=folder, capture_output=True)


def test_an_export_opens_and_a_truncated_file_shows(purged, export_folder):
    [folder] = export_folder.glob("run-*")

    assert follow(OPENING, folder).returncode == 0
    rows = map(json.loads, (folder / "rows.jsonl").read_bytes().splitlines())
    assert {row["Id"]: row for row in rows} == purged

    harmed = next(folder.glob("*.age"))
    harmed.write_bytes(harmed.read_bytes()[:-1])
    assert f"{harmed.name}: FAILED" in follow(OPENING, folder).stdout.decode()


def test_openssl_checks_each_kind_of_signed_document(purged, export_folder, tmp_path):
    with (tmp_path / "public-key.pem").open("w") as file:
        call_command("public_key", "--pem", stdout=file)
    [manifest], [checkpoint] = (
        list(export_folder.glob(f"{kind}*/*.json")) for kind in ("run", "checkpoints")
    )

    for text in (Receipt.objects.get().text, manifest.read_text(), checkpoint.read_text()):
        (tmp_path / "receipt.json").write_text(text)
        assert follow(CHECKING, tmp_path).returncode == 0
        (tmp_path / "receipt.json").write_text(text.replace('"version": 1', '"version": 2'))
        assert b"Verification Failure" in follow(CHECKING, tmp_path).stdout


@pytest.mark.large
def test_earlier_documents_lead_through_two_erasures_to_todays_file(shared_file, export_folder):
    [folder] = export_folder.glob("run-*")
    earlier = [Receipt.objects.get().text, next(folder.glob("manifest-*")).read_text()]
    for person in (ANNA, BORIS):
        shared_file.erase(person)
    [file], records = folder.glob("*.age"), sorted(folder.glob("replacement-*"))

    assert follow(OPENING, folder).returncode == 0
    rows = list(map(json.loads, (folder / "rows.jsonl").read_bytes().splitlines()))
    assert (len(rows), {row["Id"]: row for row in rows}) == (6, shared_file.without(ANNA, BORIS))

    with (folder / "public-key.pem").open("w") as key:
        call_command("public_key", "--pem", stdout=key)
    for text in [*earlier, *(record.read_text() for record in records)]:
        (folder / "receipt.json").write_text(text)
        assert follow(CHECKING, folder).returncode == 0
    for text in earlier:
        (folder / "earlier.json").write_text(text)
        assert follow(FOLLOWING, folder).stdout.decode() == f"{file.name}: OK\n"

    records[0].unlink()
    assert b"FAILED" in follow(FOLLOWING, folder).stdout
