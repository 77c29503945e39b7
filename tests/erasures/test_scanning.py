"""A scan finds every copy, or names what it could not look into."""

import gzip
import json
import os
from datetime import timedelta
from urllib.parse import quote

import pytest
import time_machine
from django.utils import timezone

from retention.erasures import scanning, services
from retention.erasures.certificates import certificate_of
from retention.erasures.matching import Wanted
from retention.erasures.models import Stage
from retention.exports import names, replacements, replacing, writing
from retention.exports.models import ExportFile
from retention.exports.reading import open_any_file
from retention.holds.services import place_hold
from retention.storage import calls
from retention.storage.folder import FolderStorage
from retention.store import judging
from retention.store.tables import Table
from tests.support.erasures import ANNA, carry_out, erase, one_turn, payload, pending_erasure
from tests.support.exports import dlq_row, exported
from tests.support.work import approve, approved_purge, finish

pytestmark = pytest.mark.usefixtures("queue")

BATCH = "dlq-20260301T090001123456Z-5b1e0c7a9d3f2e64.v1.jsonl.gz"


def hers(key, **columns):
    return dlq_row(key, Payload=payload(), **columns)


def unknown(*rows, run_id=1):
    return writing.write_batch(run_id=run_id, table=Table.DLQ, rows=rows)


def found(erasure):
    return sorted(erasure.latest_matches().values_list("key", flat=True))


def gaps(erasure):
    return sorted(gap.name for gap in erasure.latest_gaps())


def asked(eraser):
    return services.request_erasure(eraser, match=[Wanted(ANNA)], reference="DSR-17", reason="Asked")


def time_for(steps):
    answers = iter([True] * steps)
    return lambda: next(answers, False)


def before_reading(monkeypatch, name, action):
    """Once, after the file was listed."""
    actions, search = {name: action}, scanning.Scan._search_file

    def searching(scan, name, *rest):
        actions.pop(name, lambda: None)()
        search(scan, name, *rest)

    monkeypatch.setattr(scanning.Scan, "_search_file", searching)


def replace(name):
    """As another erasure does, which takes the first row."""
    original = open_any_file(name, ExportFile.objects.filter(name=name).first())
    draft = replacing.draft_replacement(name, Table.DLQ, original, without={0}, request_id=99)
    draft.replacement.save()
    replacing.write_replacement(draft)
    replacements.switch(draft.replacement)
    replacing.remove_replaced(name)


@pytest.mark.parametrize(
    ("name", "named"),
    [
        (BATCH, BATCH),
        ("run-1.zip", "run-1.zip"),
        (f"old/run-1/{BATCH}", "old"),
        (f"run-01/{BATCH}", "run-01"),
        (f"checkpoints/{BATCH}", f"checkpoints/{BATCH}"),
        (f"run-1/copy/{BATCH}", "run-1/copy"),
        (f"run-1/.{BATCH}.Xy12", f"run-1/.{BATCH}.Xy12"),
        ("run-1/manifest-rows.json", "run-1/manifest-rows.json"),
        ("run-1/dlq.jsonl", "run-1/dlq.jsonl"),
    ],
)
@pytest.mark.parametrize("storage", ["export_folder", pytest.param("mock_s3", marks=pytest.mark.large)])
def test_what_the_console_did_not_write_is_named(request, storage, eraser, name, named):
    request.getfixturevalue(storage)
    exported(hers("a"))
    writing.write_manifest(1)
    calls.save(name, b"a copy")

    erasure = pending_erasure(eraser)

    assert (found(erasure), gaps(erasure)) == (["a"], [named])


def test_a_stray_keeps_the_case_incomplete_and_its_name_gives_no_value_away(eraser, approver):
    calls.save(f"run-1/{ANNA}.json", b"{}")

    erasure = erase(eraser, approver)
    assert (erasure.state, gaps(erasure)) == ("incomplete", ["run-1/…"])
    assert ANNA not in certificate_of(erasure).text

    calls.delete(f"run-1/{ANNA}.json")
    assert carry_out(services.resume(eraser, erasure.pk)).state == "succeeded"


def test_a_name_that_is_not_utf8_is_named_too(eraser, export_folder):
    exported()
    (export_folder / "run-1" / os.fsdecode(b"\xff")).touch()
    assert gaps(pending_erasure(eraser)) == ["run-1/\\udcff"]


def test_what_can_hold_no_rows_is_passed_over(eraser, export_folder):
    exported()
    metrics = f"run-2/{BATCH.replace('dlq', 'metrics')}"
    documents = (f"{names.new_manifest_name(1)}.k3.partial", f"checkpoints/{'0' * 12}-{'a' * 16}.json")
    for name in (metrics, f"{metrics}.k3.partial", *documents, "run-1/.DS_Store", "lost+found/1"):
        calls.save(name, b"x")
    (export_folder / "empty").mkdir()

    assert gaps(pending_erasure(eraser)) == []


def test_a_folder_that_cannot_be_listed_is_named_and_the_rest_is_searched(eraser, monkeypatch):
    exported(hers("a"))
    exported(hers("b"), run_id=2)
    listdir = FolderStorage.listdir

    def refusing(storage, path):
        if path == "run-1":
            raise PermissionError(13, "Permission denied")
        return listdir(storage, path)

    monkeypatch.setattr(FolderStorage, "listdir", refusing)
    erasure = pending_erasure(eraser)

    assert (found(erasure), gaps(erasure)) == (["b"], ["run-1"])


@pytest.mark.parametrize("line", [{"to": ANNA}, [ANNA], ANNA, dlq_row(Payload={"to": ANNA}).values])
def test_a_file_whose_lines_are_not_rows_is_named(eraser, line):
    calls.save(f"run-1/{BATCH}", gzip.compress(json.dumps(line).encode()))
    assert gaps(pending_erasure(eraser)) == [f"run-1/{BATCH}"]


def test_a_known_file_is_missed_even_if_its_whole_folder_has_gone(eraser):
    lost = exported(hers("a"))
    exported(run_id=2)
    calls.delete(lost.name)
    calls.delete_folder_if_empty("run-1")

    assert gaps(pending_erasure(eraser)) == [lost.name]


@pytest.mark.parametrize(("minutes", "is_named"), [(-1, True), (1, False), (600, True)])
def test_an_unfinished_file_is_named_unless_it_is_being_written(eraser, minutes, is_named):
    with time_machine.travel(timezone.now() + timedelta(minutes=minutes)):
        name = f"{names.new_batch_name(1, Table.DLQ, encrypted=True)}.k3.partial"
    calls.save(name, b"half")

    assert gaps(pending_erasure(eraser)) == [name] * is_named


@pytest.mark.parametrize("write", [exported, unknown])
@pytest.mark.parametrize(
    "ahead", [timedelta(), timedelta(days=1)], ids=["in order", "by a clock that ran ahead"]
)
def test_a_file_that_is_replaced_under_the_scan_is_followed(eraser, monkeypatch, write, ahead):
    with time_machine.travel(timezone.now() + ahead):
        file = write(dlq_row("other"), hers("a"))
    before_reading(monkeypatch, file.name, lambda: replace(file.name))

    erasure = pending_erasure(eraser)

    assert (found(erasure), gaps(erasure)) == (["a"], [])
    assert erasure.latest_matches().get().file != file.name


def test_files_that_come_and_go_under_the_scan(eraser, monkeypatch):
    first, going = exported(hers("a")), unknown(hers("gone"))
    before_reading(monkeypatch, first.name, lambda: (calls.delete(going.name), exported(hers("b"))))

    erasure = pending_erasure(eraser)

    assert (found(erasure), gaps(erasure)) == (["a", "b"], [])


def test_a_row_that_is_purged_before_the_scan_reaches_it_is_found_in_its_file(
    queue, eraser, operator, approver, monkeypatch
):
    [key] = queue.add("dlq", payload=payload())
    rows = judging.Judge.rows

    def purging_first(*arguments):
        monkeypatch.setattr(judging.Judge, "rows", rows)
        finish(approved_purge(operator, approver))
        return rows(*arguments)

    monkeypatch.setattr(judging.Judge, "rows", purging_first)
    erasure = pending_erasure(eraser)

    assert (found(erasure), erasure.request.findings["found"]["exports"]) == ([key], 1)


@pytest.mark.parametrize("steps", [1, 2, 100])
def test_a_scan_in_short_turns_reads_everything_once(queue, eraser, monkeypatch, steps):
    monkeypatch.setattr(scanning, "_FILES_AT_ONCE", 2)
    keys = queue.add("dlq", payload=payload()) + queue.add("archive", tags=f"vip,{ANNA}")
    for number, run_id in enumerate([10, 9, 9, 100, 9, 0]):
        (exported if number % 2 else unknown)(hers(f"job-{number}"), dlq_row("other"), run_id=run_id)
        keys.append(f"job-{number}")
    calls.save("run-9/notes.txt", b"x")

    request = asked(eraser)
    for _turn in range(20):
        erasure = one_turn(request, time_for(steps))

    assert (erasure.stage, found(erasure), gaps(erasure)) == (
        Stage.AWAITING,
        sorted(keys),
        ["run-9/notes.txt"],
    )
    assert (erasure.rows_read, erasure.files_read) == ({"dlq": 1, "archive": 1, "exports": 12}, 6)
    assert (erasure.rows_by_value, erasure.request.erasure_rows.count()) == ([8], 8)


def test_a_hold_on_one_copy_of_a_job_does_not_cover_another(eraser, operator):
    exported(hers("a", Queue="billing"))
    exported(hers("a", Queue="mail"))
    place_hold(operator, table="dlq", filter={"queues": ["billing"]}, reason="Dispute")

    standings = pending_erasure(eraser).latest_matches().values_list("queue", "standing")

    assert dict(standings) == {"billing": "held", "mail": "erasable"}


def test_a_row_too_large_to_read_is_named_unless_it_is_left_out(queue, eraser, approver, monkeypatch):
    monkeypatch.setattr(judging, "MOST_BYTES", 50_000)
    queue.add("dlq", payload=json.dumps({"file": "x" * 20_000, "to": ANNA}))
    [huge] = queue.add("dlq", payload=json.dumps({"file": "x" * 60_000, "to": ANNA}))

    erasure = pending_erasure(eraser)
    approve(approver, erasure.request)
    erasure = carry_out(erasure)

    assert (erasure.state, gaps(erasure), queue.ids("dlq")) == ("incomplete", [huge], {huge})
    assert gaps(pending_erasure(eraser, except_ids=[huge])) == []


@pytest.mark.parametrize(
    "value", [ANNA, "Zoë Müller", "CORP\\nancy", 'Anna "Nan" Berg', "zoe+shop@example.org"]
)
def test_no_row_is_lost_among_the_blocks_of_a_large_file(eraser, monkeypatch, value):
    monkeypatch.setattr(scanning, "_BYTES_AT_ONCE", 700)
    spellings = [value, json.dumps({"to": value.upper()}), f"?to={quote(value)}"]
    texts = {f"job-{number:02}": spellings[number % 3] for number in range(0, 50, 7)}
    keys = [f"job-{number:02}" for number in range(50)]
    exported(*(dlq_row(key, Payload=texts.get(key)) for key in keys))

    assert found(pending_erasure(eraser, value)) == list(texts)
