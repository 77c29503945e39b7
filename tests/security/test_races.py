"""Real threads, each with its own connection. `make races` puts the console database on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial
from threading import Barrier, BrokenBarrierError, Event

import pytest
import time_machine
from django.db import connections
from django.utils import timezone

from approvals import decisions, services
from approvals.errors import Refusal
from approvals.models import Decision, Request
from retention.accounts import access
from retention.audit.models import Entry
from retention.audit.recording import serialized
from retention.core.actors import SHELL
from retention.purges import request_kinds
from retention.purges.freezing import prepare
from retention.purges.services import request_purge
from retention.runs.models import Run
from retention.safeguards.services import change_safeguards
from tests.support.people import person
from tests.support.work import approve, finish, pending_purge, set_safeguards

pytestmark = [pytest.mark.races, pytest.mark.django_db(transaction=True)]

# How long a thread that has passed a check waits for its rivals to pass it too. They never should.
PATIENCE = 0.4


def race(*actions):
    """Each action's refusal code, or "done"."""
    start = Barrier(len(actions))

    def run(action):
        try:
            connections["default"].ensure_connection()
            start.wait(60)
            action()
        except Refusal as refusal:
            return refusal.code
        finally:
            connections.close_all()
        return "done"

    with ThreadPoolExecutor(len(actions)) as threads:
        return list(threads.map(run, actions))


@pytest.fixture
def linger_after(monkeypatch):
    """Holds each thread between a check and its write, so that a missing lock shows every time."""

    def patch(module, name, threads=2):
        check, together = getattr(module, name), Barrier(threads)

        def lingering(*args, **kwargs):
            result = check(*args, **kwargs)
            with suppress(BrokenBarrierError):
                together.wait(PATIENCE)
            return result

        monkeypatch.setattr(module, name, lingering)

    return patch


@pytest.fixture
def approvers():
    return [person(f"approver{letter}", "approver") for letter in "ABCD"]


@pytest.fixture
def ask(queue, operator, approvers):
    def ask_for_purge(quorum=1):
        set_safeguards(operator, approvals_required=quorum)
        queue.add("dlq", 3)
        return pending_purge(operator)

    return ask_for_purge


def vote(approver, request):
    return partial(services.approve, approver, request.pk, digest=decisions.digest(request))


def outcome(request):
    """Its state, its runs, and how often the history says that it closed."""
    closings = ("request.grant", "request.reject", "request.cancel", "request.expire")
    entries = Entry.objects.filter(subject=f"request:{request.pk}", action__in=closings, outcome="ok")
    return Request.objects.get(pk=request.pk).state, Run.objects.count(), entries.count()


@pytest.mark.parametrize(("quorum", "voters"), [(1, 2), (2, 2), (2, 3), (3, 3), (3, 4)])
def test_approvals_at_once_start_one_run(ask, approvers, linger_after, queue, quorum, voters):
    request = ask(quorum)
    linger_after(decisions, "check_may_approve", voters)

    answers = race(*(vote(approver, request) for approver in approvers[:voters]))

    assert sorted(answers) == ["already_decided"] * (voters - quorum) + ["done"] * quorum
    assert (*outcome(request), Decision.objects.count()) == ("approved", 1, 1, quorum)
    assert (finish(Run.objects.get()).deleted, queue.count("dlq")) == (3, 0)


@pytest.mark.parametrize("quorum", [2, 3])
def test_one_person_voting_from_several_tabs_counts_once(ask, approvers, linger_after, quorum):
    request = ask(quorum)
    for approver in approvers[1 : quorum - 1]:
        approve(approver, request)
    linger_after(decisions, "check_may_approve")

    answers = race(vote(approvers[0], request), vote(approvers[0], request))

    assert sorted(answers) == ["already_voted", "done"]
    assert outcome(request) == ("pending", 0, 0)


@pytest.mark.parametrize(("act", "closed"), [(services.reject, "rejected"), (services.cancel, "cancelled")])
def test_approving_against_closing_has_one_winner(ask, operator, approvers, linger_after, act, closed):
    request = ask()
    linger_after(decisions, "check_state")
    closer = operator if closed == "cancelled" else approvers[1]

    answers = race(vote(approvers[0], request), partial(act, closer, request.pk))

    assert sorted(answers) == ["already_decided", "done"]
    assert outcome(request) == (("approved", 1, 1) if answers[0] == "done" else (closed, 0, 1))


def test_expiry_does_not_undo_an_approval_that_was_in_time(ask, approvers, monkeypatch):
    request, checked, expiry_done = ask(), Event(), Event()
    check = decisions.check_may_approve

    def check_and_run_out_of_time(*args):
        check(*args)
        clock.shift(timedelta(hours=73))
        checked.set()
        expiry_done.wait(PATIENCE)

    def expire():
        assert checked.wait(60)
        services.expire_due()
        expiry_done.set()

    monkeypatch.setattr(decisions, "check_may_approve", check_and_run_out_of_time)
    with time_machine.travel(timezone.now()) as clock:
        assert race(vote(approvers[0], request), expire) == ["done", "done"]

    assert outcome(request) == ("approved", 1, 1)


@pytest.mark.parametrize(
    ("meanwhile", "answer"),
    [("it expires", "expired"), ("the role goes", "missing_role"), ("a safeguard changes", "stale_digest")],
)
def test_an_approval_that_waits_for_its_turn_sees_what_happened_meanwhile(
    ask, operator, approvers, monkeypatch, meanwhile, answer
):
    request, locked, arrived = ask(), Event(), Event()
    expire_due, approving = services.expire_due, vote(approvers[0], request)
    change = {
        "it expires": lambda: clock.shift(timedelta(hours=73)),
        "the role goes": lambda: access.revoke_roles(SHELL, user_id=approvers[0].user.pk, roles=["approver"]),
        "a safeguard changes": lambda: change_safeguards(operator, values={"minimum_dlq_days": 40}),
    }[meanwhile]

    def last_step_before_the_lock():
        expire_due()
        assert locked.wait(60)
        arrived.set()

    def change_first():
        with serialized():
            locked.set()
            assert arrived.wait(60)
            change()

    monkeypatch.setattr(services, "expire_due", last_step_before_the_lock)
    with time_machine.travel(timezone.now()) as clock:
        assert race(approving, change_first) == [answer, "done"]

    assert (Run.objects.count(), Decision.objects.count()) == (0, 0)


def test_two_purges_do_not_both_fit_one_allowance(queue, operator, approvers, linger_after):
    set_safeguards(operator, approvers[0], unapproved_rows_per_day=5)
    requests = []
    for name in ("mail", "billing"):
        queue.add("dlq", 3, queue=name)
        requests.append(request_purge(operator, filter={"queues": [name]}, reason="Fixed upstream"))
    linger_after(request_kinds, "allowance_left")

    race(*(partial(prepare, request.pk) for request in requests))

    assert sorted(outcome(request)[0] for request in requests) == ["approved", "pending"]
    assert (finish(Run.objects.get()).deleted, queue.count("dlq")) == (3, 3)
