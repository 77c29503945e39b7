"""Columns and foreign keys that a team has added to the queue's tables."""

from datetime import timedelta

import pytest

from approvals.kinds import kind_of
from retention.policies.services import renew_policy
from retention.runs import services as runs
from retention.store.rows import Additions
from retention.store.sql.store import SqlStore
from retention.store.sql.writer import Writer
from tests.support.people import browser_of
from tests.support.work import approve, approved_purge, clean, finish, pending_purge, policy, set_safeguards

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture(params=["column", "cascade"])
def add(request, any_queue):
    """Adds something that an export would lack, and gives its name."""

    def add(table="dlq"):
        if request.param == "cascade":
            return any_queue.refer_to(table, sorted(any_queue.ids(table))[:1], on_delete="CASCADE")
        any_queue.add_column(table, "Tenant")
        return "Tenant"

    return add


def test_the_approver_of_a_purge_is_told_what_will_be_lost(any_queue, add, operator, approver):
    any_queue.add("dlq", 3)
    name = add().lower()
    set_safeguards(operator, approver, unapproved_rows_per_day=100)

    request = pending_purge(operator)

    (warning,) = kind_of(request).warnings(request)
    assert (request.state, name in warning.lower()) == ("pending", True)
    assert warning in browser_of(approver).get(request.get_absolute_url()).text
    assert warning in browser_of(operator).get("/").text
    assert finish(approve(approver, request).run).deleted == 3


def test_a_purge_stops_for_what_was_added_since_its_approval(any_queue, add, operator, approver):
    any_queue.add("dlq", 3)
    run = approved_purge(operator, approver)
    name = add().lower()

    run = finish(run)

    assert (run.state, run.cause, any_queue.count("dlq")) == ("failed", "unknown_data", 3)
    assert name in run.cause_detail.lower()


def test_a_dlq_policy_stops_until_its_approver_has_been_told(any_queue, add, operator, approver):
    any_queue.add("dlq", 3)
    default = policy(operator, approver, table="dlq")
    name = add().lower()
    assert (clean(operator, default).cause, any_queue.count("dlq")) == ("unknown_data", 3)

    request = renew_policy(operator, default.pk, reason="It is derived data")

    assert name in kind_of(request).warnings(request)[0].lower()
    assert clean(operator, default).deleted == 0
    approve(approver, request)
    assert clean(operator, default).deleted == 3


def test_the_approver_of_a_new_dlq_policy_is_told_at_once(any_queue, add, operator, approver):
    any_queue.add("dlq", 3)
    add()
    default = policy(operator, approver, table="dlq")
    assert len(kind_of(default.approval).warnings(default.approval)) == 1
    assert clean(operator, default).deleted == 3


def test_an_archive_policy_that_exports_stops_until_an_operator_accepts(any_queue, add, operator):
    any_queue.add("archive", 3)
    default = policy(operator, export=True)
    add("archive")
    assert clean(operator, default).cause == "unknown_data"

    browser_of(operator).post(f"/policies/{default.pk}/renew/")

    assert clean(operator, default).deleted == 3


def test_a_cleanup_that_promises_no_copy_goes_on(any_queue, add, operator):
    any_queue.add("archive", 3)
    add("archive")
    assert clean(operator, policy(operator)).deleted == 3


@pytest.mark.parametrize("table", ["archive", "dlq"])
def test_a_row_that_another_table_refers_to_stays_and_the_others_go(any_queue, operator, approver, table):
    ids = any_queue.add(table, 25, step=timedelta(seconds=1))
    name = any_queue.refer_to(table, [ids[0], ids[17]])

    run = clean(operator, policy(operator, approver, table=table))

    assert (run.state, run.cause, run.cause_detail) == ("incomplete", "referenced", name)
    assert (run.deleted, run.skips, any_queue.ids(table)) == (23, {"referenced": 2}, {ids[0], ids[17]})
    assert f"Rows that {name} refers to stay" in browser_of(operator).get("/").text

    any_queue.execute(f"DELETE FROM {any_queue.name('Notes')}")
    run = finish(runs.resume(operator, run.pk))
    assert (run.state, run.deleted) == ("succeeded", 25)


def test_so_too_where_the_login_cannot_see_that_table(any_queue, operator, monkeypatch):
    ids = any_queue.add("archive", 25, step=timedelta(seconds=1))
    any_queue.refer_to("archive", [ids[0], ids[17]])
    monkeypatch.setattr(SqlStore, "additions", lambda store, table: Additions())
    monkeypatch.setattr(Writer, "referenced_keys", lambda writer, rows: set())

    run = clean(operator, policy(operator))

    assert (run.deleted, run.skips, any_queue.ids("archive")) == (23, {"referenced": 2}, {ids[0], ids[17]})
