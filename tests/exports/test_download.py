import gzip
import hashlib
import io
import json
import tarfile

import pytest

from approvals.errors import Forbidden
from retention.audit.models import Entry
from retention.exports import writing
from retention.exports.downloads import Form, download_export
from retention.keys.signing import verify
from retention.storage.errors import DamagedExport
from tests.support.exports import dlq_row, exported


@pytest.fixture
def files(db):
    writing.discard_file(exported(dlq_row("rolled-back")))
    return [exported(dlq_row("a"), dlq_row("b")), exported(dlq_row("c"))]


def test_rows_come_decrypted_and_the_download_is_audited(files, payload_reader):
    content = b"".join(download_export(payload_reader, 1, form=Form.ROWS).chunks)

    rows = [json.loads(line) for line in gzip.decompress(content).splitlines()]
    assert rows == [dlq_row(key).values for key in "abc"]
    entry = Entry.objects.get(action="export.download")
    assert (entry.actor, entry.subject, entry.details["rows"]) == ("payload_reader", "export:1", 3)


def test_the_tar_holds_the_stored_files_and_a_manifest_that_checks_them(files, payload_reader):
    download = download_export(payload_reader, 1, form=Form.FILES)
    content = b"".join(download.chunks)

    assert len(content) == download.size
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        assert tar.getnames() == ["run-1/manifest.json", *(file.name for file in files)]
        listed = verify(json.load(tar.extractfile("run-1/manifest.json")))["files"]
        found = [
            hashlib.sha256(tar.extractfile(f"run-1/{each['name']}").read()).hexdigest() for each in listed
        ]
    assert found == [each["sha256"] for each in listed] == [file.sha256 for file in files]


def test_only_a_payload_reader_may_and_a_refusal_is_audited(files, operator, auditor, admin):
    for actor in (operator, auditor, admin):
        with pytest.raises(Forbidden):
            download_export(actor, 1, form=Form.FILES)

    assert Entry.objects.filter(action="export.download", outcome="refused").count() == 3


def test_a_download_broken_off_by_damage_cannot_pass_for_whole(files, payload_reader, export_folder):
    (export_folder / files[1].name).write_bytes(b"x")
    received = []

    with pytest.raises(DamagedExport):
        received.extend(download_export(payload_reader, 1, form=Form.ROWS).chunks)

    with pytest.raises(EOFError):
        gzip.decompress(b"".join(received))
    end = Entry.objects.get(action="export.download")
    assert end.outcome == "failed" and files[1].name in end.reason


@pytest.mark.parametrize("form", Form)
def test_a_download_is_on_record_before_it_starts_and_fails_if_the_reader_leaves(files, payload_reader, form):
    chunks = download_export(payload_reader, 1, form=form).chunks
    entries = Entry.objects.filter(subject="export:1").order_by("id").values_list("action", "outcome")
    assert list(entries.all()) == [("export.download_begin", "ok")]

    next(chunks)
    chunks.close()

    assert list(entries) == [("export.download_begin", "ok"), ("export.download", "failed")]


@pytest.mark.parametrize("form", Form)
def test_a_missing_export_is_refused_before_anything_is_sent(files, payload_reader, export_folder, form):
    (export_folder / files[0].name).unlink()

    with pytest.raises(DamagedExport, match=files[0].name):
        download_export(payload_reader, 1, form=form)

    assert Entry.objects.get(action="export.download").outcome == "failed"
