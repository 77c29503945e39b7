from datetime import timedelta

import pytest
import time_machine
from django.core.exceptions import ValidationError

from approvals import services
from approvals.errors import Conflict, Forbidden
from approvals.models import Request
from retention.audit.models import Entry
from retention.exports.models import Export
from retention.holds.services import place_hold
from retention.purges import freezing
from retention.purges.services import request_purge
from retention.runs.models import FrozenRow, Run
from tests.support.people import person
from tests.support.work import ALL_QUEUES, approve, approved_purge, finish, pending_purge, set_safeguards

YESTERDAY = timedelta(days=1)


def test_only_the_filtered_queue_goes_and_every_count_agrees(any_queue, operator, approver):
    any_queue.add("dlq", 2, queue="mail")
    billing = any_queue.add("dlq", queue="billing")
    hot = any_queue.add("hot", 2)

    request = pending_purge(operator, {"queues": ["MAIL "]})
    assert (request.state, request.findings["row_count"]) == ("pending", 2)
    assert any_queue.count("dlq") == 3
    run = finish(approve(approver, request).run)

    assert (run.state, run.deleted) == ("succeeded", 2)
    assert (any_queue.ids("dlq"), any_queue.ids("hot")) == (set(billing), set(hot))
    assert any_queue.counters() == {"mail": (0, 0), "billing": (0, 1)}
    assert Entry.objects.get(action="request.approve").details["row_count"] == 2
    assert Entry.objects.get(action="run.finish").details["deleted"] == 2
    assert sum(file.row_count for file in Export.objects.get(run_id=run.pk).kept_files()) == 2


def test_rows_that_arrive_after_the_request_stay_even_if_backdated(any_queue, operator, approver):
    any_queue.add("dlq", 12)
    request = pending_purge(operator)
    later = any_queue.add("dlq", 250, age=timedelta(days=90)) + any_queue.add("dlq", 250)

    run = finish(approve(approver, request).run)

    assert run.deleted == 12
    assert any_queue.ids("dlq") == set(later)


def test_rows_edited_requeued_or_failed_again_stay_and_the_counts_add_up(any_queue, operator, approver):
    edited, requeued, failed_again, held, *_ = any_queue.add("dlq", 10)
    run = approved_purge(operator, approver)
    any_queue.edit(edited)
    any_queue.requeue(requeued)
    any_queue.fail_again(failed_again)
    place_hold(operator, table="dlq", filter={"ids": [held.upper()]}, reason="Under investigation")

    run = finish(run)

    assert (run.state, run.deleted, run.handled) == ("succeeded", 6, 10)
    assert run.skips == {"changed": 2, "missing": 1, "held": 1}
    assert (any_queue.ids("dlq"), any_queue.ids("hot")) == ({edited, failed_again, held}, {requeued})


def test_young_and_held_rows_are_left_out_and_counted(queue, operator):
    queue.add("dlq", 3)
    queue.add("dlq", 2, age=YESTERDAY)
    queue.add("dlq", 4, type="Invoice")
    place_hold(operator, table="dlq", filter={**ALL_QUEUES, "types": ["invoice"]}, reason="Audit")

    findings = pending_purge(operator).findings

    assert (findings["row_count"], findings["left_out"]) == (3, {"held": 4, "too_young": 2})


def test_a_request_that_matches_nothing_fails_and_says_why(queue, operator):
    queue.add("dlq", 2, age=YESTERDAY)
    request = pending_purge(operator)
    assert request.state == "failed"
    assert "Younger than the minimum: 2" in request.failure


@pytest.mark.parametrize(
    "filter",
    [
        {},
        None,
        {"queues": []},
        {"queues": [" "]},
        {"queues": "mail"},
        {"queue": ["mail"], "all_queues": True},
        {"types": ["SendMail"]},
        {"all_queues": False},
        {"all_queues": "true"},
        {"all_queues": True, "ids": []},
        {"all_queues": True, "before": None},
        {"all_queues": True, "before": "2026-01-01T00:00:00"},
        {"all_queues": True, "after": "2026-01-02T00:00:00Z", "before": "2026-01-01T00:00:00Z"},
        {"all_queues": True, "failure_reasons": [True]},
        {"all_queues": True, "failure_reasons": [2**31]},
        {"ids": ["a\x00"]},
    ],
)
def test_an_unclear_filter_is_refused_and_never_read_as_everything(queue, operator, filter):
    with pytest.raises(ValidationError) as refusal:
        request_purge(operator, filter=filter, reason="Clear it")
    assert list(refusal.value.message_dict) == ["filter"]
    assert not Request.objects.exists()
    assert Entry.objects.get().outcome == "refused"


def test_a_requester_who_is_approver_and_superuser_cannot_approve(queue, db):
    queue.add("dlq")
    boss = person("boss", "operator", "approver", "admin", is_superuser=True)
    with pytest.raises(Forbidden):
        approve(boss, pending_purge(boss))
    assert not Run.objects.exists()


def test_an_incident_is_cleared_by_waivers_with_no_safeguard_changed(queue, operator, approver):
    queue.add("dlq", 5, age=timedelta(minutes=1))
    run = finish(approved_purge(operator, approver, waive_minimum=True, skip_export=True))

    assert (run.deleted, queue.count("dlq")) == (5, 0)
    assert not Export.objects.exists()
    for action in ("request.open", "request.approve", "run.finish"):
        assert Entry.objects.get(action=action).details["warnings"] == ["waive_minimum", "skip_export"]


def test_a_waiver_does_not_reach_a_minimum_tightened_after_approval(queue, operator, approver):
    queue.add("dlq", 5, age=YESTERDAY)
    run = approved_purge(operator, approver, waive_minimum=True)
    set_safeguards(operator, minimum_dlq_days=31)

    run = finish(run)

    assert (run.deleted, run.skips) == (0, {"too_young": 5})


def test_a_looser_setting_never_reaches_an_approved_run(queue, operator, approver):
    queue.add("dlq", 5)
    run = approved_purge(operator, approver)
    set_safeguards(operator, approver, export_required=False)
    assert Export.objects.filter(run_id=finish(run).pk).exists()


def test_freezing_resumes_where_it_stopped_and_a_duplicate_task_adds_nothing(queue, operator, monkeypatch):
    ids = queue.add("dlq", 25)
    monkeypatch.setattr(freezing, "_PAGE", 10)
    add_page, duplicates = freezing._add_page, [1]

    def after_a_duplicate(preparation, *page):
        if preparation.position and duplicates and duplicates.pop():
            freezing.prepare(preparation.rowset.request_id)
        return add_page(preparation, *page)

    monkeypatch.setattr(freezing, "_add_page", after_a_duplicate)
    request = pending_purge(operator)

    assert (request.state, request.findings["row_count"], duplicates) == ("pending", 25, [])
    assert sorted(FrozenRow.objects.values_list("key", flat=True)) == sorted(ids)


def test_a_request_cancelled_while_preparing_stays_cancelled(queue, operator):
    queue.add("dlq")
    request = request_purge(operator, filter=ALL_QUEUES, reason="Mistake")
    services.cancel(operator, request.pk)
    freezing.prepare(request.pk)
    assert Request.objects.get().state == "cancelled"


def test_a_new_request_names_the_pending_ones_that_it_overlaps(queue, operator):
    queue.add("dlq", 3, queue="mail")
    queue.add("dlq", 2, queue="billing")
    first = pending_purge(operator, {"queues": ["mail"]})
    assert pending_purge(operator, {"queues": ["billing"]}).findings["overlaps"] == []
    assert {"request": first.pk, "rows": 3} in pending_purge(operator).findings["overlaps"]


def test_a_change_of_safeguards_voids_the_digest_and_earlier_votes(
    queue, operator, approver, second_approver
):
    queue.add("dlq")
    set_safeguards(operator, approvals_required=2)
    request = pending_purge(operator)
    seen = approve(approver, request).decisions.get().digest
    set_safeguards(operator, minimum_archive_days=8)

    with pytest.raises(Conflict, match="not those that you saw"):
        services.approve(second_approver, request.pk, digest=seen)
    assert approve(second_approver, request).state == "pending"
    assert approve(approver, request).state == "approved"


def test_a_request_whose_preparation_keeps_breaking_fails_in_the_end(queue, operator, monkeypatch):
    queue.add("dlq")
    request = request_purge(operator, filter=ALL_QUEUES, reason="Fixed upstream")
    monkeypatch.setattr(freezing, "findings_of", lambda *args: 1 / 0)

    def state_after_a_try():
        with pytest.raises(ZeroDivisionError):
            freezing.prepare(request.pk)
        return Request.objects.get().state

    assert state_after_a_try() == "preparing"
    with time_machine.travel(timedelta(minutes=11)):
        assert state_after_a_try() == "failed"
