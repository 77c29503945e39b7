import hashlib
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from retention.exports import writing
from retention.exports.models import Export
from retention.exports.writing import write_batch
from retention.keys.signing import verify
from retention.storage.errors import ExportError
from retention.store.tables import Table
from tests.support.exports import dlq_row, exported

pytestmark = pytest.mark.django_db


def manifests_in(folder):
    return [verify(json.loads(path.read_text())) for path in sorted(folder.glob("run-1/manifest-*.json"))]


def test_expiry_moves_later_and_never_earlier(time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    for keep_days, expected in [(10, 10), (30, 30), (5, 30)]:
        exported(keep_days=keep_days)
        assert Export.objects.get().expires_at == timezone.now() + timedelta(days=expected)


def test_the_manifest_lists_the_files_that_count(export_folder):
    kept, abandoned = exported(dlq_row("a"), dlq_row("b")), exported(dlq_row("c"))
    writing.write_manifest(1)
    assert manifests_in(export_folder)[0]["row_count"] == 3

    writing.discard_file(abandoned)
    writing.write_manifest(1)
    writing.write_manifest(1)

    [manifest] = manifests_in(export_folder)
    [listed] = manifest["files"]
    content = (export_folder / "run-1" / listed["name"]).read_bytes()
    assert (listed["sha256"], listed["size"]) == (hashlib.sha256(content).hexdigest(), kept.size)
    assert (manifest["version"], manifest["table_name"], manifest["row_count"]) == (1, "JobsDLQ", 2)


def test_a_run_without_an_export_gets_no_manifest(export_folder):
    writing.write_manifest(1)

    assert not export_folder.exists()


def test_a_run_id_used_again_after_a_restored_backup_replaces_nothing(export_folder):
    exported().delete()
    writing.write_manifest(1)
    Export.objects.all().delete()

    exported()
    writing.write_manifest(1)

    assert len(manifests_in(export_folder)) == 2


def test_a_worker_that_slept_cannot_register_a_file_that_may_have_been_cleared(time_machine):
    written = write_batch(run_id=1, table=Table.DLQ, rows=[dlq_row()])
    time_machine.move_to(timezone.now() + timedelta(hours=2))

    with pytest.raises(ExportError, match="too long ago"):
        writing.register_file(
            run_id=1, table=Table.DLQ, written=written, life=writing.Life(timedelta(days=1))
        )
