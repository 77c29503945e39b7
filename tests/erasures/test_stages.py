"""Whatever happens to an erasure on its way, it ends once, and says truly how."""

import json
from contextlib import suppress
from datetime import timedelta
from itertools import count

import pytest
from django.db import connection
from django.utils import timezone

from approvals.errors import Conflict
from retention.audit.recording import serialized
from retention.erasures import chores, outcome, services, stages, work
from retention.erasures.certificates import certificate_of
from retention.erasures.matching import Wanted
from retention.erasures.models import Certificate, Erasure, Overtaken
from retention.holds.services import place_hold, request_release
from retention.notifications.models import Message
from retention.runs import services as runs
from retention.runs.models import ErasureRow, FrozenRow, Pacing, Run
from retention.runs.pruning import prune
from retention.store.errors import StoreUnavailable
from retention.worker.pulse import unhurried
from tests.support.erasures import ANNA, carry_out, erase, one_turn, payload, pending_erasure, started_erasure
from tests.support.interleaving import Crash, raising
from tests.support.work import approve, approved_purge, crash, finish, one_slice

pytestmark = pytest.mark.usefixtures("small_batches")


def told(event):
    return Message.objects.filter(event=f"erasure.{event}").count()


def certified(erasure):
    return json.loads(certificate_of(erasure).text)["document"]


def hold(operator, ids, **terms):
    return place_hold(operator, table="dlq", filter={"ids": ids}, reason="Dispute", **terms)


def release(operator, approver, placed):
    approve(approver, request_release(operator, placed.pk, reason="Settled"))


def no_time():
    return False


@pytest.fixture
def hers(queue):
    return queue.add("dlq", 2, payload=payload())


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr("retention.core.bulk.PARAMETERS_PER_QUERY", 60)


@pytest.mark.parametrize("moment", ["before", "pending", "approved", "mid-run"])
@pytest.mark.parametrize(
    "terms",
    [
        {"filter": {"ids": ["kept"]}},
        {"filter": {"queues": ["legal"]}},
        {"filter": {"all_queues": True}, "younger_than": "7d"},
    ],
    ids=["ids", "queue", "rolling"],
)
def test_a_hold_beats_it_whenever_it_is_placed(queue, operator, eraser, approver, steps, moment, terms):
    def at(now):
        if now == moment:
            placed.append(place_hold(operator, table="dlq", reason="Dispute", **terms).pk)

    placed = []
    hold(operator, ["another"])
    queue.add("dlq", 11, payload=payload())
    queue.add("dlq", id="kept", queue="legal", age=timedelta(days=1), payload=payload())
    at("before")
    erasure = pending_erasure(eraser)
    at("pending")
    approve(approver, erasure.request)
    at("approved")
    steps.after_write(lambda: at("mid-run"))

    erasure = carry_out(erasure)

    assert (erasure.state, erasure.remaining["held"], queue.ids("dlq")) == ("succeeded", 1, {"kept"})
    assert certified(erasure)["holds"] == placed


def test_a_row_that_loses_its_hold_was_never_approved(hers, queue, operator, eraser, approver):
    placed = hold(operator, hers[:1])
    erasure = started_erasure(eraser, approver)
    release(operator, approver, placed)
    erasure = carry_out(erasure)
    assert (erasure.state, erasure.remaining["new"], queue.ids("dlq")) == ("incomplete", 1, {hers[0]})
    assert "new erasure" in Message.objects.get(event="erasure.incomplete").body


def test_each_release_reminds_once_and_a_later_erasure_settles_it(hers, operator, eraser, approver):
    holds = [hold(operator, [key]) for key in hers]
    erasure = erase(eraser, approver)
    for reminders, placed in enumerate([None, *holds]):
        if placed:
            release(operator, approver, placed)
        chores.notice_ended_holds()
        chores.notice_ended_holds()
        assert told("unheld") == erasure.matches.filter(standing="unheld").count() == reminders

    erase(eraser, approver)
    assert not erasure.matches.filter(standing="unheld").exists()


def test_a_rolling_hold_does_not_remind_for_each_row(queue, operator, eraser, approver, clocks):
    queue.add("dlq", 3, age=timedelta(days=6), step=timedelta(days=2), payload=payload())
    place_hold(operator, table="dlq", filter={"all_queues": True}, younger_than="7d", reason="Law")
    erasure = erase(eraser, approver)
    for rows in (1, 2, 3):
        clocks.advance(days=2)
        chores.notice_ended_holds()
        assert (erasure.matches.filter(standing="unheld").count(), told("unheld")) == (rows, 1)


def test_it_keeps_to_the_window_and_to_a_pause(hers, queue, eraser, approver):
    far_day = (timezone.now().weekday() + 3) % 7
    Pacing(pk=1, windows=[{"days": [far_day], "start": "01:00", "end": "02:00"}]).save()
    erasure = started_erasure(eraser, approver)
    run = one_slice(Run.objects.get())
    assert (run.cause, one_turn(erasure).shown_state) == ("window", "waiting")
    runs.pause(eraser, run.pk)
    Pacing.objects.all().delete()
    assert (one_turn(erasure).shown_state, queue.count("dlq")) == ("paused", 2)
    runs.resume(eraser, run.pk)
    assert carry_out(erasure).state == "succeeded"


@pytest.mark.parametrize("stage", ["starting", "erasing", "checking"])
def test_cancelling_at_each_stage(queue, eraser, approver, small_pages, stage):
    queue.add("dlq", 70, payload=payload())
    erasure = pending_erasure(eraser)
    approve(approver, erasure.request)
    one_turn(erasure, no_time)
    if stage != "starting":
        one_slice(one_turn(erasure).latest_runs().get(), seconds=0 if stage == "erasing" else 60)
    assert (one_turn(erasure, no_time) if stage == "checking" else Erasure.objects.get()).stage == stage
    left = queue.count("dlq")

    assert services.cancel(approver, erasure.pk).sealed is None
    document = certified(carry_out(erasure))

    assert (document["state"], document["remaining"], document["erased"]["dlq"]) == (
        "cancelled",
        None,
        70 - left,
    )
    assert (queue.count("dlq"), set(ErasureRow.objects.values_list("fate", flat=True))) == (
        left,
        {"withdrawn"},
    )
    prune()
    assert not FrozenRow.objects.filter(rowset__run=None).exists()


def test_cancelling_one_run_stops_the_other_at_once(hers, queue, eraser, approver):
    queue.add("archive", payload=payload())
    erasure = started_erasure(eraser, approver)
    first, second = erasure.latest_runs()
    runs.cancel(approver, first.pk)
    assert (finish(second).state, queue.count("archive")) == ("cancelled", 1)
    assert carry_out(erasure).state == "cancelled"


def test_an_approver_can_rule_out_a_resume(hers, queue, eraser, approver):
    queue.refer_to("dlq", hers)
    erasure = erase(eraser, approver)
    services.cancel(approver, erasure.pk)
    with pytest.raises(Conflict):
        services.resume(eraser, erasure.pk)


@pytest.mark.large
@pytest.mark.parametrize("event", ["death", "duplicate", "outage"])
def test_a_worker_that_is_disturbed_at_any_write(queue, eraser, approver, monkeypatch, event):
    """The write is then made in memory, and perhaps about to be rolled back."""
    write = Erasure.write

    def disturbed(erasure, **values):
        nonlocal writes_left
        writes_left -= 1
        is_now = writes_left == -1
        if is_now and event == "duplicate" and len(connection.savepoint_ids) == depth:
            work.work_on_erasures(unhurried)
        write(erasure, **values)
        if is_now and event != "duplicate":
            raise Crash if event == "death" else StoreUnavailable("It is away.")

    def through(erasure):
        with suppress(Crash):
            carry_out(erasure)
        return carry_out(erasure)

    depth = len(connection.savepoint_ids)
    for number in count():
        queue.add("dlq", 2, payload=payload())
        erasure = services.request_erasure(eraser, match=[Wanted(ANNA)], reference="DSR-17", reason="Asked")
        writes_left = number
        with monkeypatch.context() as patch:
            patch.setattr(Erasure, "write", disturbed)
            through(erasure)
        approve(approver, erasure)
        with monkeypatch.context() as patch:
            patch.setattr(Erasure, "write", disturbed)
            document = certified(through(erasure))

        assert (document["state"], document["edition"], len(document["runs"])) == ("succeeded", 1, 1), number
        assert document["found"] == document["erased"] == {"dlq": 2, "archive": 0, "exports": 0}
        if writes_left >= 0:
            break
    assert number > 10


def test_a_failure_that_was_rolled_back_is_still_reported(hers, eraser, monkeypatch):
    def refuse(*args, **kwargs):
        raise Conflict("It cannot be submitted.", "no")

    monkeypatch.setattr(work.requests, "submit", refuse)
    erasure = pending_erasure(eraser)
    assert (erasure.state, erasure.problem, erasure.sealed) == ("failed", "It cannot be submitted.", None)


def test_a_failure_does_not_overwrite_a_cancel(hers, eraser, approver, monkeypatch):
    def cancel_and_fail(store, erasure):
        services.cancel(approver, erasure.pk)
        raise ValueError

    monkeypatch.setattr(outcome, "remaining_after_scan", cancel_and_fail)
    assert erase(eraser, approver).state == "cancelled"


def test_a_stale_worker_cannot_begin_a_round_twice(hers, eraser, approver):
    approve(approver, pending_erasure(eraser).request)
    stale = Erasure.objects.get()
    one_turn(stale)
    with pytest.raises(Overtaken), serialized():
        stages.begin_round(stale)
    assert Run.objects.count() == 1


def test_a_long_scan_does_not_starve_the_next(queue, eraser):
    first, second = (
        services.request_erasure(eraser, match=[Wanted(ANNA)], reference="DSR-17", reason="Asked")
        for _ in "12"
    )
    work.work_on_erasures(no_time)
    assert list(Erasure.objects.order_by("wake_at").values_list("pk", flat=True)) == [second.pk, first.pk]


@pytest.mark.parametrize("away", ["store", "storage"])
def test_an_outage_is_waited_out_and_reported_after_an_hour(
    hers, eraser, approver, settings, take_store_down, export_folder, time_machine, away
):
    erasure, url, aside = (
        started_erasure(eraser, approver),
        settings.RETENTION_STORE_URL,
        export_folder.with_name("aside"),
    )
    finish(Run.objects.get())
    take_store_down() if away == "store" else export_folder.rename(aside)

    assert (one_turn(erasure).state, told("overdue")) == ("waiting", 0)
    time_machine.move_to(timezone.now() + timedelta(hours=2))
    assert (one_turn(erasure).state, one_turn(erasure).state, told("overdue")) == ("waiting", "waiting", 1)

    settings.RETENTION_STORE_URL = url
    if away == "storage":
        aside.rename(export_folder)
    assert carry_out(erasure).state == "succeeded"


def test_without_its_keys_it_is_incomplete_and_certified_once_they_are_back(
    hers, eraser, approver, key_folder
):
    erasure, aside = started_erasure(eraser, approver), key_folder.with_name("aside")
    finish(Run.objects.get())
    key_folder.rename(aside)
    assert (carry_out(erasure).state, told("incomplete"), Certificate.objects.count()) == ("incomplete", 1, 0)

    aside.rename(key_folder)
    chores.issue_missing_certificates()
    assert certified(erasure)["state"] == "incomplete"
    document = certified(carry_out(services.resume(eraser, erasure.pk)))
    assert (document["state"], document["edition"], document["erased"]["dlq"]) == ("succeeded", 2, 2)


def test_a_batch_in_doubt_is_settled_by_the_second_scan(hers, queue, eraser, approver, steps):
    erasure = started_erasure(eraser, approver)
    steps.before_write(raising(Crash()))
    crash(Run.objects.get())
    queue.requeue(hers[0])

    document = certified(carry_out(erasure))

    assert (document["state"], document["remaining"]["active"], document["erased"]["dlq"]) == (
        "incomplete",
        1,
        1,
    )
    assert document["runs"][0]["skipped"]["in_doubt"] == 1


def test_a_job_that_ends_just_behind_the_scan_is_not_missed(hers, queue, eraser, approver, monkeypatch):
    def finishing_first(store, erasure, remaining=outcome.remaining_after_scan):
        queue.finish(hers[0])
        return remaining(store, erasure)

    erasure = started_erasure(eraser, approver)
    queue.requeue(hers[0])
    monkeypatch.setattr(outcome, "remaining_after_scan", finishing_first)
    erasure = carry_out(erasure)
    assert (erasure.state, erasure.remaining["new"]) == ("incomplete", 1)


def test_rows_that_keep_moving_are_reported_and_not_chased(hers, queue, eraser, approver, monkeypatch):
    queue.refer_to("dlq", hers)
    monkeypatch.setattr(stages, "has_anything_moved", lambda erasure: True)
    erasure = erase(eraser, approver)
    assert (erasure.state, erasure.remaining["not_erased"], Run.objects.count()) == ("incomplete", 2, 3)


def test_a_purge_of_the_same_rows_that_comes_second_exports_none(hers, queue, operator, eraser, approver):
    queue.add("dlq")
    purge = approved_purge(operator, approver)
    assert erase(eraser, approver).state == "succeeded"
    assert (finish(purge).deleted, pending_erasure(eraser).found["exports"]) == (1, 0)


def test_one_that_stands_paused_for_30_days_fails_loudly(hers, queue, eraser, approver, clocks):
    erasure = started_erasure(eraser, approver)
    runs.pause(eraser, Run.objects.get().pk)
    clocks.advance(days=29)
    chores.close_old_erasures()
    assert one_turn(erasure).sealed
    clocks.advance(days=2)
    chores.close_old_erasures()

    erasure = carry_out(erasure)

    assert (erasure.state, erasure.sealed, told("failed"), queue.count("dlq")) == ("failed", None, 1, 2)
    assert "30 days" in certified(erasure)["problem"]


def test_one_that_was_left_incomplete_is_closed_after_30_days(hers, queue, eraser, approver, clocks):
    queue.refer_to("dlq", hers)
    erasure = erase(eraser, approver)
    clocks.advance(days=31)
    chores.close_old_erasures()
    assert (one_turn(erasure).state, told("closed")) == ("incomplete", 1)
    with pytest.raises(Conflict):
        services.resume(eraser, erasure.pk)


def test_asking_again_replaces_the_request_and_leaves_out_a_copied_id(hers, queue, eraser, approver):
    earlier = pending_erasure(eraser)
    again = one_turn(services.request_again(eraser, earlier.pk, also_except=[f" {{{hers[0]}}}"]))
    assert (one_turn(earlier).request.state, again.terms.except_count) == ("cancelled", 1)
    approve(approver, again.request)
    assert (carry_out(again).state, queue.ids("dlq")) == ("succeeded", {hers[0]})
