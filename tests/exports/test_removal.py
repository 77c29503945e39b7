"""What `remove_file` refuses, whoever calls it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from retention.exports import writing
from retention.exports.models import Export
from retention.exports.removal import kept_until, remove_file
from retention.exports.writing import write_batch
from retention.store.connection import open_store
from retention.store.pin import check_pin
from retention.store.tables import Table
from tests.support.exports import dlq_row, exported
from tests.support.work import set_safeguards


@pytest.fixture(autouse=True)
def pinned_store(db, queue):
    with open_store() as store:
        check_pin(store.identity())


@pytest.fixture
def goes(export_folder):
    def goes(name, *others, **options):
        removed = remove_file(name, copies=lambda table, keys: others, **options)
        assert removed != (export_folder / name).exists()
        return removed

    return goes


def stray(*rows):
    return write_batch(run_id=1, table=Table.DLQ, rows=rows or [dlq_row()]).name


def test_the_files_of_an_export_go_only_once_it_is_removed(goes):
    file, twin = exported(), exported(run_id=2, keep_days=999)
    for run_id in (1, 2):
        writing.write_manifest(run_id)
    manifest = Export.objects.get(run_id=1).manifest_name
    assert (goes(file.name, twin), goes(manifest)) == (False, False)

    Export.objects.filter(run_id=1).update(removed_at=timezone.now())

    assert (goes(file.name), goes(manifest)) == (True, True)


def test_a_file_that_is_no_export_stays(goes, export_folder):
    (export_folder / stray()).with_name("notes.partial").write_text("Not an export")
    assert not goes("run-1/notes.partial")


def test_another_version_of_a_row_is_no_copy_of_it(goes):
    assert not goes(stray(), exported(dlq_row(Payload='{"edited": true}')))


def test_every_row_needs_a_copy_and_a_bad_one_does_not_hide_a_good_one(goes, export_folder):
    one, two = dlq_row("job-1"), dlq_row("job-2")
    name = stray(one, two)
    discarded, missing, first, second = exported(two), exported(two), exported(one), exported(two)
    writing.discard_file(discarded)
    (export_folder / missing.name).unlink()

    assert not goes(name, discarded, missing, first)
    assert goes(name, discarded, missing, first, second)


def test_a_discarded_file_needs_a_copy_that_lasts_as_long_as_its_own_export(goes):
    file = exported(keep_days=900)
    writing.discard_file(file)
    assert not goes(file.name, exported(run_id=2, keep_days=899))
    assert goes(file.name, exported(run_id=3, keep_days=901))


def test_a_copy_lasts_as_long_as_a_safeguard_that_was_lengthened_since(goes):
    name, other = stray(), exported(keep_days=1)
    other.export.written_at -= timedelta(days=1)
    assert not goes(name, other)
    other.export.written_at += timedelta(days=1)
    assert goes(name, other)


def test_lowering_the_safeguard_shortens_no_export(operator, approver):
    export = exported().export
    set_safeguards(operator, export_keep_days=2557)

    set_safeguards(operator, approver, export_keep_days=30)

    export.refresh_from_db()
    assert kept_until(export) == export.written_at + timedelta(days=2557)


def test_a_file_that_does_not_read_back_is_judged_by_the_rows_that_went_into_it(goes, queue, export_folder):
    (key,) = queue.add("dlq")
    with open_store() as store:
        (live,) = store.read_whole(Table.DLQ, [key])
    name = stray(live)
    (export_folder / name).chmod(0o600)
    (export_folder / name).write_bytes(b"damaged")

    assert not goes(name)
    assert not goes(name, rows=[live.values, dlq_row("gone").values])
    assert goes(name, rows=[live.values])
