"""Replacing a file for an erasure: no other row loses its copy, and no copy outlives its export."""

import errno
import gzip
import io
import json
import tarfile
from datetime import timedelta

import pytest
from django.utils import timezone

from retention.core.actors import SHELL
from retention.erasures import outcome, services
from retention.exports import replacing, storage, verification, writing
from retention.exports.chores import clear_export_files
from retention.exports.downloads import Form, download_export
from retention.exports.lifetime import remove_expired_exports
from retention.exports.models import Export, ExportFile, Replacement
from retention.exports.reading import read_unknown_file
from retention.exports.removal import remove_file
from retention.exports.replacements import learn_of_replacements
from retention.exports.verification import verify_export
from retention.holds.services import place_hold
from retention.keys.rotation import rotate_keys
from retention.restores.services import start_restore
from retention.runs import services as runs
from retention.runs.models import Run
from retention.storage import calls
from retention.storage.errors import ExportError
from retention.store.connection import open_store
from retention.store.tables import Table
from tests.support.erasures import ANNA, carry_out, erase, one_turn, payload
from tests.support.fixtures.replacing import BORIS
from tests.support.interleaving import Crash, raising
from tests.support.replacing import TIDY, assert_is_erased, changed, refusing, remove
from tests.support.work import crash, finish, one_slice

pytestmark = pytest.mark.large


def run_of(erasure):
    return one_turn(erasure).latest_runs().get()


def assert_is_in_the_way(erasure, name, cause):
    [file] = outcome.files_in_the_way(erasure)
    assert (erasure.state, file["name"], outcome.erased_by(erasure)["exports"]) == ("incomplete", name, 0)
    assert cause in file["problem"]


def assert_resumes(erasure, shared_file):
    erasure = carry_out(services.resume(shared_file.eraser, erasure.pk))
    assert (erasure.state, outcome.erased_by(erasure)["exports"]) == ("succeeded", 2)
    verification.verify_due_exports()
    assert Export.objects.get().damaged_at is None
    assert_is_erased(shared_file, ANNA)


@pytest.mark.parametrize("cause", ["checksum", "missing", "ENOSPC", "EACCES"])
def test_trouble_with_a_file_is_named_and_can_be_resumed(shared_file, export_folder, cause):
    erasure, path = shared_file.approved(), export_folder / shared_file.name
    trouble = {
        "checksum": changed(path, lambda content: content[::-1]),
        "missing": changed(path, None),
        "ENOSPC": refusing("_save", errno.ENOSPC),
        "EACCES": refusing("delete", errno.EACCES),
    }
    with trouble[cause]:
        erasure = carry_out(erasure)

    assert_is_in_the_way(erasure, shared_file.name, cause)
    assert shared_file.in_storage() == shared_file.rows
    assert_resumes(erasure, shared_file)


def test_a_missing_key_is_named_and_can_be_resumed(key_folder, shared_file):
    old_key = ExportFile.objects.get().encryption_key
    rotate_keys(SHELL)
    erasure = shared_file.approved()

    with changed(key_folder / "age-identities.txt", lambda keys: keys.splitlines()[-1]):
        erasure = carry_out(erasure)

    assert_is_in_the_way(erasure, shared_file.name, old_key)
    assert_resumes(erasure, shared_file)


def test_a_versioned_bucket_keeps_no_version_of_the_old_file(mock_s3, shared_file):
    mock_s3.versioning = True
    storage.save(shared_file.name, storage.read(shared_file.name))

    assert shared_file.erase().state == "succeeded"

    assert shared_file.name not in mock_s3.current()
    assert_is_erased(shared_file, ANNA)


def test_a_locked_version_keeps_the_erasure_incomplete_until_it_can_go(mock_s3, shared_file):
    mock_s3.versioning = mock_s3.locked = True

    erasure = shared_file.erase()

    assert_is_in_the_way(erasure, shared_file.name, "object lock")
    mock_s3.locked = False
    assert_resumes(erasure, shared_file)
    assert shared_file.name not in mock_s3.current()


def test_a_file_can_lose_every_row(shared_file, eraser, approver, chores):
    assert erase(eraser, approver, *shared_file.ids).state == "succeeded"
    chores(days=2)

    assert (ExportFile.objects.get().row_count, shared_file.kinds()) == (0, TIDY)
    assert verify_export(eraser, shared_file.run.pk) == []
    assert shared_file.restored() == shared_file.in_storage() == {}


def test_two_erasures_one_after_the_other(shared_file):
    assert [shared_file.erase(person).state for person in (ANNA, BORIS)] == ["succeeded"] * 2
    assert_is_erased(shared_file, ANNA, BORIS)


def test_two_erasures_at_once_need_one_run_each(shared_file):
    erasures = [shared_file.approved(person) for person in (ANNA, BORIS)]
    for run in list(map(run_of, erasures)):
        finish(run)

    assert [outcome.erased_by(each)["exports"] for each in erasures] == [2, 2]
    assert [carry_out(each).state for each in erasures] == ["succeeded"] * 2
    assert_is_erased(shared_file, ANNA, BORIS)


def test_a_hold_between_the_record_and_the_switch_keeps_its_row(shared_file, eraser, once):
    held = shared_file.ids[ANNA].pop()
    once(
        replacing,
        "write_replacement",
        after=lambda: place_hold(eraser, table="dlq", filter={"ids": [held]}, reason="Dispute"),
    )

    assert shared_file.erase().remaining["held"] == 1

    assert_is_erased(shared_file, ANNA)  # so the held row restores too


def test_a_cancel_between_the_record_and_the_switch_changes_nothing(shared_file, eraser, once):
    before, erasure = shared_file.stored(), shared_file.approved()
    once(replacing, "write_replacement", after=lambda: services.cancel(eraser, erasure.pk))

    assert carry_out(erasure).state == "cancelled"

    assert (shared_file.stored(), shared_file.restored()) == (before, shared_file.rows)


def test_no_worker_switches_to_a_file_that_another_is_deleting(shared_file, once):
    """The other has judged it spare, and stands still until the erasure has ended."""
    doomed = []

    def judge():
        doomed.append(Replacement.objects.get().new_name)
        once(storage, "delete", before=raising(Crash()))
        with pytest.raises(Crash):
            remove_file(doomed[0])

    once(replacing, "write_replacement", after=judge)
    assert shared_file.erase().state == "succeeded"
    storage.delete(doomed[0])

    assert_is_erased(shared_file, ANNA)


def test_a_worker_that_has_lost_the_table_clears_what_it_wrote_late(shared_file, once):
    run = run_of(erasure := shared_file.approved())

    def be_overtaken():
        Run.objects.filter(pk=run.pk).update(lease="another worker's", lease_until=timezone.now())
        place_hold(shared_file.eraser, table="archive", filter={"ids": ["any"]}, reason="Unrelated")

    once(replacing, "write_replacement", before=be_overtaken)
    one_slice(run)

    assert shared_file.kinds() == ["dlq", "manifest"]
    assert carry_out(erasure).state == "succeeded"
    assert_is_erased(shared_file, ANNA)


def stop_after(step, shared_file, once):
    """The worker dies there, and the erasure is cancelled."""
    run = run_of(erasure := shared_file.approved())
    moment = {"record": ("write_replacement", "after"), "switch": ("remove_replaced", "before")}
    function, when = moment[step]
    once(replacing, function, **{when: raising(Crash())})
    crash(run)
    services.cancel(shared_file.eraser, erasure.pk)
    assert (carry_out(erasure).state, shared_file.kinds().count("dlq")) == ("cancelled", 2)


def test_the_chores_clear_an_abandoned_attempt(shared_file, once, chores, export_folder):
    before = shared_file.stored()
    stop_after("record", shared_file, once)
    (export_folder / f"{Replacement.objects.get().record_name}.x1_y.partial").write_text("{")

    chores(days=2)

    assert (shared_file.stored(), shared_file.restored()) == (before, shared_file.rows)


def test_the_chores_finish_a_replacement_that_was_switched_to(shared_file, once, chores):
    stop_after("switch", shared_file, once)

    chores(minutes=6)

    assert_is_erased(shared_file, ANNA)


@pytest.mark.parametrize("step", ["record", "switch", "end"])
def test_expiry_leaves_no_replacement_and_no_record(shared_file, once, clocks, step):
    if step == "end":
        assert [shared_file.erase(person).state for person in (ANNA, BORIS)] == ["succeeded"] * 2
    else:
        stop_after(step, shared_file, once)

    clocks.advance(days=4000)
    remove_expired_exports()
    clear_export_files()

    assert (shared_file.stored(), bool(Export.objects.get().cleared_at)) == ([], True)


def test_a_removed_exports_file_goes_whole(shared_file):
    remove(shared_file)

    erasure = shared_file.erase()

    assert (erasure.state, outcome.erased_by(erasure)["exports"]) == ("succeeded", 2)
    assert (shared_file.in_storage(), Replacement.objects.count()) == ({}, 0)


def test_an_export_that_is_removed_before_the_switch_leaves_nothing(shared_file, once):
    once(replacing, "write_replacement", before=lambda: (remove(shared_file), clear_export_files()))

    assert (shared_file.erase().state, shared_file.stored()) == ("succeeded", [])


@pytest.mark.parametrize("kind", ["unknown", "discarded", "partial", "unencrypted"])
def test_files_of_every_kind_are_erased_from(queue, eraser, approver, settings, export_folder, kind):
    settings.RETENTION_EXPORT_ENCRYPTION = "none" if kind == "unencrypted" else "age"
    keys = [*queue.add("dlq", payload=payload()), *queue.add("dlq", 2)]
    with open_store() as store:
        written = writing.write_batch(run_id=99, table=Table.DLQ, rows=store.read_whole(Table.DLQ, keys))
    if kind == "discarded":
        life = writing.Life(timedelta(days=1))
        writing.discard_file(writing.register_file(run_id=99, table=Table.DLQ, written=written, life=life))
    if kind == "partial":
        (export_folder / written.name).rename(export_folder / f"{written.name}.x1_y.partial")

    assert erase(eraser, approver).state == "succeeded"

    left = [name for name in storage.files_in("run-99") if ".jsonl" in name]
    assert [{row["Id"] for row in read_unknown_file(name)} for name in left] == (
        [] if kind == "partial" else [set(keys[1:])]
    )
    assert [name.endswith(".gz") for name in left] == [kind == "unencrypted"] * len(left)
    assert queue.ids("dlq") == set(keys[1:])


def test_the_strays_chore_takes_no_replacement_that_counts(shared_file, chores):
    shared_file.erase()
    shared_file.restored()  # so that each of its rows is in the job store too

    chores(days=2)

    assert_is_erased(shared_file, ANNA)


def test_a_listing_from_before_the_switch_takes_nothing_back(shared_file):
    listed = shared_file.stored()
    with refusing("delete", errno.EACCES):
        shared_file.erase()

    learn_of_replacements(listed)

    assert ExportFile.objects.get().name != shared_file.name


@pytest.mark.parametrize("given_up_by", ["the switch", "a removal"])
def test_a_hold_that_is_too_late_for_a_file_is_not_said_to_keep_its_rows(shared_file, eraser, given_up_by):
    if given_up_by == "a removal":
        remove(shared_file)
    with refusing("delete", errno.EACCES):
        erasure = shared_file.erase()
        place_hold(eraser, table="dlq", filter={"ids": shared_file.ids[ANNA]}, reason="Dispute")
        erasure, other = carry_out(services.resume(eraser, erasure.pk)), shared_file.erase()

    for each in (erasure, other):
        assert (each.state, each.remaining["held"], each.remaining["not_erased"]) == ("incomplete", 0, 2)
        assert_is_in_the_way(each, shared_file.name, "EACCES")
    erasure = carry_out(services.resume(eraser, erasure.pk))
    assert (erasure.state, erasure.hold_ids, outcome.erased_by(erasure)["exports"]) == ("succeeded", [], 2)


@pytest.mark.parametrize("person", [ANNA, "nobody@example.com"])
def test_a_file_that_is_put_back_for_an_erasure_is_verified_again(shared_file, export_folder, person):
    with changed(export_folder / shared_file.name, None):
        erasure = shared_file.erase(person)
    assert Export.objects.get().damaged_at

    carry_out(services.resume(shared_file.eraser, erasure.pk))

    assert Export.objects.get().verifying_since
    verification.verify_due_exports()
    assert Export.objects.get().damaged_at is None


def test_a_verification_follows_a_file_that_is_replaced_under_it(shared_file, eraser, once):
    erasure = shared_file.approved()
    once(verification, "read_file", before=lambda: carry_out(erasure))

    assert verify_export(eraser, shared_file.run.pk) == []
    assert Export.objects.get().damaged_at is None


def test_verification_names_a_record_that_is_lost(shared_file, eraser):
    shared_file.erase()
    calls.delete(name := Replacement.objects.get().record_name)

    [problem] = verify_export(eraser, shared_file.run.pk)

    assert name in problem


def test_a_download_of_rows_follows_the_file_and_one_of_files_breaks_off(shared_file, eraser):
    rows, files = (download_export(eraser, shared_file.run.pk, form=form) for form in Form)
    shared_file.erase()

    lines = gzip.decompress(b"".join(rows.chunks)).splitlines()
    assert {row["Id"]: row for row in map(json.loads, lines)} == shared_file.without(ANNA)
    with pytest.raises(ExportError, match="Download it again"):
        list(files.chunks)


def test_the_tar_carries_the_records(shared_file, eraser):
    for person in (ANNA, BORIS):
        shared_file.erase(person)

    download = download_export(eraser, shared_file.run.pk, form=Form.FILES)

    with tarfile.open(fileobj=io.BytesIO(content := b"".join(download.chunks))) as tar:
        members = {name: tar.extractfile(name).read() for name in tar.getnames()[1:]}
    assert members == {name: storage.read(name) for name in shared_file.stored() if "manifest" not in name}
    assert (len(members), len(content)) == (3, download.size)


def test_a_restore_can_be_paused_across_a_replacement(shared_file, eraser, settings):
    settings.RETENTION_BATCH_SIZE = 1
    restore = one_slice(start_restore(eraser, shared_file.run.pk, reason="Undo"), seconds=0)
    runs.pause(eraser, restore.pk)
    assert (restore.restored, shared_file.erase().state) == (1, "succeeded")

    restore = finish(runs.resume(eraser, restore.pk))

    assert (restore.state, restore.restored, restore.skipped["erased"]) == ("succeeded", 8, 2)
    assert shared_file.queue.rows("dlq") == shared_file.without(ANNA)


def test_a_folder_that_cannot_be_listed_does_not_stop_the_clearing(shared_file, once):
    remove(shared_file)
    once(storage, "files_in", before=raising(ExportError("Permission denied")))

    clear_export_files()

    assert shared_file.stored() == []
