"""The purge's part of a request's page."""

from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import services
from retention.core.actors import WORKER
from retention.exports import lifetime
from retention.exports.models import Export
from retention.holds.services import place_hold
from retention.purges.services import request_purge
from retention.store.rows import TableSize
from retention.store.sql.store import SqlStore
from retention.web.components.times import moment_text
from tests.support.people import browser_of
from tests.support.reading import MARKUP, elements, links, look, queries_of, words
from tests.support.work import approve, approved_purge, finish, pending_purge, set_safeguards

MAIL = {"queues": ["mail"]}


def test_it_says_what_goes_with_the_store_down(queue, operator, approver, take_store_down):
    oldest, newest = timezone.now() - timedelta(days=90), timezone.now() - timedelta(days=40)
    ids = queue.add("dlq", 2, at=oldest, reason=7) + queue.add("dlq", at=newest, type="Digest")
    queue.add("dlq", 4, age=timedelta(days=1))
    queue.add("dlq", 2, queue="billing")
    place_hold(operator, table="dlq", filter={"ids": queue.add("dlq")}, reason="Dispute")
    request = pending_purge(operator, MAIL)
    take_store_down()

    text = words(look(approver, request))
    for fact in (
        "Queue mail Failed jobs 3 30% of the DLQ",
        f"Oldest 90 days ago {moment_text(oldest)}",
        f"Newest 40 days ago {moment_text(newest)}",
        "4 jobs are younger than the minimum, and stay. 1 job is under a hold, and stays.",
        "mail SendMail · Timeout 2 67% mail Digest · MaxRetriesExceeded 1 33%",
        "It can be undone",
        f"kept until at least {moment_text(timezone.now() + timedelta(days=365))[:-10]}",
        "If the aim is erasure",
        *ids,
    ):
        assert fact in text
    assert "second look" not in text


def test_an_incident_stands_out(queue, operator, approver):
    queue.add("dlq", 5, age=timedelta(hours=3))
    text = words(look(approver, pending_purge(operator, waive_minimum=True, skip_export=True)))
    for fact in (
        "The minimum retention of 30 days is waived",
        "5 jobs failed in the week before",
        "This is all, or nearly all, of the DLQ",
        "It cannot be undone",
    ):
        assert fact in text
    assert "It can be undone" not in text


def test_stale_statistics_do_not_make_a_part_the_whole(queue, operator, approver, monkeypatch):
    queue.add("dlq", 3)
    queue.add("dlq", 2, age=timedelta(days=1))
    monkeypatch.setattr(SqlStore, "table_size", lambda store, table: TableSize(1, None))
    assert "This is 60% of the whole DLQ" in words(look(approver, pending_purge(operator)))


def test_with_exports_off_it_cannot_be_undone_though_nothing_is_waived(queue, operator, approver):
    queue.add("dlq")
    set_safeguards(operator, approver, export_required=False)
    request = pending_purge(operator)
    assert "It cannot be undone" in words(look(approver, request))
    run = approve(approver, request).run
    assert "It cannot be undone" in words(look(approver, request))
    set_safeguards(operator, export_required=True)
    assert "It can be undone" in words(look(approver, run.request))


def test_an_overlap_shows_while_the_other_request_is_pending(queue, operator, approver):
    queue.add("dlq", 2)
    first, second = pending_purge(operator), pending_purge(operator, MAIL)
    assert f"Pending request {first.pk} also lists 2 of these jobs" in words(look(approver, second))
    services.cancel(operator, first.pk)
    assert "also lists" not in words(look(approver, second))


def test_afterwards_it_follows_the_run_and_its_export(queue, operator, approver):
    queue.add("dlq", 2)
    run = finish(approved_purge(operator, approver))
    page = look(approver, run.request)
    assert "Succeeded Deleted: 2 of 2" in words(page)
    assert links(page, str(run)) == [run.get_absolute_url()]
    assert "The export is kept until" in words(page)
    lifetime.remove(WORKER, Export.objects.get())
    assert "It can no longer be undone" in words(look(approver, run.request))


def test_before_and_without_findings(queue, operator, approver):
    queue.add("dlq", 2, age=timedelta(days=1))
    preparing = words(look(approver, request_purge(operator, filter=MAIL, reason="Soon")))
    assert "What goes Queue mail" in preparing
    failed = words(look(approver, pending_purge(operator, MAIL)))
    assert "2 jobs are younger than the minimum" in failed
    assert "undone" not in failed


@pytest.mark.large
def test_many_ids_and_groups_are_all_accounted_for_at_a_fixed_cost(queue, operator, approver):
    browser = browser_of(operator)
    ids = queue.add("dlq", 70, queue=MARKUP, type=MARKUP)
    few = queries_of(browser, pending_purge(operator, {"ids": ids[:1]}).get_absolute_url())
    ids += [queue.add("dlq", queue=f"queue-{number}")[0] for number in range(60)]
    request = pending_purge(operator, {"ids": ids})
    page = look(approver, request)
    for fact in ("and 127 more", "56 smaller groups", "Groups not listed: 11. Jobs in them: 11.", MARKUP):
        assert fact in words(page)
    assert not elements(page, "img")
    assert queries_of(browser, request.get_absolute_url()) == few


def test_a_share_under_one_percent_reads_as_text(queue, operator, approver):
    queue.add("dlq")
    queue.add("dlq", 150, queue="billing")
    assert "1 <1% of the DLQ, about" in words(look(approver, pending_purge(operator, MAIL)))
