from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from approvals.errors import Conflict, Forbidden
from approvals.models import Decision, Request
from retention.audit.models import Entry
from retention.clocks.chores import watch_clocks
from retention.runs import services as runs
from retention.runs import transitions
from retention.runs.chores import fail_purges_paused_too_long
from retention.runs.models import Run
from retention.runs.tasks import work
from tests.support.work import approved_purge, finish, one_slice, pending_purge, set_safeguards

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture
def started(queue, operator, approver):
    queue.add("dlq", 25)
    return one_slice(approved_purge(operator, approver), seconds=0)


def test_a_paused_run_deletes_nothing_until_it_is_resumed(queue, started, operator):
    assert runs.pause(operator, started.pk).state == "paused"
    assert (finish(started).deleted, queue.count("dlq")) == (10, 15)
    assert finish(runs.resume(operator, started.pk)).deleted == 25


@pytest.mark.parametrize(("in_flight", "resumed"), [(False, "queued"), (True, "running")])
def test_the_history_shows_the_state_before_and_after(started, operator, monkeypatch, in_flight, resumed):
    monkeypatch.setattr(transitions, "has_batch_in_flight", lambda run: in_flight)
    for action in (runs.pause, runs.resume, runs.cancel):
        action(operator, started.pk)
    entries = Entry.objects.filter(action__in=["run.pause", "run.resume", "run.cancel"]).order_by("pk")
    assert [(entry.before["state"], entry.after["state"]) for entry in entries] == [
        ("running", "paused"),
        ("paused", resumed),
        (resumed, "cancelled"),
    ]


def test_an_approver_can_only_cancel_and_that_is_final(queue, started, operator, approver, viewer):
    for actor, action in [(approver, runs.pause), (approver, runs.resume), (viewer, runs.cancel)]:
        with pytest.raises(Forbidden):
            action(actor, started.pk)
    assert runs.cancel(approver, started.pk).state == "cancelled"
    for action in (runs.resume, runs.pause, runs.cancel):
        with pytest.raises(Conflict):
            action(operator, started.pk)
    assert (finish(started).deleted, queue.count("dlq")) == (10, 15)


def test_a_purge_paused_for_longer_than_an_approval_lasts_fails_for_good(started, operator, clocks):
    runs.pause(operator, started.pk)
    clocks.advance(hours=71)
    fail_purges_paused_too_long()
    assert Run.objects.get().state == "paused"
    clocks.advance(hours=2)
    fail_purges_paused_too_long()
    assert (Run.objects.get().state, Run.objects.get().cause) == ("failed", "stood_too_long")
    with pytest.raises(Conflict):
        runs.resume(operator, started.pk)


def test_a_purge_that_no_worker_reached_in_time_fails(queue, started, clocks):
    clocks.advance(hours=73)
    assert (finish(started).cause, queue.count("dlq")) == ("stood_too_long", 15)


def test_an_approval_outlives_its_approvers_account(started, approver):
    approver.user.is_active = False
    approver.user.save()
    assert finish(started).deleted == 25


@pytest.mark.parametrize("tamper", ["no vote", "other terms", "not approved"])
def test_the_runner_checks_the_approval_itself(queue, started, tamper):
    if tamper == "no vote":
        Decision.objects.all().delete()
    elif tamper == "other terms":
        Request.objects.update(terms={**started.terms, "skip_export": True})
    else:
        Request.objects.update(state="rejected")
    assert (finish(started).cause, queue.count("dlq")) == ("not_approved", 15)


def test_the_allowance_is_for_the_whole_installation_and_rolls(queue, operator, approver, clocks):
    set_safeguards(operator, approver, unapproved_rows_per_day=5)
    for name in "abc":
        queue.add("dlq", 3, queue=name)

    assert finish(pending_purge(operator, {"queues": ["a"]}).run).deleted == 3
    assert pending_purge(operator, {"queues": ["b"]}).state == "pending"
    clocks.advance(hours=25)
    assert pending_purge(operator, {"queues": ["c"]}, skip_export=True).state == "pending"
    granted = pending_purge(operator, {"queues": ["c"]})
    assert (granted.state, finish(granted.run).deleted) == ("approved", 3)


def test_allowances_cannot_be_saved_up_by_pausing(queue, operator, approver, clocks):
    set_safeguards(operator, approver, unapproved_rows_per_day=5)
    queue.add("dlq", 5, queue="a")
    queue.add("dlq", 5, queue="b")
    saved = runs.pause(operator, pending_purge(operator, {"queues": ["a"]}).run.pk)
    clocks.advance(hours=25)
    assert finish(pending_purge(operator, {"queues": ["b"]}).run).deleted == 5
    assert finish(runs.resume(operator, saved.pk)).cause == "allowance"
    assert queue.count("dlq") == 5


def test_a_withdrawn_allowance_stops_a_purge_that_relied_on_it(queue, operator, approver):
    set_safeguards(operator, approver, unapproved_rows_per_day=5)
    queue.add("dlq", 5)
    run = pending_purge(operator).run
    set_safeguards(operator, unapproved_rows_per_day=0)
    assert (finish(run).cause, queue.count("dlq")) == ("allowance", 5)


def test_a_purge_outlasts_a_host_clock_that_was_a_year_ahead(queue, started, clocks):
    clocks.jump("host", timedelta(days=365))
    assert one_slice(started, seconds=0).deleted == 20
    Run.objects.update(lease="of a worker that died", lease_until=timezone.now())

    clocks.jump("host", timedelta(days=-365))
    autodiscover_modules("chores")
    watch_clocks()

    assert Run.objects.get().attended_at <= timezone.now()
    work(started.pk)
    assert (Run.objects.get().state, queue.count("dlq")) == ("succeeded", 0)


def test_a_batch_whose_file_looks_too_old_is_written_again(queue, started, clocks, steps):
    steps.before_intent(lambda: clocks.jump("host", timedelta(days=365)))
    assert (finish(started).state, queue.count("dlq")) == ("succeeded", 0)


@pytest.mark.parametrize("whose", ["host", "store"])
def test_a_purge_does_not_begin_by_a_clock_that_makes_its_rows_too_young(
    queue, operator, approver, clocks, whose
):
    queue.add("dlq", 3)
    run = approved_purge(operator, approver)
    clocks.jump(whose, timedelta(days=-365))
    assert (one_slice(run).state, queue.count("dlq")) == ("waiting", 3)

    clocks.jump(whose, timedelta(days=365))

    assert finish(run).deleted == 3
