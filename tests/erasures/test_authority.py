"""An erasure deletes only on a second person's approval, which the runner checks for itself."""

from datetime import timedelta

import pytest
from django.db.models import F

from approvals.errors import Conflict, Forbidden
from approvals.models import Decision, Request
from retention.audit.checkpoints import write_checkpoint
from retention.audit.recording import serialized
from retention.core.actors import WORKER
from retention.erasures import services
from retention.erasures.models import Certificate, Erasure
from retention.installation.services import DeletionStopped, check_may_delete
from retention.runs import frozen
from retention.runs.models import ErasureRow, FrozenRow, RowSet, Run
from retention.runs.services import queue_run
from retention.store.connection import open_store
from retention.store.tables import Table
from tests.installation.steps import back_up
from tests.support.erasures import ANNA, carry_out, erase, one_turn, payload, pending_erasure, started_erasure
from tests.support.moving import another_store, switch_to
from tests.support.people import person
from tests.support.work import approve, finish, one_slice, set_safeguards


def row_of(key):
    with open_store() as store:
        return store.lookup(Table.DLQ, [key])[key]


def forged_run(request, keys):
    frozen.append(rowset := RowSet.objects.create(table="dlq", traced=True), list(map(row_of, keys)))
    run = Run(kind="erasure", table="dlq", erasure=request, rowset=rowset, terms={}, expected=len(keys))
    with serialized():
        return queue_run(WORKER, run, {})


def test_it_needs_the_whole_quorum_whatever_the_allowance(queue, operator, approver, second_approver):
    set_safeguards(operator, approver, unapproved_rows_per_day=1000)
    set_safeguards(operator, approver, approvals_required=2)
    queue.add("dlq", payload=payload())
    asker = person("asker", "operator", "payload_reader", "approver")
    erasure = pending_erasure(asker)

    with pytest.raises(Forbidden):
        approve(asker, erasure.request)
    approve(approver, erasure.request)
    assert (carry_out(erasure).stage, queue.count("dlq")) == ("awaiting", 1)
    approve(second_approver, erasure.request)
    assert (carry_out(erasure).state, queue.count("dlq")) == ("succeeded", 0)


@pytest.mark.parametrize("case", ["pending", "marked approved", "cancelled", "ended", "none"])
def test_a_forged_run_deletes_nothing(queue, eraser, approver, case):
    keys = queue.add("dlq", payload=payload())
    erasure = pending_erasure(eraser)
    if case == "marked approved":
        Request.objects.update(state="approved", final_quorum=0)
    elif case == "cancelled":
        approve(approver, erasure.request)
        services.cancel(approver, erasure.pk)
    elif case == "ended":
        queue.refer_to("dlq", keys)
        approve(approver, erasure.request)
        assert carry_out(erasure).state == "incomplete"

    run = finish(forged_run(None if case == "none" else erasure.request, keys))

    assert (run.state, run.cause, queue.count("dlq")) == ("failed", "not_approved", 1)


def swap(model, other):
    model.objects.update(key=other, **({"digest": row_of(other).digest} if model is FrozenRow else {}))


TAMPERINGS = {
    "a vote is dropped": lambda other: Decision.objects.update(dropped_at=F("created_at")),
    "the quorum is 0": lambda other: Request.objects.update(final_quorum=0),
    "the reason is changed": lambda other: Request.objects.update(reason="Another"),
    "a row is added": lambda other: frozen.append(RowSet.objects.get(), [row_of(other)]),
    "a row is swapped": lambda other: swap(FrozenRow, other),
    "it is swapped in both lists": lambda other: (swap(FrozenRow, other), swap(ErasureRow, other)),
    "an approved row is removed": lambda other: ErasureRow.objects.all().delete(),
    "the table is changed": lambda other: Run.objects.update(table="metrics"),
}


@pytest.mark.parametrize("tamper", TAMPERINGS.values(), ids=TAMPERINGS)
def test_a_run_whose_records_were_altered_refuses(queue, eraser, approver, tamper):
    (hers,) = queue.add("dlq", payload=payload())
    (other,) = queue.add("dlq", at=row_of(hers).at)
    erasure = started_erasure(eraser, approver)
    tamper(other)

    run, erasure = finish(Run.objects.get()), carry_out(erasure)

    assert run.cause in ("not_approved", "rows_altered") and queue.ids("dlq") == {hers, other}
    assert erasure.state == "incomplete" and erasure.problem


def test_an_edited_row_stays_even_if_its_frozen_digest_is_made_to_fit(any_queue, eraser, approver):
    (key,) = any_queue.add("dlq", payload=payload())
    erasure = started_erasure(eraser, approver)
    any_queue.edit(key, payload=f'{{"cc":"{ANNA}"}}')
    FrozenRow.objects.update(digest=row_of(key).digest)

    assert (carry_out(erasure).remaining["new"], any_queue.ids("dlq")) == (1, {key})


def test_another_job_store_is_neither_changed_nor_certified(
    sqlite_queue, eraser, approver, settings, tmp_path
):
    (key,) = sqlite_queue.add("dlq", payload=payload())
    erasure, pending = started_erasure(eraser, approver), pending_erasure(eraser)
    other = another_store(tmp_path)
    other.add("dlq", id=key, at=row_of(key).at, payload=payload())
    switch_to(other, settings)

    erasure = carry_out(erasure)

    assert (erasure.state, erasure.remaining, other.count("dlq")) == ("failed", None, 1)
    with pytest.raises(Conflict, match="another job store"):
        services.resume(eraser, erasure.pk)
    assert one_turn(pending).sealed is None


@pytest.mark.parametrize("rows", [0, 1])
def test_a_copy_of_the_console_neither_erases_nor_certifies(queue, eraser, approver, settings, rows):
    settings.RETENTION_ENVIRONMENT = "Production"
    check_may_delete(exporting=True)
    queue.add("dlq", rows, payload=payload()) if rows else None
    erasure = pending_erasure(eraser)
    approve(approver, erasure.request)
    settings.RETENTION_ENVIRONMENT = "Staging"

    for run in one_turn(erasure).latest_runs():
        one_slice(run)

    assert (one_turn(erasure).shown_state, queue.count("dlq"), Certificate.objects.count()) == (
        "waiting",
        rows,
        0,
    )


@pytest.mark.parametrize("step", ["approval", "cancel", "certificate"])
def test_a_backup_from_just_before_shows_as_one(
    queue, eraser, approver, django_capture_on_commit_callbacks, step
):
    erasure = pending_erasure(eraser)
    steps = {
        "approval": lambda: approve(approver, erasure.request),
        "cancel": lambda: services.cancel(approver, erasure.pk),
        "certificate": lambda: carry_out(erasure),
    }
    if step != "approval":
        steps["approval"]()
    write_checkpoint()
    restore = back_up()
    with django_capture_on_commit_callbacks(execute=True):
        steps[step]()
    restore()

    with pytest.raises(DeletionStopped, match="accept_console"):
        check_may_delete(exporting=True)


def test_the_minimum_is_waived_only_as_the_approver_saw_it(queue, operator, eraser, approver):
    queue.add("dlq", payload=payload(), age=timedelta(days=400))
    young = queue.add("dlq", payload=payload(), age=timedelta(hours=1))
    erasure = started_erasure(eraser, approver)
    set_safeguards(operator, approver, minimum_dlq_days=200)

    erasure = carry_out(erasure)
    assert (erasure.state, queue.ids("dlq")) == ("incomplete", set(young)) and "minimum" in erasure.problem
    assert (erase(eraser, approver).state, queue.count("dlq")) == ("succeeded", 0)


def test_the_runner_itself_refuses_an_approval_of_over_30_days(queue, eraser, approver, clocks):
    queue.add("dlq", payload=payload())
    started_erasure(eraser, approver)
    clocks.advance(days=31)
    assert (finish(Run.objects.get()).cause, queue.count("dlq")) == ("stood_too_long", 1)


@pytest.mark.parametrize("role", ["operator", "payload_reader"])
def test_a_requester_who_loses_either_role_loses_the_request(queue, eraser, approver, role):
    erasure = pending_erasure(eraser)
    eraser.user.grants.filter(role=role).delete()
    with pytest.raises(Conflict, match="no longer has the role"):
        approve(approver, erasure.request)
    assert Erasure.objects.values_list("state", "sealed").get() == ("cancelled", None)
