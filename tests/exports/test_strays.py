from datetime import timedelta

import pytest
from django.utils import timezone

from retention.audit.models import Entry
from retention.exports import writing
from retention.exports.models import Export, ExportFile, UnknownFile
from retention.exports.strays import clear_strays
from retention.exports.writing import write_batch
from retention.runs.models import Batch
from retention.store.connection import open_store
from retention.store.models import StorePin
from retention.store.tables import Table
from tests.support.people import browser_of
from tests.support.work import approved_purge, finish


@pytest.fixture
def run(queue, operator, approver):
    queue.add("dlq", 3)
    return approved_purge(operator, approver)


@pytest.fixture
def written(run, queue):
    """What a worker leaves if it dies between writing a file and journalling its intent."""
    with open_store() as store:
        rows = store.read_whole(Table.DLQ, list(queue.ids("dlq")))
    return write_batch(run_id=run.pk, table=Table.DLQ, rows=rows)


@pytest.fixture
def stray(written, export_folder):
    return export_folder / written.name


@pytest.fixture
def tidy(clocks):
    def after(hours=25):
        clocks.advance(hours=hours)
        clear_strays()

    return after


def test_it_goes_if_its_rows_are_still_in_the_store_but_never_while_it_may_be_in_flight(stray, tidy):
    tidy(hours=23)
    assert stray.exists()

    tidy(hours=2)

    assert not stray.exists()
    assert stray.name in Entry.objects.get(action="export.clear_stray").subject_label


def test_it_goes_once_another_attempt_deleted_its_rows_and_that_attempts_file_stays(run, stray, tidy):
    finish(run)

    tidy()

    assert [path.name for path in stray.parent.glob("*.age")] == [Batch.objects.get().file.name.split("/")[1]]


@pytest.mark.parametrize(
    "weaken",
    [
        lambda other: other.write_bytes(b"damaged"),
        lambda other: other.unlink(),
        lambda other: Export.objects.update(removed_at=timezone.now()),
        lambda other: ExportFile.objects.update(discarded_at=timezone.now()),
        lambda other: Export.objects.update(
            expires_at=timezone.now() + timedelta(days=9), written_at=timezone.now() - timedelta(days=300)
        ),
    ],
    ids=["damaged", "missing", "removed", "discarded", "kept less long"],
)
def test_it_stays_unless_that_attempts_file_reads_back_and_lasts_as_long(
    run, stray, tidy, export_folder, weaken
):
    finish(run)
    other = export_folder / Batch.objects.get().file.name
    other.chmod(0o600)
    weaken(other)

    tidy()

    assert stray.exists()


def test_what_a_console_restored_from_a_backup_has_forgotten_stays_and_is_shown(
    run, queue, stray, tidy, viewer
):
    queue.remove("dlq", min(queue.ids("dlq")))
    assert finish(run).skipped["missing"] == 1

    tidy()

    assert stray.exists()
    assert stray.name in browser_of(viewer).get("/exports/").text
    stray.unlink()
    tidy()
    assert not UnknownFile.objects.exists()


def test_it_stays_if_a_manifest_lists_it(run, written, stray, tidy):
    file = writing.register_file(
        run_id=run.pk, table=Table.DLQ, written=written, life=writing.Life(timedelta(days=1))
    )
    writing.write_manifest(run.pk)
    file.delete()
    Export.objects.all().delete()

    tidy()

    assert stray.exists()


@pytest.mark.parametrize(
    "doubt",
    [
        lambda queue, stray: queue.edit(min(queue.ids("dlq"))),
        lambda queue, stray: stray.write_bytes(b"another console's key"),
        lambda queue, stray: StorePin.objects.all().delete(),
    ],
    ids=["edited", "unreadable", "another store"],
)
def test_in_doubt_it_stays(queue, stray, tidy, doubt):
    doubt(queue, stray)

    tidy()

    assert stray.exists() and UnknownFile.objects.count() == 1


def test_half_a_file_goes_and_other_peoples_files_stay(stray, tidy, export_folder):
    half = stray.rename(f"{stray}.a1b2_c.partial")
    half.write_bytes(b"age-encr")
    others = [stray.parent / "notes.txt", export_folder / "checkpoints" / half.name]
    for path in others:
        path.parent.mkdir(exist_ok=True)
        path.write_text("Not an export")

    tidy()

    assert not half.exists() and all(path.exists() for path in others)
