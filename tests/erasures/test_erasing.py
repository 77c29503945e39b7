"""From finding a person's rows to the second scan, with this process as the worker."""

import json
from datetime import timedelta

import pytest

from retention.erasures import outcome, services
from retention.erasures.certificates import certificate_of
from retention.exports.models import ExportFile
from retention.exports.reading import read_file
from retention.exports.verification import verify_export
from retention.holds.services import place_hold
from retention.restores.services import start_restore
from retention.storage import calls
from tests.support.erasures import ANNA, carry_out, erase, payload, pending_erasure
from tests.support.work import approve, approved_purge, finish

NOTHING = {"held": 0, "new": 0, "not_erased": 0, "active": 0, "unsearched": 0}


def exported_ids():
    return {row["Id"] for file in ExportFile.objects.all() for row in read_file(file)}


@pytest.fixture
def purged(queue, operator, approver):
    """A purge's run, the person's ids in its file, and the others there."""
    others = queue.add("dlq", 2, queue="old", age=timedelta(days=70))
    hers = queue.add("dlq", 2, queue="old", payload=payload())
    others += queue.add("dlq", 3, queue="old", age=timedelta(days=50), payload=payload(f"jo{ANNA}"))
    return finish(approved_purge(operator, approver, {"queues": ["old"]})), hers, set(others)


def test_rows_go_from_every_place_and_held_ones_stay(any_queue, operator, eraser, approver):
    exported, others = any_queue.add("dlq", 2, payload=payload()), set(any_queue.add("dlq", 3))
    run = finish(approved_purge(operator, approver))
    any_queue.add("dlq", 3, age=timedelta(hours=1), error_details=f"No such user: {ANNA.upper()}")
    any_queue.add("archive", 4, created_by=ANNA)
    held, other = (
        any_queue.add("dlq", payload=payload()),
        any_queue.add("archive", payload=payload(f"jo{ANNA}")),
    )
    place_hold(operator, table="dlq", filter={"ids": held}, reason="Dispute")

    erasure = pending_erasure(eraser)
    found = erasure.request.findings
    assert (found["found"], found["left_out"]["held"]) == (
        {"dlq": 3, "archive": 4, "exports": len(exported)},
        1,
    )
    approve(approver, erasure.request)
    erasure = carry_out(erasure)

    assert (erasure.state, erasure.remaining, erasure.sealed) == ("succeeded", NOTHING | {"held": 1}, None)
    assert outcome.erased_by(erasure) == found["found"]
    assert (any_queue.ids("dlq"), any_queue.ids("archive"), exported_ids()) == (set(held), set(other), others)
    assert verify_export(operator, run.pk) == []
    restore = finish(start_restore(operator, run.pk, reason="Undo"))
    assert (restore.state, restore.restored, restore.skipped["erased"]) == ("succeeded", 3, 2)
    assert any_queue.ids("dlq") == others | set(held)
    assert json.loads(certificate_of(erasure).text)["document"]["erased"] == found["found"]


def test_a_row_that_is_purged_meanwhile_is_followed_into_its_file(queue, operator, eraser, approver):
    queue.add("dlq", payload=payload())
    others = set(queue.add("dlq", 2))
    erasure = pending_erasure(eraser)
    finish(approved_purge(operator, approver))
    approve(approver, erasure.request)

    erasure = carry_out(erasure)

    assert (erasure.state, exported_ids()) == ("succeeded", others)
    assert outcome.erased_by(erasure) == {"dlq": 0, "archive": 0, "exports": 1}


def test_a_row_that_is_restored_meanwhile_goes_despite_the_restores_hold(
    purged, queue, operator, eraser, approver
):
    run, _hers, others = purged
    erasure = pending_erasure(eraser)
    finish(start_restore(operator, run.pk, reason="Undo"))
    approve(approver, erasure.request)

    assert (carry_out(erasure).state, queue.ids("dlq"), exported_ids()) == ("succeeded", others, others)


def test_a_restore_skips_approved_rows_until_the_erasure_is_cancelled(
    purged, queue, operator, eraser, approver
):
    run, hers, others = purged
    erasure = pending_erasure(eraser)
    approve(approver, erasure.request)

    assert finish(start_restore(operator, run.pk, reason="Undo")).skipped["erased"] == 2
    assert queue.ids("dlq") == others
    services.cancel(approver, erasure.pk)
    assert carry_out(erasure).state == "cancelled"
    finish(start_restore(operator, run.pk, reason="Undo"))
    assert queue.ids("dlq") == others | set(hers)


def test_rows_that_came_changed_or_became_active_are_reported_and_stay(queue, eraser, approver):
    edited, requeued, _plain = queue.add("dlq", 3, payload=payload())
    erasure = pending_erasure(eraser)
    approve(approver, erasure.request)
    queue.edit(edited, payload=f'{{"cc":"{ANNA}"}}')
    queue.requeue(requeued)
    [late] = queue.add("dlq", payload=payload())

    erasure = carry_out(erasure)

    assert (erasure.state, erasure.remaining) == ("incomplete", NOTHING | {"new": 2, "active": 1})
    assert (queue.ids("dlq"), erasure.sealed) == ({edited, late}, None)


def test_a_hold_placed_after_approval_keeps_a_row_in_its_file(purged, operator, eraser, approver):
    _run, hers, others = purged
    erasure = pending_erasure(eraser)
    approve(approver, erasure.request)
    place_hold(operator, table="dlq", filter={"ids": hers[:1]}, reason="Dispute")

    erasure = carry_out(erasure)

    assert (erasure.state, erasure.remaining["held"], exported_ids()) == ("succeeded", 1, others | {hers[0]})


def test_a_damaged_file_is_named_and_the_erasure_resumes_once_it_is_back(purged, operator, eraser, approver):
    file, erasure = ExportFile.objects.get(), pending_erasure(eraser)
    approve(approver, erasure.request)
    content = calls.read(file.name)
    calls.delete(file.name)
    calls.save(file.name, content[:-1])

    erasure = carry_out(erasure)
    assert (erasure.state, erasure.remaining["unsearched"]) == ("incomplete", 1)
    assert [each["name"] for each in outcome.files_in_the_way(erasure)] == [file.name]

    calls.delete(file.name)
    calls.save(file.name, content)
    erasure = carry_out(services.resume(operator, erasure.pk))
    assert (erasure.state, exported_ids(), certificate_of(erasure).edition) == ("succeeded", purged[2], 2)


def test_finding_nothing_can_be_certified_too(queue, eraser, approver):
    queue.add("dlq")
    erasure = erase(eraser, approver)
    assert (erasure.state, erasure.remaining, queue.count("dlq")) == ("succeeded", NOTHING, 1)
