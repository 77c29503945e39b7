"""Holds that let go by themselves: of each row at some age, or of all at some time."""

from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from retention.audit.models import Entry
from retention.clocks.services import compare
from retention.exports.lifetime import hold_over
from retention.holds.counting import count_due_holds
from retention.holds.coverage import holds_over
from retention.holds.ending import record_lapses, warn_of_endings
from retention.holds.models import HeldId, Hold
from retention.holds.services import place_hold, request_release
from retention.notifications.models import Message
from retention.runs.models import Batch, RowSet, Run
from retention.runs.pruning import prune
from retention.runs.services import start_cleanup
from retention.store.connection import open_store
from retention.store.rows import Row, to_stamp
from tests.policies.pages import fields, region, submit, words
from tests.support.interleaving import Crash, raising
from tests.support.people import api_of, browser_of
from tests.support.work import (
    ALL_QUEUES,
    approved_purge,
    clean,
    crash,
    finish,
    one_slice,
    pending_purge,
    policy,
)

DAY = timedelta(days=1)


def hold(operator, table="dlq", filter=ALL_QUEUES, **terms):
    return place_hold(operator, table=table, filter=filter, reason="The law", **terms)


def read_clocks():
    with open_store() as store:
        compare(store)


@pytest.fixture
def later(clocks):
    def later(span, whose=("host", "store")):
        for each in whose:
            clocks.jump(each, span)
        read_clocks()

    return later


@pytest.mark.large
def test_it_beats_a_policy_and_a_waiver_for_young_rows_alone(any_queue, operator, approver):
    for table in ("archive", "dlq"):
        any_queue.add(table, 2, age=100 * DAY)
        any_queue.add(table, 3, age=80 * DAY)
    purge = approved_purge(operator, approver, waive_minimum=True, skip_export=True)
    hold(operator, "archive", younger_than="90d")
    hold(operator, "dlq", younger_than="90d")

    for run in (clean(operator, policy(operator)), finish(purge)):
        assert (run.state, run.deleted, run.skips) == ("succeeded", 2, {"held": 3})


def test_it_says_when_it_lets_go_of_a_row(operator, queue):
    now = timezone.now()
    rolling = hold(operator, filter={"ids": ["A", "old"]}, younger_than="10d", until=now + 5 * DAY)
    young, older = (Row("a", to_stamp(now - days * DAY), "mail") for days in (1, 8))
    assert (rolling.covers_until(young), rolling.covers_until(older)) == (now + 5 * DAY, now + 2 * DAY)
    assert holds_over("dlq", young) == [rolling]
    assert not holds_over("dlq", young._replace(key="b"))
    assert not holds_over("dlq", Row("old", to_stamp(now - 11 * DAY), "mail"))


@pytest.mark.parametrize("whose", ["host", "store"])
def test_one_clock_that_jumps_ahead_exposes_nothing(queue, operator, later, whose):
    queue.add("archive", 2, queue="rolling")
    queue.add("archive", 2, queue="ending")
    hold(operator, "archive", {"queues": ["rolling"]}, younger_than="90d")
    hold(operator, "archive", {"queues": ["ending"]}, until=timezone.now() + 30 * DAY)
    month = policy(operator)
    read_clocks()

    later(400 * DAY, [whose])
    record_lapses()

    assert clean(operator, month).skips == {"held": 4}
    assert not Entry.objects.filter(action="hold.lapse").exists()


@pytest.mark.usefixtures("small_batches")
def test_recovery_reads_it_as_the_delete_did(queue, operator, steps, later):
    start, step = timezone.now() - 60 * DAY, timedelta(seconds=1)
    for name in ("mail", "held"):
        queue.add("archive", 10, queue=name, at=start, step=step)
    hold(operator, "archive", {"queues": ["held"]}, younger_than="61d")
    run = start_cleanup(operator, policy(operator).pk)
    steps.after_write(raising(Crash()))
    crash(run)
    assert Batch.objects.get().first_seq is None  # a range

    later(2 * DAY)

    run = finish(run)
    assert (run.state, run.deleted, run.in_doubt, queue.count("archive")) == ("succeeded", 10, 0, 10)


@pytest.mark.usefixtures("small_batches")
def test_a_purge_never_returns_to_a_row_that_it_left_as_held(queue, operator, approver, later):
    queue.add("dlq", 2, queue="before", age=61 * DAY)
    queue.add("dlq", 2, queue="after", age=61 * DAY)
    queue.add("dlq", 25, age=50 * DAY)
    hold(operator, filter={"queues": ["before"]}, younger_than="62d")
    run = approved_purge(operator, approver)
    hold(operator, filter={"queues": ["after"]}, until=timezone.now() + DAY)
    assert one_slice(run, 0).skips == {"held": 2}

    later(2 * DAY)

    assert (finish(run).deleted, queue.count("dlq")) == (25, 4)


@pytest.mark.parametrize("pruned", [False, True])
def test_it_keeps_an_export_until_its_youngest_row_is_old_enough(queue, operator, approver, later, pruned):
    for table in ("dlq", "archive"):
        queue.add(table, age=200 * DAY)
        queue.add(table, age=61 * DAY)
    finish(approved_purge(operator, approver))
    clean(operator, policy(operator, keep="60d", export=True))
    holds = [hold(operator, table, younger_than="90d") for table in ("dlq", "archive")]
    if pruned:
        RowSet.objects.update(pruned_at=timezone.now())

    later(28 * DAY)
    assert [hold_over(run) for run in Run.objects.order_by("pk")] == holds
    later(3 * DAY)
    assert [hold_over(run) for run in Run.objects.order_by("pk")] == [None, None]


def test_rows_that_outgrow_it_raise_no_alarm_but_one_that_vanishes_does(queue, operator, later):
    queue.add("dlq", 3, age=89.5 * DAY)
    young = queue.add("dlq", 2)
    hold(operator, younger_than="90d")
    count_due_holds()

    later(1.1 * DAY)
    count_due_holds()
    assert Hold.objects.values_list("covered_rows", "fell_by").get() == (2, 0)

    queue.remove("dlq", young[0])
    later(1.1 * DAY)
    count_due_holds()
    assert Hold.objects.values_list("covered_rows", "fell_by").get() == (1, 1)
    assert Message.objects.filter(event="hold.fell").count() == 1


def test_its_end_is_announced_and_recorded_once_and_its_ids_stay(queue, operator, later):
    until = timezone.now() + 10 * DAY
    hold(operator, filter={"ids": queue.add("dlq", 2)}, until=until)

    def events_after(days):
        later(days * DAY)
        for chore in (warn_of_endings, record_lapses) * 2:
            chore()
        return list(
            Message.objects.filter(event__startswith="hold.").order_by("pk").values_list("event", flat=True)
        )

    assert events_after(5) == []
    assert events_after(2) == ["hold.ending"]
    assert pending_purge(operator).state == "failed"
    assert events_after(4) == ["hold.ending", "hold.ended"]
    assert Entry.objects.get(action="hold.lapse").before["until"] == until.isoformat()
    assert pending_purge(operator).findings["row_count"] == 2
    later(60 * DAY)
    prune()
    assert HeldId.objects.count() == 2


def test_the_api_takes_both_and_refuses_bad_ones_by_name(queue, operator):
    queue.add("dlq")
    api, body = api_of(operator), {"table": "dlq", "filter": ALL_QUEUES}
    bad = {
        "until": ["2020-01-01T00:00:00Z", "2999-01-01T00:00:00", "2999-01-01", "", 5],
        "younger_than": ["forever", "0d", "", 7, "101y"],
    }
    for field, values in bad.items():
        for value in values:
            for route, more in (("holds/", {"reason": "Law"}), ("holds/preview/", {})):
                answer = api.post(f"/api/v1/{route}", body | more | {field: value})
                assert (answer.status_code, list(answer.json())) == (400, [field])
    assert not api.post("/api/v1/holds/preview/", body | {"younger_than": "7d"}).json()["matches_a_row"]

    terms = {"younger_than": "7Y", "until": "2999-01-01T03:00:00+03:00", "reason": "Law"}
    made = api.post("/api/v1/holds/", body | terms).json()

    assert (made["younger_than"], made["until"], made["covered_rows"]) == ("7y", "2999-01-01T00:00:00Z", 1)
    recorded = Entry.objects.get(action="hold.place", outcome="ok").after
    assert (recorded["younger_than"], recorded["until"]) == ("7y", "2999-01-01T00:00:00+00:00")


def test_the_form_takes_both(queue, operator):
    queue.add("dlq")
    browser, typed = browser_of(operator), {"queues": "mail", "reason": "Law"}
    refused = submit(browser, "/holds/new/", younger_than="long", until="2020-01-01T00:00", **typed)
    assert set(refused.context["form"].errors) == {"younger_than", "until"}

    url = submit(browser, "/holds/new/?younger_than=7y", until="2999-01-01T00:00", **typed).url

    assert "Keeps each row at least 7 years In force until" in words(browser.get(url))


def test_an_id_that_is_held_in_two_spellings_counts_once(queue, operator):
    (there,), browser = queue.add("dlq"), browser_of(operator)
    warning = submit(browser, "/holds/new/", ids=f"{there}\n{{gone}}", reason="Dispute")
    assert "1 id matches nothing" in words(warning)

    url = browser.post("/holds/new/", fields(warning)).url

    said = "2 ids were read. 1 is held both as written and without the marks round it. 1 id matches no row."
    assert said in words(browser.get(url))
    assert "Ids given 2 Ids that match no row 1" in region(browser, f"{url}rows/")


def test_a_brief_duplicate_does_not_make_a_release_look_harmless(any_queue, operator, approver):
    any_queue.add("archive", 3)
    any_queue.add("archive", 2, type="Invoice")
    any_queue.add("archive", 4, queue="kept")
    policy(operator)
    policy(operator, type="Invoice", keep="7y")
    release = request_release(operator, hold(operator, "archive").pk, reason="Settled")
    hold(operator, "archive", {"queues": ["kept"]})
    hold(operator, "archive", until=timezone.now() + DAY)
    hold(operator, "archive", younger_than="61d")

    shown = region(browser_of(approver), reverse("policies:exposure", args=[release.pk]))

    assert "Rows that it covers 9 Already past a policy's cutoff 3" in shown
    assert "Ends at" in shown
    assert "Lets go of each row at the age of 61 days." in shown
