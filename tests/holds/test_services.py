from datetime import timedelta

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.utils import timezone

from approvals.errors import Conflict, Forbidden
from retention.audit.models import Entry
from retention.holds import services as holds
from retention.holds.counting import count_due_holds
from retention.holds.models import Hold
from retention.holds.services import place_hold, request_release
from tests.support.work import ALL_QUEUES, approve, approved_purge, finish, pending_purge


def test_a_hold_beats_an_earlier_approval_and_its_waivers(queue, operator, approver):
    queue.add("dlq", 3)
    run = approved_purge(operator, approver, waive_minimum=True, skip_export=True)
    place_hold(operator, table="dlq", filter=ALL_QUEUES, reason="Litigation")
    assert (finish(run).skips, queue.count("dlq")) == ({"held": 3}, 3)


def test_release_needs_a_second_person(queue, operator, approver):
    queue.add("dlq", 3)
    hold = place_hold(operator, table="dlq", filter=ALL_QUEUES, reason="Litigation")
    release = request_release(operator, hold.pk, reason="Settled")
    assert pending_purge(operator).state == "failed"

    approve(approver, release)

    assert pending_purge(operator).findings["row_count"] == 3
    with pytest.raises(Conflict):
        request_release(operator, hold.pk, reason="Settled")


def test_a_hold_on_ids_and_a_queue_needs_both_to_match(queue, operator):
    ids = queue.add("dlq", 2) + queue.add("dlq", 2, queue="billing")
    place_hold(operator, table="dlq", filter={"ids": ids[1:3], "queues": ["billing"]}, reason="Sample")
    assert pending_purge(operator).findings["left_out"]["held"] == 1


@pytest.mark.large
def test_a_hundred_thousand_ids_are_held_and_one_more_is_refused(queue, operator):
    ids = [f"job-{number}" for number in range(100_001)]
    queue.add("dlq", id="JOB-99999")
    with pytest.raises(ValidationError, match="at most 100000"):
        place_hold(operator, table="dlq", filter={"ids": ids}, reason="Everything")

    assert (
        place_hold(operator, table="dlq", filter={"ids": ids[:-1]}, reason="Everything").id_count == 100_000
    )

    assert pending_purge(operator).findings["left_out"]["held"] == 1
    assert len(str(Entry.objects.get(action="hold.place", outcome="ok").after)) < 1000


def test_the_daily_count_reports_a_fall(queue, operator):
    ids = queue.add("dlq", 3)
    place_hold(operator, table="dlq", filter={"ids": ids}, reason="Litigation")
    count_due_holds()
    queue.requeue(ids[0])
    count_due_holds()
    assert (Hold.objects.get().covered_rows, Hold.objects.get().fell_by) == (3, 0)

    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        count_due_holds()

    assert (Hold.objects.get().covered_rows, Hold.objects.get().fell_by) == (2, 1)
    assert Entry.objects.get(action="hold.fall").after == {"rows": 2}


def test_refusals(operator, approver, monkeypatch):
    with pytest.raises(Forbidden):
        place_hold(approver, table="dlq", filter=ALL_QUEUES, reason="Mine")
    with pytest.raises(ValidationError, match="archive or dlq"):
        place_hold(operator, table="metrics", filter=ALL_QUEUES, reason="Charts")
    monkeypatch.setattr(holds, "MAX_FILTER_HOLDS", 0)
    with pytest.raises(Conflict, match="Hold ids instead"):
        place_hold(operator, table="dlq", filter=ALL_QUEUES, reason="One more")
