"""Today's code opens what each release wrote. make_sample.py makes the samples."""

import json
import shutil

import pytest

from retention.audit.checkpoint_files import parse
from retention.exports import manifests
from retention.exports.models import ExportFile
from retention.exports.reading import read_file
from retention.receipts.checking import check_receipt
from tests.deployment.steps import restore
from tests.formats.make_sample import SAMPLES, install
from tests.support.installation import Installation

VERSIONS = sorted(folder.name for folder in SAMPLES.iterdir())


@pytest.fixture(params=VERSIONS)
def sample(request, settings):
    settings.RETENTION_KEYS_DIR = SAMPLES / request.param / "test-keys"
    return SAMPLES / request.param


@pytest.fixture
def expected(sample):
    """By table: the run that deleted its rows, and those rows as the job store had them."""
    return json.loads((sample / "expected.json").read_text())


def test_the_receipt(sample, expected):
    receipt = check_receipt((sample / "receipt.json").read_bytes(), (sample / "public-keys.txt").read_text())

    assert receipt["run"]["id"] == expected["dlq"]["run"]
    assert receipt["totals"]["deleted"] == len(expected["dlq"]["rows"])


def test_the_checkpoints(sample):
    files = list(sample.glob("**/checkpoints/*.json"))

    assert files
    assert [parse(file.read_bytes()).name for file in files] == [file.name for file in files]


@pytest.mark.parametrize("table", ["dlq", "archive"])
def test_the_exports(sample, expected, export_folder, table):
    shutil.copytree(sample / "exports", export_folder)
    folder = f"run-{expected[table]['run']}"
    [manifest] = (export_folder / folder).glob("manifest-*.json")

    listed = manifests.read_manifest(f"{folder}/{manifest.name}")["files"]
    files = [ExportFile(**file | {"name": f"{folder}/{file['name']}"}) for file in listed]

    assert {row["Id"]: row for file in files for row in read_file(file)} == expected[table]["rows"]


@pytest.mark.servers
def test_the_console_upgrades_verifies_and_restores(sample, expected, queue, tmp_path):
    with Installation(tmp_path / "site", RETENTION_STORE_URL=queue.url) as site:
        install(sample, site)
        site.manage("dumpdata")  # reads every column of every model
        newest = max(sample.glob("checkpoints/*.json"))
        assert "is intact" in site.manage("verify_audit", "--checkpoint", newest).stdout
        receipt = site.manage("verify_receipt", sample / "receipt.json", "--key", sample / "public-keys.txt")
        assert "Approved by: approver" in receipt.stdout

        site.manage("check_store", "--accept", "--moved")
        site.serve()
        operator = site.api("operator")
        served = operator.get(f"runs/{expected['dlq']['run']}/receipt/")
        assert served == json.loads((sample / "receipt.json").read_text())
        for table, deleted in expected.items():
            assert "is intact" in site.manage("verify_export", deleted["run"]).stdout
            [traced] = operator.get(f"trace/?job_id={min(deleted['rows'])}")["results"]
            assert (traced["run"], traced["restorable"]) == (deleted["run"], True)
            assert restore(operator, f"runs/{deleted['run']}/")["state"] == "succeeded"
            assert queue.rows(table) == deleted["rows"]
