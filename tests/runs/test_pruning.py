from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from approvals import services
from retention.audit.models import Entry
from retention.exports.models import Export
from retention.runs.models import Batch, FrozenRow, Run
from retention.runs.pruning import prune
from tests.support.work import approved_purge, clean, finish, pending_purge, policy

pytestmark = pytest.mark.usefixtures("clocks")


def prune_after(days):
    with time_machine.travel(timezone.now() + timedelta(days=days)):
        prune()
    return FrozenRow.objects.count(), Batch.objects.count()


def test_traced_rows_last_as_long_as_their_export_and_totals_for_ever(queue, operator, approver):
    queue.add("dlq", 3)
    finish(approved_purge(operator, approver))
    entries = Entry.objects.count()

    assert prune_after(366) == (3, 1)
    Export.objects.update(removed_at=timezone.now())
    assert prune_after(364) == (3, 1)
    assert prune_after(366) == (0, 0)
    assert (Run.objects.get().deleted, Entry.objects.count()) == (3, entries)


def test_the_journal_of_ranges_lasts_a_month(queue, operator):
    queue.add("archive", 3)
    clean(operator, policy(operator))
    assert [prune_after(29), prune_after(31)] == [(0, 1), (0, 0)]


def test_rows_of_a_request_go_once_it_can_no_longer_be_approved(queue, operator, approver):
    queue.add("dlq", 3)
    request = pending_purge(operator)
    assert prune_after(0) == (3, 0)
    services.reject(approver, request.pk)
    assert prune_after(0) == (0, 0)
