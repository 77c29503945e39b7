"""Each condition of a run's authority, taken away alone."""

from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.models import Decision, Request
from retention.exports.models import Export
from retention.holds.services import place_hold
from retention.policies.models import Policy
from retention.policies.services import change_policy, delete_policy
from retention.restores.services import start_restore
from retention.runs.engine import sealing
from retention.runs.engine.authority import check_allowance, check_not_stood_too_long, check_rows, mandate_for
from retention.runs.errors import Halt
from retention.runs.models import Run
from retention.runs.services import start_cleanup
from retention.store.rows import to_stamp
from tests.support.factories import BatchFactory
from tests.support.moving import another_store, switch_to
from tests.support.work import approve, approved_purge, finish, pending_purge, policy, set_safeguards


def refusal(check, *arguments):
    try:
        check(*arguments)
    except Halt as halt:
        return halt.cause
    return None


def changed(run, **fields):
    """As it would be read after an edit in SQL."""
    run = Run.objects.get(pk=run.pk)
    for name, value in fields.items():
        setattr(run, name, value)
    return run


def test_a_purge_needs_its_own_request_rows_and_table(queue, operator, approver):
    queue.add("dlq")
    run, unapproved = approved_purge(operator, approver), pending_purge(operator)

    assert refusal(mandate_for, run) is None
    for fields in ({"request": None}, {"rowset": unapproved.rowset}, {"table": "archive"}):
        assert refusal(mandate_for, changed(run, **fields)) == "not_approved", fields


def test_a_purge_goes_by_the_stricter_safeguards_and_by_holds(queue, operator, approver):
    queue.add("dlq")
    run = changed(approved_purge(operator, approver), clock=timezone.now() - timedelta(days=1))
    set_safeguards(operator, minimum_dlq_days=40, export_keep_days=500)
    place_hold(operator, table="dlq", filter={"queues": ["billing"]}, reason="Evidence")

    mandate, cutoff = mandate_for(run), run.clock - timedelta(days=40)

    assert (mandate.cutoff, mandate.selection.cutoff) == (cutoff, to_stamp(cutoff))
    assert (mandate.exporting, mandate.copies.least_span.days, mandate.allowance) == (True, 500, None)
    assert [held.queues for held in mandate.selection.excluding] == [("billing",)]


def test_a_waiver_of_the_export_does_not_reach_one_required_since(queue, operator, approver):
    queue.add("dlq")
    set_safeguards(operator, approver, export_required=False)
    runs = [approved_purge(operator, approver), approved_purge(operator, approver, skip_export=True)]
    assert [mandate_for(run).exporting for run in runs] == [False, False]

    set_safeguards(operator, export_required=True)

    assert [mandate_for(run).exporting for run in runs] == [True, True]


def test_the_allowance_counts_the_rows_that_unapproved_purges_took_or_may_have(queue, operator, approver):
    queue.add("dlq")
    approved = approved_purge(operator, approver)
    set_safeguards(operator, approver, unapproved_rows_per_day=100)
    unapproved = pending_purge(operator).run
    assert refusal(check_allowance, 5, 5) is None
    for run, state, size, in_doubt in [
        (approved, "done", 1000, 0),
        (unapproved, "done", 10, 0),
        (unapproved, "abandoned", 200, 0),
        (unapproved, "in_doubt", 50, 3),
        (unapproved, "open", 20, 0),
    ]:
        BatchFactory(run=run, state=state, size=size, in_doubt=in_doubt)

    assert [refusal(check_allowance, 40, rows) for rows in (7, 8)] == [None, "allowance"]


def test_every_row_is_checked_again_after_a_worker_died(queue, operator, approver):
    queue.add("dlq", 3)
    run = approved_purge(operator, approver)
    run.rowset.rows.filter(seq=1).update(key="another")
    assert refusal(check_rows, changed(run, state="running", deaths=1)) == "rows_altered"


@pytest.mark.parametrize(
    ("version", "rows", "held"), [(1, 9, 0), (1, 3, 1), (2, 9, 2)], ids=["none held", "one page", "version 2"]
)
def test_a_digest_that_can_be_recomputed_binds_the_first_row(
    queue, operator, monkeypatch, version, rows, held
):
    monkeypatch.setattr(sealing, "_PAGE", 4)
    queue.add("dlq", rows - held)
    request = pending_purge(operator)
    request.findings["left_out"]["held"] = held
    if version == 1:
        del request.findings["rows_digest_version"]
    assert sealing.rows_are_those_approved(request, thorough=True)

    request.rowset.rows.filter(seq=1).update(key="another")

    assert not sealing.rows_are_those_approved(request, thorough=True)


@pytest.mark.parametrize("edit", [{"enabled": False}, {"keep": "31d"}, None], ids=str)
def test_a_cleanup_stops_once_its_policy_keeps_more(queue, operator, edit):
    policy(operator, queue="billing")
    mail = policy(operator, queue="mail")
    run = start_cleanup(operator, mail.pk)
    assert refusal(mandate_for, run) is None

    if edit:
        change_policy(operator, mail.pk, terms=edit)
    else:
        delete_policy(operator, mail.pk)

    assert refusal(mandate_for, changed(run)) == "policy_gone"


def test_a_dlq_policy_must_be_the_one_that_was_approved(queue, operator, approver):
    queue.add("dlq")
    purge = approved_purge(operator, approver).request
    disabled = policy(operator, approver, table="dlq", queue="billing", keep="60d", enabled=False)
    mail = policy(operator, approver, table="dlq", queue="mail", keep="60d")
    run = start_cleanup(operator, mail.pk)
    assert refusal(mandate_for, run) is None

    for edit in [
        {"keep": "59d"},
        {"queue": ""},
        {"approval": None},
        {"approval": purge},
        {"approval": disabled.approval, "queue": "billing"},
    ]:
        Policy.objects.filter(pk=mail.pk).update(**edit)
        assert refusal(mandate_for, run) == "not_approved", edit
        mail.save()

    Decision.objects.all().delete()
    assert refusal(mandate_for, run) == "not_approved"
    Request.objects.update(final_quorum=0)
    assert refusal(mandate_for, run) == "not_approved"


@pytest.mark.parametrize("at_first", [True, False])
def test_a_cleanup_exports_if_its_policy_does_or_did_at_its_start(queue, operator, at_first):
    default = policy(operator, export=at_first)
    run = start_cleanup(operator, default.pk)

    change_policy(operator, default.pk, terms={"export": not at_first})

    mandate = mandate_for(run)
    assert (mandate.exporting, mandate.copies.least_span.days) == (True, 365)


def test_a_cleanup_measures_ages_from_its_start_however_long_it_stands(queue, operator):
    run = changed(start_cleanup(operator, policy(operator).pk), clock=timezone.now() - timedelta(days=9))
    assert mandate_for(run).cutoff == run.clock - timedelta(days=30)
    assert refusal(check_not_stood_too_long, run, timezone.now() + timedelta(days=9)) is None


def test_a_restore_needs_its_own_export_and_in_another_store_its_own_approval(
    sqlite_queue, operator, approver, settings, tmp_path
):
    purges = []
    for _ in range(2):
        sqlite_queue.add("dlq")
        purges.append(finish(approved_purge(operator, approver)))
    switch_to(another_store(tmp_path), settings)
    run = approve(approver, start_restore(operator, purges[0].pk, reason="Carry them over")).run
    assert refusal(mandate_for, run) is None

    assert refusal(mandate_for, changed(run, source=purges[1])) == "different_store"
    assert refusal(mandate_for, changed(run, request=None)) == "different_store"
    Decision.objects.filter(request=run.request).delete()
    assert refusal(mandate_for, run) == "different_store"
    Export.objects.filter(run_id=purges[0].pk).update(removed_at=timezone.now())
    assert refusal(mandate_for, run) == "export_gone"
