"""An approval binds the frozen rows and the job store, and the runner checks both."""

import hashlib
from dataclasses import asdict, replace

import pytest
from django.core.management import CommandError, call_command

from approvals import decisions
from approvals.errors import Conflict, Forbidden
from approvals.models import Request
from retention.audit.models import Entry
from retention.core.actors import SHELL
from retention.holds.services import place_hold
from retention.policies.services import create_policy, renew_policy
from retention.restores.services import start_restore
from retention.runs import frozen
from retention.runs import services as runs
from retention.runs.engine import sealing
from retention.runs.models import FrozenRow, Run
from retention.store import pin
from retention.store.connection import open_store
from retention.store.tables import Table
from tests.support.moving import another_store, copy_of, switch_to
from tests.support.people import browser_of
from tests.support.work import approve, approved_purge, clean, finish, one_slice, pending_purge, policy

pytestmark = pytest.mark.usefixtures("small_batches")

MAIL = {"queues": ["mail"]}


def row_of(key):
    with open_store() as store:
        return store.lookup(Table.DLQ, [key])[key]


def add_row(run, key):
    frozen.append(Run.objects.get(pk=run.pk).rowset, [row_of(key)])


def swap_row(run, key):
    row = row_of(key)
    last = FrozenRow.objects.filter(rowset=run.rowset).latest("seq")
    FrozenRow.objects.filter(pk=last.pk).update(key=key, at=row.at, queue=row.queue, digest=row.digest)


@pytest.mark.parametrize("tamper", [add_row, swap_row])
@pytest.mark.parametrize("begun", [False, True])
def test_a_purge_whose_rows_were_altered_refuses(queue, operator, approver, tamper, begun):
    queue.add("dlq", 25)
    (other,) = queue.add("dlq", queue="billing")
    run = approved_purge(operator, approver, MAIL)
    if begun:
        one_slice(run, seconds=0)
        runs.pause(operator, run.pk)
    tamper(run, other)
    if begun:
        runs.resume(operator, run.pk)

    run = finish(run)

    assert (run.state, run.cause, run.deleted) == ("failed", "rows_altered", 10 if begun else 0)
    assert other in queue.ids("dlq")


def test_rows_added_between_two_slices_are_noticed(queue, operator, approver):
    queue.add("dlq", 25)
    (other,) = queue.add("dlq", queue="billing")
    run = one_slice(approved_purge(operator, approver, MAIL), seconds=0)
    add_row(run, other)
    assert (finish(run).cause, queue.count("dlq")) == ("rows_altered", 16)


def test_rows_added_before_the_last_batch_is_read_are_never_deleted(queue, operator, approver, steps):
    queue.add("dlq", 15)
    (other,) = queue.add("dlq", queue="billing")
    run = approved_purge(operator, approver, MAIL)
    steps.before_write(lambda: add_row(run, other))
    assert (finish(run).cause, other in queue.ids("dlq")) == ("rows_altered", True)


@pytest.mark.parametrize(("rows", "held"), [(3, 0), (3, 1), (4, 0), (9, 0), (9, 2), (5, 2)])
def test_a_request_with_a_version_1_digest_still_runs(queue, operator, approver, monkeypatch, rows, held):
    monkeypatch.setattr(sealing, "_PAGE", 4)
    ids = queue.add("dlq", rows)
    if held:
        place_hold(operator, table="dlq", filter={"ids": ids[:held]}, reason="Evidence")
    request, digest = pending_purge(operator), ""
    scanned = [row_of(key) for key in sorted(ids, reverse=True)]
    for start in range(0, rows + 1, 4):
        page = [row for row in scanned[start : start + 4] if row.key not in ids[:held]]
        versions = "".join(f"{row.key}\0{row.at}\0{row.digest}\0" for row in page)
        digest = hashlib.sha256((digest + versions).encode()).hexdigest()
    request.findings["rows_digest"] = digest
    del request.findings["losses"], request.findings["rows_digest_version"]
    request.terms_digest = decisions.terms_digest(request)
    request.save()

    run = finish(approve(approver, request).run)

    assert (run.state, run.deleted) == ("succeeded", rows - held)


def test_a_purge_with_held_rows_is_bound_by_its_digest_too(queue, operator, approver, monkeypatch):
    monkeypatch.setattr(sealing, "_PAGE", 4)
    ids = queue.add("dlq", 9)
    (other,) = queue.add("dlq", queue="billing")
    place_hold(operator, table="dlq", filter={"ids": ids[:2]}, reason="Evidence")
    run = approved_purge(operator, approver, MAIL)
    swap_row(run, other)
    assert (finish(run).cause, queue.count("dlq")) == ("rows_altered", 10)


@pytest.fixture(params=["approved before the pin", "approved after it"])
def dlq_policy(request, sqlite_queue, settings, operator, approver):
    if request.param == "approved after it":
        switch_to(sqlite_queue, settings)
    made = policy(operator, approver, table="dlq")
    switch_to(sqlite_queue, settings)
    return made


def test_a_dlq_policy_needs_approval_again_for_another_store(
    dlq_policy, operator, approver, settings, tmp_path
):
    other = switch_to(another_store(tmp_path), settings)
    other.add("dlq", 3)
    browser = browser_of(operator)

    assert (clean(operator, dlq_policy).cause, other.count("dlq")) == ("approved_for_another_store", 3)
    assert "must be renewed" in browser.get("/").text
    assert "It was approved for another job store" in browser.get(dlq_policy.get_absolute_url()).text

    browser.post(f"/policies/{dlq_policy.pk}/renew/", {"reason": "The new cluster"})
    assert clean(operator, dlq_policy).deleted == 0
    approve(approver, Request.objects.latest("pk"))
    assert clean(operator, dlq_policy).deleted == 3
    with pytest.raises(Conflict, match="needs no renewal"):
        renew_policy(operator, dlq_policy.pk, reason="Again")


@pytest.mark.parametrize("at_first", [["--moved"], []], ids=["said at once", "said afterwards"])
def test_approvals_and_exports_carry_over_to_the_same_store_moved(
    sqlite_queue, dlq_policy, operator, approver, settings, tmp_path, at_first
):
    for name in ("mail", "billing", "images"):
        sqlite_queue.add("dlq", 3, queue=name)
    done = finish(approved_purge(operator, approver, MAIL))
    waiting = pending_purge(operator, {"queues": ["billing"]})
    moved = switch_to(copy_of(sqlite_queue, tmp_path), settings, *at_first)
    switch_to(moved, settings, "--moved")
    if not at_first:  # it was cancelled while the store was taken for another
        assert Request.objects.get(pk=waiting.pk).state == "cancelled"
        waiting = pending_purge(operator, {"queues": ["billing"]})

    assert finish(approve(approver, waiting).run).deleted == 3
    assert clean(operator, dlq_policy).deleted == 3
    assert finish(start_restore(operator, done.pk, reason="Mistake")).restored == 3
    assert (moved.count("dlq"), sqlite_queue.count("dlq")) == (3, 6)


def test_a_move_of_the_second_store_does_not_revive_what_was_approved_for_the_first(
    dlq_policy, operator, settings, tmp_path
):
    other = switch_to(another_store(tmp_path), settings)
    switch_to(copy_of(other, tmp_path), settings, "--moved")
    assert clean(operator, dlq_policy).cause == "approved_for_another_store"


def test_what_was_asked_or_approved_for_one_store_does_nothing_in_another(
    sqlite_queue, operator, approver, settings, tmp_path
):
    sqlite_queue.add("dlq", 3)
    terms = {"table": "dlq", "keep": "30d"}
    asked = [create_policy(operator, terms=terms, reason="Agreed"), pending_purge(operator)]
    approved = approved_purge(operator, approver)
    copy = switch_to(copy_of(sqlite_queue, tmp_path), settings)

    for request in asked:
        with pytest.raises(Conflict, match="another job store"):
            approve(approver, request)
    assert (finish(approved).cause, copy.count("dlq")) == ("different_store", 3)


def test_one_stores_export_goes_into_another_only_by_approval(
    sqlite_queue, operator, approver, settings, tmp_path
):
    ids = sqlite_queue.add("dlq", 3)
    purge = finish(approved_purge(operator, approver))
    queued_before = start_restore(operator, purge.pk, reason="Mistake")
    other = switch_to(another_store(tmp_path), settings)

    request = start_restore(operator, purge.pk, filter={"ids": ids[:2]}, reason="Carry them over")

    assert (finish(queued_before).cause, request.state, other.count("dlq")) == (
        "different_store",
        "pending",
        0,
    )
    assert "deleted from another job store" in browser_of(approver).get(request.get_absolute_url()).text
    assert finish(approve(approver, request).run).restored == 2
    assert other.ids("dlq") == set(ids[:2])


def test_an_approved_restore_is_for_one_store(sqlite_queue, operator, approver, settings, tmp_path):
    sqlite_queue.add("dlq", 3)
    purge = finish(approved_purge(operator, approver))
    switch_to(another_store(tmp_path), settings)
    run = approve(approver, start_restore(operator, purge.pk, reason="Carry them over")).run
    third = switch_to(another_store(tmp_path, "third"), settings)
    assert (finish(run).cause, third.count("dlq")) == ("different_store", 0)


@pytest.mark.django_db
def test_moved_goes_with_accept():
    with pytest.raises(CommandError, match="goes with --accept"):
        call_command("check_store", "--moved")


def test_only_a_shell_accepts_a_store_and_it_is_another_unless_it_says_so(sqlite_queue, settings, admin):
    switch_to(sqlite_queue, settings)
    first = pin.pinned()
    other = replace(first, database="elsewhere")
    with pytest.raises(Forbidden):
        pin.accept(admin, other, moved=True)

    pin.accept(SHELL, other)

    entry = Entry.objects.latest("id")
    assert (entry.before, entry.after, entry.details) == (asdict(first), asdict(other), {"moved": False})
    assert (pin.pinned(), pin.is_pinned(asdict(first))) == (other, False)


def test_saying_moved_afterwards_brings_back_every_earlier_address(db, sqlite_queue, settings):
    switch_to(sqlite_queue, settings)
    first = pin.pinned()
    pin.accept(SHELL, replace(first, host="second"), moved=True)
    pin.accept(SHELL, replace(first, host="third"))
    assert not pin.is_pinned(asdict(first))

    pin.accept(SHELL, replace(first, host="third"), moved=True)

    assert pin.is_pinned(asdict(first))
