"""Today's code opens what an erasure has written. make_erasure_sample.py makes the sample."""

import json
import shutil

import pytest

from retention.exports import manifests, replacements
from retention.exports.models import Export, ExportFile
from retention.exports.reading import read_file
from retention.installation import markers
from retention.installation.models import Console
from retention.receipts.checking import check_receipt
from tests.formats.make_erasure_sample import AFTER, BEFORE, ERASED, FOLDER, rows_before


@pytest.fixture
def documents(settings, export_folder):
    """The manifest's name, and the records'."""
    settings.RETENTION_KEYS_DIR = BEFORE / "test-keys"
    shutil.copytree(AFTER / "exports", export_folder)
    return [f"run-1/{path.name}" for path in sorted((AFTER / FOLDER).glob("*.json"))]


def checked(path):
    return check_receipt(path.read_bytes(), (BEFORE / "public-keys.txt").read_text())


def files_of(listed, **fields):
    return [ExportFile(**file | {"name": f"run-1/{file['name']}"}, **fields) for file in listed]


def assert_have_the_other_rows(files):
    rows = {row["Id"]: row for file in files for row in read_file(file)}
    assert rows == {key: row for key, row in rows_before().items() if key not in ERASED}
    assert [file.row_count for file in files] == [1, 0]


@pytest.mark.django_db
def test_the_new_manifest_and_an_empty_file(documents):
    assert_have_the_other_rows(files_of(manifests.read_manifest(documents[0])["files"]))


@pytest.mark.django_db
def test_the_records_lead_from_the_earlier_receipt_to_the_new_files(documents):
    at = json.loads((AFTER / "certificate.json").read_text())["document"]["issued_at"]
    export = Export.objects.create(run_id=1, table="dlq", created_at=at, written_at=at, expires_at=at)
    listed = checked(BEFORE / "receipt.json")["export"]["files"]
    files = ExportFile.objects.bulk_create(files_of(listed, export=export))
    Console.objects.create(pk=1, marker=markers.write("").id)

    assert_have_the_other_rows(files)


@pytest.mark.django_db
def test_the_certificate_names_the_records(documents):
    certificate = checked(AFTER / "certificate.json")

    assert (certificate["state"], certificate["erased"]["exports"]) == ("succeeded", len(ERASED))
    assert [each["record"] for each in certificate["replacements"]] == documents[1:]
    for each in certificate["replacements"]:
        replacements.check_record(replacements.described(each["record"], each["old"], each["new"]))
