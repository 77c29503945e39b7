"""The inbox holds only what can be decided."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import translation

from approvals import decisions, services
from approvals.errors import Conflict
from approvals.models import Request
from retention.accounts.access import deactivate, grant_roles, revoke_roles
from retention.audit.models import Entry
from retention.exports import lifetime
from retention.exports.lifetime import request_removal
from retention.holds.services import place_hold, request_release
from retention.notifications.models import Message
from retention.policies.services import change_policy, create_policy
from retention.purges.services import request_purge
from retention.requests.chores import reconcile
from retention.requests.review import waiting_for
from retention.restores.services import start_restore
from retention.runs.models import Run
from retention.runs.services import start_cleanup
from retention.safeguards.services import change_safeguards
from tests.requests.pages import state_of
from tests.support.factories import RoleGrantFactory
from tests.support.moving import another_store, switch_to
from tests.support.people import api_of, browser_of, person
from tests.support.reading import look, words
from tests.support.work import (
    ALL_QUEUES,
    approve,
    approved_purge,
    finish,
    pending_purge,
    policy,
    set_safeguards,
)


def check_cancelled(request, approver, cause):
    """Straight from the database first: nobody has to look for it to be cancelled."""
    assert state_of(request) == "cancelled" and request not in waiting_for(approver)
    told = Message.objects.get(event="request.decided", path=request.get_absolute_url())
    assert told.title.startswith("Cancelled") and cause in told.body
    assert cause in Entry.objects.get(action="request.cancel", subject=f"request:{request.pk}").reason
    assert cause in api_of(approver).get(f"/api/v1/requests/{request.pk}/").json()["cause"]
    text = words(look(approver, request))
    assert text.index(cause) < text.index(" asked ") and "The console cancelled it" in text
    with pytest.raises(Conflict, match=cause):
        approve(approver, request)


@pytest.mark.large
def test_a_deactivated_requester_leaves_nothing_open(queue, operator, approver, admin):
    queue.add("dlq", 3)
    pending = pending_purge(operator)
    preparing = request_purge(operator, filter=ALL_QUEUES, reason="More")
    others = pending_purge(person("colleague", "operator"))
    page = words(browser_of(admin).get(f"/people/{operator.user.pk}/deactivate/"))
    assert f"will be cancelled #{pending.pk} Purge of 3" in page and f"#{preparing.pk} " in page
    assert f"#{others.pk} " not in page

    with translation.override("ru"):
        deactivate(admin, user_id=operator.user.pk)

    for request in (pending, preparing):
        check_cancelled(request, approver, "who made this request, was deactivated")
    assert state_of(others) == "pending" and not Run.objects.exists()
    with translation.override("ru"):
        assert "deactivated" not in Request.objects.get(pk=pending.pk).cause


def test_only_losing_the_role_that_asked_cancels(ask, approver, admin):
    both = person("both", "operator", "auditor")
    request = ask(by=both)
    revoke_roles(admin, user_id=both.user.pk, roles=["auditor"])
    assert state_of(request) == "pending"
    revoke_roles(admin, user_id=both.user.pk, roles=["operator"])
    check_cancelled(request, approver, "no longer has the role: Operator")


@pytest.mark.parametrize("route", ["deactivate", "revoke"])
def test_a_vote_is_dropped_until_the_quorum_is_full(ask, operator, approver, second_approver, admin, route):
    third = person("third", "approver")
    set_safeguards(operator, approvals_required=2)
    decided, request = ask(), ask()
    for voter, subject in ((approver, decided), (third, decided), (approver, request)):
        approve(voter, subject)
    url, browser = f"/people/{approver.user.pk}/{route}/", browser_of(admin)
    page = words(browser.get(url))
    assert f"#{request.pk} Sample" in page and f"#{decided.pk} Sample" not in page

    browser.post(url, {"roles": ["approver"]})

    assert approve(second_approver, request).state == "pending"
    assert "no longer counts: approver was deactivated" in words(look(operator, request))
    assert Entry.objects.get(action="request.drop_vote").details["approver"] == "approver"
    assert Message.objects.filter(body__contains="The approval by approver no longer counts").count() == 1
    votes = decisions.approvals(approve(third, request))
    assert [vote.decider.username for vote in votes] == ["second_approver", "third"]
    assert decisions.is_properly_approved(Request.objects.get(pk=decided.pk))


def test_another_grant_cancels_an_access_request(admin, approver, viewer):
    request = grant_roles(admin, user_id=viewer.user.pk, roles=["operator"], reason="On call")
    grant_roles(admin, user_id=viewer.user.pk, roles=["auditor"])
    check_cancelled(request, approver, "The account has changed")


def test_a_reschedule_cancels_a_policy_change(queue, operator, approver):
    rule = policy(operator, approver, table="dlq", keep="90d")
    request = change_policy(operator, rule.pk, terms={"keep": "60d"}, reason="Shorter")
    change_policy(operator, rule.pk, terms={"schedule": "5 4 * * *"})
    check_cancelled(request, approver, "the policy has changed")


def test_approving_one_change_of_a_safeguard_cancels_its_rival(operator, approver):
    first, second = (
        change_safeguards(operator, values={"minimum_dlq_days": days}, reason="Space") for days in (20, 10)
    )
    approve(approver, first)
    check_cancelled(second, approver, "these safeguards have changed")


@pytest.mark.large
def test_a_hold_cancels_the_deletion_of_an_export_that_it_covers(queue, operator, approver):
    queue.add("dlq", 2, queue="mail")
    request = request_removal(operator, finish(approved_purge(operator, approver)).pk, reason="Erasure")
    place_hold(operator, table="dlq", filter={"queues": ["billing"]}, reason="Another matter")
    assert state_of(request) == "pending"
    place_hold(operator, table="dlq", filter={"queues": ["mail"]}, reason="Litigation")
    check_cancelled(request, approver, "covers rows in this export")


@pytest.mark.large
def test_a_restore_into_another_store_is_asked_once_and_ends_with_its_export(
    sqlite_queue, operator, approver, settings, tmp_path
):
    sqlite_queue.add("dlq", 2)
    run = finish(approved_purge(operator, approver))
    sqlite_queue.add("dlq", 2)
    purge = pending_purge(operator)
    switch_to(another_store(tmp_path), settings)
    check_cancelled(purge, approver, "made for another job store")

    restore = start_restore(operator, run.pk, reason="Mistake")
    with pytest.raises(Conflict, match="already asks"):
        start_restore(operator, run.pk, reason="Again")
    approve(approver, request_removal(operator, run.pk, reason="Erasure"))
    check_cancelled(restore, approver, "was removed")


@pytest.mark.parametrize("finder", ["the chore", "approving"])
def test_what_no_change_announced_is_found_too(ask, kind, approver, finder):
    request = ask()
    kind.stale = True
    if finder == "the chore":
        reconcile()
    else:
        with pytest.raises(Conflict):
            approve(approver, request)
    check_cancelled(request, approver, "The policy has changed")


def test_an_unreadable_request_does_not_stop_other_changes(ask, kind, operator, approver):
    request = ask()
    kind.check_still_holds = lambda request: request.terms["lost"]
    assert place_hold(operator, table="dlq", filter=ALL_QUEUES, reason="Litigation").pk
    with pytest.raises(KeyError):
        approve(approver, request)


@pytest.mark.parametrize("what", ["release", "policy", "safeguards", "access"])
def test_nobody_can_ask_for_the_same_twice(queue, operator, approver, viewer, what):
    hold = place_hold(operator, table="dlq", filter=ALL_QUEUES, reason="Litigation")
    make = {
        "release": lambda by: request_release(by, hold.pk, reason="Settled"),
        "policy": lambda by: create_policy(by, terms={"table": "dlq", "keep": "90d"}, reason="Agreed"),
        "safeguards": lambda by: change_safeguards(by, values={"minimum_dlq_days": 9}, reason="Space"),
        "access": lambda by: grant_roles(by, user_id=viewer.user.pk, roles=["operator"], reason="On call"),
    }[what]
    first = make(person("ann", "operator", "admin"))
    with pytest.raises(Conflict, match=f"Request {first.pk} by ann already asks") as refusal:
        make(person("bob", "operator", "admin"))
    assert refusal.value.code == "already_requested" and Request.objects.get() == first


def test_asking_again_replaces_a_request_that_nobody_could_approve(operator):
    hold = place_hold(operator, table="dlq", filter=ALL_QUEUES, reason="Litigation")
    first, late = request_release(operator, hold.pk, reason="Settled"), person("late")
    RoleGrantFactory(user=late.user, role="approver")
    second = request_release(operator, hold.pk, reason="Settled")
    assert f"request {second.pk} asks for the same" in Request.objects.get(pk=first.pk).cause
    assert approve(late, second).state == "approved"


def test_everyday_work_costs_the_same_however_many_requests_are_open(queue, ask, operator, approver):
    rule = policy(operator, approver, table="archive", keep="90d")

    def queries():
        with CaptureQueriesContext(connection) as made:
            services.add_comment(operator, ask().pk, text="Soon, please")
            finish(start_cleanup(operator, rule.pk))
        return len(made)

    queries()
    among_few = queries()
    for _ in range(10):
        ask()
    assert queries() <= among_few


def test_an_export_is_searched_once_for_each_new_hold(queue, operator, approver, monkeypatch):
    queue.add("dlq", 2, queue="mail")
    request = request_removal(operator, finish(approved_purge(operator, approver)).pk, reason="Erasure")
    searched, search = [], lifetime.hold_over
    monkeypatch.setattr(lifetime, "hold_over", lambda run: searched.append(run) or search(run))
    place_hold(operator, table="dlq", filter={"queues": ["billing"]}, reason="Another matter")
    policy(operator, approver, table="archive", keep="90d")
    reconcile()
    assert len(searched) == 1 and state_of(request) == "pending"
