"""A cleanup beside other policies: waivers, the rows that it exports for them, and for how long."""

from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.models import Decision
from retention.exports.models import Export
from retention.exports.reading import read_file
from retention.exports.removal import kept_until, remove_file
from retention.exports.writing import write_batch
from retention.holds.services import place_hold
from retention.policies.models import Policy
from retention.policies.services import change_policy, delete_policy, renew_policy
from retention.receipts.period.document import period_report
from retention.receipts.period.periods import Period
from retention.restores.services import start_restore
from retention.runs.engine.authority import mandate_for
from retention.runs.services import resume, start_cleanup
from retention.store.connection import open_store
from retention.store.pin import check_pin
from retention.store.tables import Table
from tests.support.interleaving import Crash, raising
from tests.support.work import approve, clean, crash, finish, one_slice, policy, set_safeguards

DAY = timedelta(days=1)
pytestmark = pytest.mark.usefixtures("small_batches")


def exported(run):
    return {row["Id"] for file in Export.objects.get(run_id=run.pk).kept_files() for row in read_file(file)}


def days_kept(run):
    export = Export.objects.get(run_id=run.pk)
    return round((kept_until(export) - export.written_at) / DAY)


def agreed(approver, result):
    if result is not None and not isinstance(result, Policy):
        approve(approver, result)


@pytest.fixture
def pings(queue, operator):
    """A policy without export, 12 of whose 27 rows another policy wants a copy of."""
    at, step = timezone.now() - 60 * DAY, timedelta(seconds=1)
    queue.add("archive", 15, type="Ping", at=at, step=step)
    billing = set(queue.add("archive", 12, queue="billing", type="Ping", at=at, step=step))
    return policy(operator, type="Ping"), billing


def test_a_waiver_counts_only_if_it_was_approved_and_in_use_from_the_start(queue, operator, approver):
    set_safeguards(operator, minimum_archive_days=30)
    queue.add("archive", 2, type="Ping", age=10 * DAY)
    queue.add("archive", 3, queue="billing", type="Ping", age=10 * DAY)
    ping = policy(operator, type="Ping")
    early = start_cleanup(operator, ping.pk)
    approve(
        approver,
        change_policy(operator, ping.pk, terms={"keep": "1d", "waive_minimum": True}, reason="Noise"),
    )
    assert finish(early).deleted == 0

    rival = policy(operator, approver, queue="billing", keep="1d", waive_minimum=True)
    Decision.objects.filter(request=rival.approval).delete()
    assert (clean(operator, rival).cause, clean(operator, ping).deleted) == ("not_approved", 2)

    run = start_cleanup(operator, ping.pk)
    set_safeguards(operator, minimum_archive_days=40)
    assert round((timezone.now() - mandate_for(run).cutoff) / DAY) == 40
    finish(run)
    assert start_cleanup(operator, ping.pk).terms["waive_minimum"] is False


@pytest.mark.parametrize("change", [None, {"keep": "1d", "waive_minimum": True}], ids=["removal", "waiver"])
def test_a_rival_that_gives_way_does_not_widen_a_run(queue, operator, approver, pings, change):
    set_safeguards(operator, minimum_archive_days=30)
    rival = policy(operator, queue="billing", keep="7y")
    run = start_cleanup(operator, pings[0].pk)
    if change:
        agreed(approver, change_policy(operator, rival.pk, terms=change, reason="Noise"))
    else:
        agreed(approver, delete_policy(operator, rival.pk, reason="Not needed"))

    assert (finish(run).deleted, queue.ids("archive")) == (15, pings[1])


def test_only_the_rows_that_a_rival_exports_are_exported(queue, operator, approver, pings, steps, client):
    ping, billing = pings
    held = min(queue.ids("archive") - billing)
    rival = policy(operator, queue="billing", export=True, export_keep="7y")
    place_hold(operator, table="archive", filter={"ids": [held]}, reason="Evidence")
    run = start_cleanup(operator, ping.pk)
    agreed(approver, delete_policy(operator, rival.pk, reason="Not needed"))
    steps.after_write(raising(Crash()), batch=3)

    run = finish(crash(one_slice(run)))

    assert (run.state, run.deleted, run.skips, queue.ids("archive")) == ("succeeded", 26, {"held": 1}, {held})
    assert (exported(run), days_kept(run)) == (billing, 2557)
    client.force_login(operator.user)
    assert "It can be undone only in part" in client.get(run.get_absolute_url()).text
    back = finish(start_restore(operator, run.pk, reason="Mistake"))
    assert (back.restored, back.skips, queue.ids("archive")) == (12, {"missing": 14}, {held, *billing})


def test_a_range_is_recovered_from_the_terms_and_what_came_after_them(queue, operator, pings, steps):
    at, step = timezone.now() - 60 * DAY, timedelta(seconds=1)
    staying = {
        id for name in ("a", "b") for id in queue.add("archive", 9, queue=name, type="Ping", at=at, step=step)
    }
    policy(operator, queue="billing", export=True)
    policy(operator, queue="a", keep="7y")
    run = start_cleanup(operator, pings[0].pk)
    policy(operator, queue="b", keep="7y")
    steps.after_write(raising(Crash()))
    intent = crash(run).batches.get().intent
    assert (intent["shielded"], intent["left_to_others"], bool(intent["first"])) == (["b"], [], True)

    run = finish(run)

    assert (run.state, run.deleted, queue.ids("archive"), exported(run)) == (
        "succeeded",
        27,
        staying,
        pings[1],
    )


def test_rows_that_were_frozen_before_a_rival_asked_for_a_copy_get_one(queue, operator, pings):
    queue.refer_to("archive")  # so that rows are listed
    run = one_slice(start_cleanup(operator, pings[0].pk), seconds=0)
    assert run.rowset.rows.filter(queue="billing").exists() and not run.deleted
    policy(operator, queue="billing", export=True)

    run = finish(run)

    assert (run.state, run.deleted, run.skips, exported(run)) == ("succeeded", 27, {}, pings[1])


def test_the_policy_that_asks_for_a_copy_must_accept_what_it_lacks(queue, operator, pings):
    rival = policy(operator, queue="billing", export=True)
    queue.add_column("archive")
    run = clean(operator, pings[0])
    assert (run.cause, queue.ids("archive")) == ("unknown_data", pings[1])

    renew_policy(operator, rival.pk)

    assert (finish(resume(operator, run.pk)).state, exported(run)) == ("succeeded", pings[1])


def test_an_archive_policy_may_keep_its_copy_for_less_than_the_safeguard(queue, operator, approver, steps):
    queue.add("archive", 5)
    mail = policy(operator, approver, queue="mail", export=True, export_keep="10d")
    brief = clean(operator, mail)
    queue.add("archive", 25)
    steps.before_intent(lambda: change_policy(operator, mail.pk, terms={"export_keep": "20d"}), batch=3)
    lengthened = clean(operator, mail)
    queue.add("archive", 5, type="Ping")
    policy(operator, approver, type="Ping", export=True)
    shared = clean(operator, mail)

    set_safeguards(operator, export_keep_days=500)

    assert [days_kept(run) for run in (brief, lengthened, shared)] == [10, 20, 500]


def test_a_file_that_no_batch_names_is_judged_by_what_its_policy_promised(queue, operator, approver):
    ids = queue.add("archive", 2)
    run = start_cleanup(operator, policy(operator, approver, export=True, export_keep="10d").pk)
    with open_store() as store:
        check_pin(store.identity())
        rows = store.read_whole(Table.ARCHIVE, ids)
    own, foreign = (write_batch(run_id=id, table=Table.ARCHIVE, rows=rows).name for id in (run.pk, 99))
    twins = Export.objects.get(run_id=finish(run).pk).kept_files()

    assert [remove_file(name, copies=lambda *_: twins) for name in (own, foreign)] == [True, False]


@pytest.mark.large
def test_the_run_its_receipt_and_the_report_show_the_terms(queue, operator, approver, auditor, client):
    set_safeguards(operator, approver, export_required=False)
    queue.add("dlq", 3, type="<b>Ping", reason=1, age=10 * DAY)
    policy(operator, approver, table="dlq", queue="billing", type="Charge", keep="7y")
    terms = {"type": "<b>Ping", "failure_reason": 1, "keep": "7d", "waive_minimum": True, "export_keep": "7y"}
    run = clean(operator, policy(operator, approver, table="dlq", **terms))
    assert (len(exported(run)), days_kept(run)) == (3, 2557)

    client.force_login(auditor.user)
    for address in (run.get_absolute_url(), f"{run.get_absolute_url()}receipt/"):
        page = client.get(address).text
        assert [
            text for text in ("&lt;b&gt;Ping", "Cancelled", "7 years", "inimum retention") if text not in page
        ] == []
    period = Period(timezone.now() - DAY, timezone.now() + DAY)
    [deletion] = period_report(auditor, period)["deletions"]
    assert (deletion["type"], deletion["failure_reason"], deletion["waivers"]) == (
        "<b>Ping",
        1,
        ["waive_minimum"],
    )
    assert deletion["copy_kept_until"] == kept_until(Export.objects.get()).isoformat()
    days = {"after": f"{period.after:%Y-%m-%d}", "before": f"{period.before:%Y-%m-%d}"}
    page = client.get("/reports/period/", days).text
    assert "dlq/*/&lt;b&gt;Ping/Cancelled" in page and "Kept until" in page
