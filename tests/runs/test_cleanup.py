from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django_q.models import OrmQ

from approvals.errors import Conflict, Forbidden
from retention.audit.models import Entry
from retention.core.actors import SHELL
from retention.exports.models import Export
from retention.holds.services import place_hold
from retention.policies.models import Policy
from retention.policies.previews import preview
from retention.policies.services import change_policy
from retention.runs.models import FrozenRow, Run
from retention.runs.services import start_cleanup
from retention.runs.tasks import work
from retention.store.connection import open_store
from tests.support.factories import PolicyFactory, StorePinFactory
from tests.support.work import clean, finish, policy, set_safeguards

pytestmark = pytest.mark.usefixtures("small_batches")


def days(number):
    return timedelta(days=number)


@pytest.mark.parametrize("table", ["archive", "dlq", "metrics"])
def test_exactly_the_expired_rows_go(any_queue, operator, approver, table):
    any_queue.add(table, 35, age=days(41))
    young = any_queue.add(table, 3, age=days(39))
    hot = any_queue.add("hot", 2, age=days(400))

    run = clean(operator, policy(operator, approver, table=table, keep="40d"))

    assert (run.state, run.deleted, run.expected) == ("succeeded", 35, 35)
    assert (any_queue.ids(table), any_queue.ids("hot")) == (set(young), set(hot))
    assert max(run.batches.values_list("size", flat=True)) == 10
    assert sum(map(sum, any_queue.counters().values())) == (0 if table == "metrics" else 3)
    assert Export.objects.exists() == FrozenRow.objects.exists() == (table == "dlq")


@pytest.mark.parametrize("order", [1, -1])
def test_a_queue_policy_overrides_the_default_whichever_came_first(queue, operator, order):
    billing = queue.add("archive", queue="Billing ", age=days(30))
    queue.add("archive", queue="mail", age=days(30))
    for terms in [{"keep": "7d"}, {"keep": "90d", "queue": "billing"}][::order]:
        policy(operator, **terms)
    default = Policy.objects.get(queue="")

    with open_store() as store:
        found = preview(store, default)
    clean(operator, default)

    assert (found.by_queue, [other.queue for other in found.overriding]) == ([("mail", 1)], ["billing"])
    assert queue.ids("archive") == set(billing)


def test_a_disabled_queue_policy_still_shields_its_queue(queue, operator):
    billing = queue.add("archive", queue="billing")
    shield = policy(operator, queue="billing", enabled=False)
    assert clean(operator, policy(operator)).deleted == 0
    assert queue.ids("archive") == set(billing)
    with pytest.raises(Conflict):
        start_cleanup(operator, shield.pk)


def test_held_rows_stay_and_the_preview_agrees_with_the_run(any_queue, operator):
    by_filter = any_queue.add("archive", 4, queue="legal")
    by_id = any_queue.add("archive", 25)[::5]
    place_hold(operator, table="archive", filter={"queues": ["LEGAL"]}, reason="Litigation")
    for ids in (by_id + by_filter[:1], by_id[:2]):
        place_hold(operator, table="archive", filter={"ids": ids}, reason="Samples")
    default = policy(operator)

    with open_store() as store:
        found = preview(store, default)
    run = clean(operator, default)

    assert (found.row_count, found.held) == (run.deleted, run.skipped["held"]) == (20, 9)
    assert any_queue.ids("archive") == {*by_filter, *by_id}


def test_a_raised_minimum_beats_an_older_policy(queue, operator):
    kept = queue.add("archive", age=days(20))
    queue.add("archive", age=days(40))
    default = policy(operator, keep="10d")
    set_safeguards(operator, minimum_archive_days=30)
    assert clean(operator, default).deleted == 1
    assert queue.ids("archive") == set(kept)


def test_a_trial_stops_at_max_rows_and_takes_the_oldest(queue, operator):
    ids = queue.add("archive", 30, step=timedelta(seconds=1))
    run = clean(operator, policy(operator), max_rows=13)
    assert (run.state, run.deleted) == ("succeeded", 13)
    assert queue.ids("archive") == set(ids[13:])


def test_an_archive_policy_may_ask_for_export(queue, operator):
    queue.add("archive", 12)
    run = clean(operator, policy(operator, export=True))
    assert sum(file.row_count for file in Export.objects.get(run_id=run.pk).kept_files()) == run.deleted == 12


def test_a_dlq_policy_without_its_approval_deletes_nothing(queue, operator, approver):
    queue.add("dlq", 3, age=days(100))
    smuggled = PolicyFactory(table="dlq", queue="mail")
    assert clean(operator, smuggled).cause == "not_approved"
    smuggled.delete()

    shortened = policy(operator, approver, table="dlq", keep="200d")
    Policy.objects.update(keep="30d")
    assert clean(operator, shortened).cause == "not_approved"
    assert queue.count("dlq") == 3


def test_a_lengthened_dlq_policy_keeps_its_authority(queue, operator, approver):
    queue.add("dlq", 3, age=days(100))
    approved = policy(operator, approver, table="dlq")
    change_policy(operator, approved.pk, terms={"keep": "60d"})
    assert clean(operator, approved).deleted == 3


def test_nothing_is_deleted_in_a_store_other_than_the_pinned_one(queue, operator):
    queue.add("archive", 3)
    StorePinFactory()
    run = clean(operator, policy(operator))
    assert (run.state, run.cause, queue.count("archive")) == ("failed", "different_store", 3)


def test_a_task_delivered_after_its_run_ended_does_nothing(queue, operator):
    run = clean(operator, policy(operator))
    queue.add("archive", 3)
    work(run.pk)
    assert (queue.count("archive"), Run.objects.get().state) == (3, "succeeded")


def test_only_an_operator_starts_a_run_and_only_one_per_policy(queue, operator, approver):
    default = policy(operator)
    with pytest.raises(Forbidden):
        start_cleanup(approver, default.pk)
    first = start_cleanup(operator, default.pk)
    with pytest.raises(Conflict):
        start_cleanup(operator, default.pk)
    finish(first)
    assert start_cleanup(operator, default.pk).state == "queued"


def test_a_dry_run_changes_no_row_file_or_task(queue, operator, approver, export_folder, capsys):
    queue.add("dlq", 4)
    queue.add("archive", 5)
    policy(operator, approver, table="dlq")
    policy(operator, export=True)

    def everything():
        files = sorted(export_folder.rglob("*"))
        return queue.rows("dlq"), queue.rows("archive"), files, OrmQ.objects.count(), Entry.objects.count()

    before = everything()
    call_command("cleanup", "--dry-run")

    assert everything() == before
    assert not Run.objects.exists()
    assert "would delete 5 rows" in capsys.readouterr().out


def test_the_command_runs_every_enabled_policy(queue, operator, capsys):
    queue.add("archive", 25)
    queue.add("metrics", 5)
    policy(operator)
    policy(operator, table="metrics", enabled=False)
    call_command("cleanup")
    assert (queue.count("archive"), queue.count("metrics")) == (0, 5)
    assert "succeeded, 25 deleted" in capsys.readouterr().out


def test_the_command_finishes_the_run_of_one_that_was_killed(queue, operator, capsys):
    queue.add("archive", 25)
    left = start_cleanup(SHELL, policy(operator).pk, in_foreground=True)

    call_command("cleanup")

    assert f"run {left.pk} succeeded, 25 deleted" in capsys.readouterr().out


def test_the_command_fails_when_a_cleanup_does(queue, operator):
    PolicyFactory(table="dlq")
    with pytest.raises(CommandError, match="1 of 1 cleanups did not succeed"):
        call_command("cleanup")
