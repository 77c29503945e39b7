"""Exports and proof through real runs, in a folder and in a bucket."""

from datetime import timedelta

import pytest
import time_machine
from django.core.management import call_command
from django.utils import timezone

from retention.audit.checkpoint_files import places
from retention.audit.models import Entry
from retention.exports import storage
from retention.exports.lifetime import remove_expired_exports
from retention.exports.removal import clear_files
from retention.keys.files import ENCRYPTION_FILE
from retention.restores.services import start_restore
from retention.runs import services as runs
from tests.support.installation import free_port
from tests.support.people import browser_of
from tests.support.work import approved_purge, clean, finish, one_slice, policy

pytestmark = pytest.mark.usefixtures("small_batches")


@pytest.fixture(params=["export_folder", pytest.param("s3_exports", marks=pytest.mark.servers)])
def any_storage(request):
    request.getfixturevalue(request.param)


@pytest.fixture
def begun(queue, operator, approver):
    """Makes a purge of 25 rows that has deleted its first 10."""

    def begin():
        queue.add("dlq", 25)
        before = queue.rows("dlq")
        return one_slice(approved_purge(operator, approver), seconds=0), before

    return begin


def assert_finishes_and_restores(run, before, queue, operator):
    run = finish(run)
    assert (run.state, run.deleted, queue.count("dlq")) == ("succeeded", 25, 0)
    call_command("verify_export", run.pk)
    assert finish(start_restore(operator, run.pk, reason="Undo")).restored == 25
    assert queue.rows("dlq") == before


def test_purge_verify_restore_and_expire(any_storage, queue, clocks, operator, approver):
    queue.add("dlq", 25, payload="🔥\0")
    before = queue.rows("dlq"), queue.counters()

    run = finish(approved_purge(operator, approver))
    assert (run.state, queue.count("dlq"), len(storage.files_in(f"run-{run.pk}"))) == ("succeeded", 0, 4)
    call_command("verify_export", run.pk)
    finish(start_restore(operator, run.pk, reason="Undo"))
    assert (queue.rows("dlq"), queue.counters()) == before

    with time_machine.travel(timezone.now() + timedelta(days=366)):
        remove_expired_exports()
    clear_files()
    assert storage.files_in(f"run-{run.pk}") == []
    assert Entry.objects.get(action="export.remove").thread == run.thread
    call_command("verify_audit")


def test_each_purge_ends_with_a_checkpoint_in_both_places(any_storage, queue, operator, approver):
    for purges, waivers in enumerate([{}, {"skip_export": True}], 1):
        queue.add("dlq")
        finish(approved_purge(operator, approver, **waivers))

        last = Entry.objects.latest("id")
        assert last.action == "receipt.issue"
        for place in places():
            assert (len(place.names()), place.newest().hash) == (purges, last.hash)


def test_a_purge_that_deleted_nothing_ends_with_a_checkpoint_too(queue, operator, approver):
    [requeued] = queue.add("dlq")
    run = approved_purge(operator, approver)
    queue.requeue(requeued)

    assert finish(run).deleted == 0
    assert {place.newest().hash for place in places()} == {Entry.objects.latest("id").hash}


def test_an_archive_policy_exports_only_if_it_asks_to(queue, operator):
    queue.add("archive", queue="mail")
    queue.add("archive", queue="billing")

    plain = clean(operator, policy(operator, queue="mail"))
    asking = clean(operator, policy(operator, queue="billing", export=True))

    assert (plain.deleted, asking.deleted, storage.folders()) == (1, 1, [f"run-{asking.pk}"])


def test_a_missing_key_stops_the_run_and_it_resumes(begun, key_folder, queue, operator):
    run, before = begun()
    moved = (key_folder / ENCRYPTION_FILE).rename(key_folder / "elsewhere")
    run = finish(run)
    assert (run.state, run.deleted, queue.count("dlq")) == ("failed", 10, 15)
    assert "lacks the keys" in run.cause_detail

    moved.rename(key_folder / ENCRYPTION_FILE)
    assert_finishes_and_restores(runs.resume(operator, run.pk), before, queue, operator)


@pytest.mark.servers
def test_a_run_waits_for_an_unreachable_bucket_and_goes_on(begun, s3_exports, settings, queue, operator):
    run, before = begun()
    working = settings.STORAGES
    closed_port = {**s3_exports.options, "endpoint_url": f"http://127.0.0.1:{free_port()}"}
    settings.STORAGES = {**working, "exports": {**working["exports"], "OPTIONS": closed_port}}
    run = one_slice(run)
    assert (run.state, run.cause, run.deleted, queue.count("dlq")) == ("waiting", "stopped", 10, 15)
    assert "Could not connect" in run.cause_detail

    settings.STORAGES = working
    assert_finishes_and_restores(run, before, queue, operator)


def test_one_audit_page_follows_it_from_request_to_receipt(queue, operator, approver, auditor):
    queue.add("dlq", 3)
    run = finish(approved_purge(operator, approver))
    finish(start_restore(operator, run.pk, reason="Undo"))
    call_command("verify_export", run.pk)
    browser = browser_of(auditor)

    page = browser.get("/audit/story/", {"subject": run.thread})

    actions = [line.entry.action for line in page.context["lines"]]
    milestones = ["request.open", "request.approve", "run.queue", "run.finish", "receipt.issue"]
    assert sorted(milestones, key=actions.index) == milestones
    assert (actions.count("run.finish"), actions[-1]) == (2, "export.verify")
    [(_, receipt_url)] = page.context["receipts"]
    assert f'href="{receipt_url}"' in page.text
    assert f"Receipt for run {run.pk}" in browser.get(receipt_url).text
