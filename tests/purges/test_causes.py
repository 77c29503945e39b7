from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.urls import reverse

from approvals.kinds import warnings_of
from approvals.models import Request
from retention.audit.models import Entry
from retention.causes.models import Mark, RootCause
from retention.holds.services import place_hold
from retention.notifications.models import Message
from retention.purges import causes, freezing, reading
from retention.purges.models import Preparation
from retention.purges.services import overlapping, request_purge
from retention.restores.services import start_restore
from retention.runs.engine import pacer
from retention.runs.errors import Cause, Wait
from retention.runs.models import FrozenRow, Run
from retention.store.filters import Filter
from retention.store.judging import Judge
from tests.support.causes import cause_id, index, trace
from tests.support.people import api_of, browser_of
from tests.support.reading import form_values, words
from tests.support.work import approve, approved_purge, finish, pending_purge, set_safeguards

SMTP, NULL = trace("Acme.SmtpException"), trace("System.NullReferenceException", "Acme.Billing.Tax.Add")
BY_SMTP = {"causes": [cause_id(SMTP)]}
NEW, HOUR = "/dlq/purge/", timedelta(hours=1)


def frozen(request):
    return set(FrozenRow.objects.filter(rowset__request=request).values_list("key", flat=True))


def warnings(request):
    return warnings_of([request])[request.pk]


def preview(actor, **fields):
    return words(browser_of(actor).post(f"{NEW}preview/", fields, headers={"HX-Request": "true"}))


def test_a_purge_by_cause_deletes_only_that_cause_with_no_index(any_queue, operator, approver, monkeypatch):
    monkeypatch.setattr(freezing, "_PAGE", 4)
    others = any_queue.add("dlq", 9, error_details=NULL, age=timedelta(days=70))
    meant = any_queue.add("dlq", 5, error_details=SMTP)
    meant += any_queue.add("dlq", error_details=trace("Acme.SmtpException", message="x" * 20_000))
    for error in (SMTP, NULL, NULL):
        others += any_queue.add("dlq", error_details=error, age=HOUR)
    others += (held := any_queue.add("dlq", error_details=SMTP))
    place_hold(operator, table="dlq", filter={"ids": [*held, others[0]]}, reason="Dispute")

    request = pending_purge(operator, BY_SMTP)

    assert frozen(request) == set(meant)
    assert request.findings["left_out"] == {"held": 1, "too_young": 1}
    listed = {"id": cause_id(SMTP), "rows": 6, "oldest": request.findings["oldest"]}
    assert request.findings["causes"] == {"listed": [listed], "count": 1}
    assert request.findings["byte_count"] > 20_000
    run = finish(Run.objects.get(request=approve(approver, request)))
    assert (run.state, run.deleted, set(any_queue.ids("dlq"))) == ("succeeded", 6, set(others))


def test_a_stale_index_chooses_no_row(queue, operator):
    was, stays = queue.add("dlq", 2, error_details=SMTP)
    (became,) = queue.add("dlq", error_details=NULL)
    index()
    for key, error in ((was, NULL), (became, SMTP)):
        queue.execute(f'UPDATE {queue.name("dlq")} SET "ErrorDetails" = ? WHERE "Id" = ?', error, key)
    assert frozen(pending_purge(operator, BY_SMTP)) == {stays, became}


def test_a_row_moved_to_another_queue_while_its_long_text_is_read_stays(queue, operator, monkeypatch):
    moved, stays = queue.add("dlq", 2, error_details=trace(message="x" * 20_000))
    read_again = Judge._by_key

    def after_an_edit(*args):
        queue.execute(f'UPDATE {queue.name("dlq")} SET "Queue" = ? WHERE "Id" = ?', "billing", moved)
        return read_again(*args)

    monkeypatch.setattr(Judge, "_by_key", after_an_edit)
    assert frozen(pending_purge(operator, {"queues": ["mail"]})) == {stays}


def test_very_many_young_rows_are_counted_from_the_index(queue, operator, monkeypatch):
    monkeypatch.setattr(reading, "_MOST_PAGES_COUNTED", 0)
    queue.add("dlq", 3, error_details=SMTP, age=HOUR)
    queue.add("dlq", 2, error_details=NULL, age=HOUR)
    index()
    request = pending_purge(operator, BY_SMTP)
    assert (request.state, request.findings["left_out"]["too_young"]) == ("failed", 3)


@pytest.mark.parametrize("given", [[], [""], ["abc"], [7], "0123456789ab", ["0123456789ab\0"], [None]])
def test_a_malformed_cause_is_refused(queue, operator, given):
    with pytest.raises(ValidationError, match="causes: "):
        request_purge(operator, filter={"causes": given}, reason="Fixed")


def test_an_unknown_cause_matches_nothing(queue, operator):
    queue.add("dlq", error_details=SMTP)
    assert pending_purge(operator, {"causes": ["0123456789AB"]}).state == "failed"


def test_the_pages_of_a_finished_purge_name_its_cause_and_a_restore_refuses_it(queue, operator, approver):
    (key,) = queue.add("dlq", error_details=SMTP)
    run = finish(approved_purge(operator, approver, BY_SMTP))
    browser = browser_of(operator)
    for url in (run.request.get_absolute_url(), run.get_absolute_url(), f"/runs/{run.pk}/receipt/"):
        assert "Root cause Acme.SmtpException" in words(browser.get(url))
    assert browser.get("/trace/", {"job_id": key}).status_code == 200
    with pytest.raises(ValidationError, match="give the jobs' ids instead"):
        start_restore(operator, run.pk, filter=BY_SMTP, reason="Needed")
    form = browser.get(f"/runs/{run.pk}/restore/", BY_SMTP)
    answer = browser.post(form.wsgi_request.path, {**form_values(form), "reason": "Needed"})
    assert list(answer.context["form"].errors) == ["causes"]


def test_the_records_of_a_purge_carry_its_cause_by_id(queue, operator, approver, auditor):
    queue.add("dlq", error_details=SMTP)
    run = finish(approved_purge(operator, approver, BY_SMTP))
    asked = Entry.objects.filter(subject=f"request:{run.request_id}").earliest("pk")
    for page in (
        api_of(auditor).get(f"/api/v1/runs/{run.pk}/receipt/"),
        browser_of(auditor).get(reverse("audit:entry", args=[asked.pk])),
    ):
        assert cause_id(SMTP) in page.text and "Acme" not in page.text


def test_the_form_carries_a_cause_from_a_link_and_from_a_copy(queue, operator):
    queue.add("dlq", error_details=SMTP)
    index()
    browser = browser_of(operator)
    for query in ({**BY_SMTP, "all_queues": "true"}, {"copy": None}):
        page = browser.get(NEW, {k: v or Request.objects.get().pk for k, v in query.items()})
        assert "Acme.SmtpException" in words(page)
        values = {**form_values(page), "reason": "Fixed"}
        browser.post(NEW, values)
        assert Request.objects.latest("pk").terms["filter"] == {**BY_SMTP, "all_queues": True}
        del values["causes"]
        assert browser.post(NEW, values).status_code == 400  # and not the whole DLQ


def test_the_preview_counts_a_cause_less_its_holds_and_says_when_the_index_is_behind(queue, operator):
    ids, others = queue.add("dlq", 7, error_details=SMTP), queue.add("dlq", 3, error_details=NULL)
    place_hold(operator, table="dlq", filter={"ids": [*ids[:2], others[0]]}, reason="Dispute")
    index()
    said = preview(operator, **BY_SMTP)
    assert "Failed jobs 5" in said and "2 jobs are under a hold" in said
    assert "behind" not in said and "NullReference" not in said
    assert "5 71%" in preview(operator, all_queues="on")
    assert "1 50%" in preview(operator, ids="\n".join([ids[0], ids[2], others[1]]))
    queue.add("dlq", 4, error_details=SMTP, age=timedelta(days=40))
    assert "Jobs still to be indexed: 4" in preview(operator, **BY_SMTP)
    assert "not indexed yet: 4" in preview(operator, all_queues="on")


def test_overlaps_are_counted_by_cause(queue, operator):
    queue.add("dlq", 3, error_details=SMTP)
    queue.add("dlq", 2, error_details=SMTP, queue="billing")
    queue.add("dlq", 4, error_details=NULL)
    index()
    first, smtp = pending_purge(operator), (cause_id(SMTP),)
    assert overlapping(Filter(causes=smtp)) == [(first, 5)]
    assert overlapping(Filter(causes=smtp, queues=("billing",))) == [(first, 2)]
    assert overlapping(Filter(causes=("0123456789ab",))) == []


def test_a_new_cause_is_warned_of_by_its_id_and_shown_by_its_label(queue, operator, approver):
    queue.add("dlq", 9, error_details=SMTP)
    queue.add("dlq", 3, error_details=NULL, age=HOUR)
    index()
    warning = f"3 jobs have a new cause ({cause_id(NULL)})"
    assert f"Began only lately {cause_id(NULL)} 3 25%" in preview(
        operator, all_queues="on", waive_minimum="on"
    )
    request = pending_purge(operator, waive_minimum=True)

    assert warning in warnings(request)
    page = words(browser_of(approver).get(request.get_absolute_url()))
    assert page.index("NullReferenceException") < page.index("SmtpException")
    assert "3 25%" in page and "9 75%" in page
    shown = api_of(approver).get(f"/api/v1/requests/{request.pk}/").json()
    assert warning in shown["warnings"]
    assert [(each["row_count"], each["trend"], each["concern"]) for each in shown["causes"]] == [
        (9, "stopped", None),
        (3, "new", "new"),
    ]
    kept = str([*Request.objects.values(), *Entry.objects.values(), *Message.objects.values()])
    assert warning in kept and "NullReference" not in kept and "Acme" not in kept


def test_a_cause_that_starts_growing_while_the_request_waits_is_warned_of(queue, operator):
    queue.add("dlq", 3, error_details=SMTP)
    index()
    request = pending_purge(operator)
    assert warnings(request) == []
    queue.add("dlq", 40, error_details=SMTP, age=HOUR)
    index()
    assert warnings(request) == [f"3 jobs have a cause that is still growing ({cause_id(SMTP)})"]
    RootCause.objects.update(mark=Mark.FIXED, returned_at=request.created_at)
    assert warnings(request) == [
        f"3 jobs have a cause that was marked as fixed and is back ({cause_id(SMTP)})"
    ]


def test_a_stranger_is_a_small_cause_that_nobody_picked_or_marked(queue, operator):
    queue.add("dlq", 495, error_details=SMTP)
    queue.add("dlq", 5, error_details=NULL)

    def strangers(chosen=None):
        request = pending_purge(operator, chosen or {"all_queues": True})
        return [each for each in warnings(request) if "rare" in each]

    assert strangers() == [f"5 jobs have a cause that is rare in this purge ({cause_id(NULL)})"]
    assert not strangers({"causes": [cause_id(SMTP), cause_id(NULL)]})
    RootCause.objects.update(mark=Mark.KNOWN)
    assert not strangers()
    odd = [trace(f"Acme.Odd{number}Exception") for number in range(4)]
    for rows, error in zip((4, 3, 2, 1), odd, strict=True):
        queue.add("dlq", rows, error_details=error)
    largest = ", ".join(map(cause_id, odd[:3]))
    warning = f"10 jobs have a cause that is rare in this purge ({largest} and others)"
    assert strangers() == strangers({"causes": list(map(cause_id, [SMTP, NULL, *odd]))}) == [warning]


@pytest.mark.parametrize(("large", "is_warned"), [(300, False), (301, True)])
def test_no_cause_is_a_stranger_among_mostly_small_ones(large, is_warned):
    listed = [{"id": f"{number:012}", "rows": rows} for number, rows in enumerate([large, *[5] * 60])]
    found = {"row_count": large + 300, "causes": {"listed": listed, "count": len(listed)}}
    assert bool(causes._breakdown(found, (), {}, {}).warnings) == is_warned


def test_a_cause_that_the_index_has_not_met_is_new_by_its_oldest_frozen_row(queue, operator, monkeypatch):
    monkeypatch.setattr(freezing, "_PAGE", 2)
    queue.add("dlq", 2, error_details=SMTP)
    queue.add("dlq", 2, error_details=SMTP, age=HOUR)
    queue.add("dlq", 3, error_details=NULL, age=HOUR)
    request = pending_purge(operator, waive_minimum=True)
    assert causes.breakdowns_of([request])[request.pk].warnings == [
        f"3 jobs have a new cause ({cause_id(NULL)})"
    ]
    RootCause.objects.update(began_at=request.findings["oldest"])
    assert not causes.breakdowns_of([request])[request.pk].warnings


def test_only_a_purge_by_cause_rests_between_its_reads(queue, operator, monkeypatch):
    rests = []
    monkeypatch.setattr(freezing, "_PAGE", 2)
    monkeypatch.setattr(pacer, "_rest_after", lambda *args: rests.append(args) or 0)
    queue.add("dlq", 5, error_details=SMTP)
    assert (len(frozen(pending_purge(operator))), len(rests)) == (5, 0)
    assert (len(frozen(pending_purge(operator, BY_SMTP))), len(rests)) == (5, 2)


def test_a_purge_by_cause_waits_out_pressure_and_is_not_given_up(queue, operator, monkeypatch):
    def under_pressure(*args):
        raise Wait(Cause.QUEUE_LATE, 10)

    queue.add("dlq", 3, error_details=SMTP)
    with monkeypatch.context() as pressed:
        pressed.setattr(pacer.Pacer, "check_pressure", under_pressure)
        request = pending_purge(operator, BY_SMTP)
        Preparation.objects.update(
            attempts=freezing._MOST_ATTEMPTS - 1, advanced_at=request.created_at - HOUR
        )
        for _turn in range(2):
            freezing.prepare(request.pk)
        assert (Request.objects.get().state, frozen(request)) == ("preparing", set())
    freezing.prepare(request.pk)
    assert (Request.objects.get().state, len(frozen(request))) == ("pending", 3)


def test_a_warning_of_a_cause_leaves_a_purge_its_allowance(queue, operator, approver):
    set_safeguards(operator, approver, unapproved_rows_per_day=10)
    queue.add("dlq", 3, error_details=SMTP)
    queue.add("dlq", 40, error_details=SMTP, age=HOUR)
    index()
    request = pending_purge(operator, BY_SMTP)
    assert causes.breakdowns_of([request])[request.pk].warnings
    assert request.state == "approved"


def test_of_very_many_causes_the_largest_and_the_new_are_kept(queue, operator, monkeypatch):
    monkeypatch.setattr(causes, "_MOST_LISTED", 8)
    for number in range(12):
        queue.add("dlq", number + 2, error_details=trace(f"Acme.Odd{number}Exception"))
    queue.add("dlq", error_details=NULL, age=HOUR)
    index()
    request = pending_purge(operator, waive_minimum=True)
    assert [each["rows"] for each in request.findings["causes"]["listed"]] == [13, 12, 11, 10, 9, 8, 7, 1]
    assert Preparation.objects.get().causes is None
    page = words(browser_of(operator).get(request.get_absolute_url()))
    assert "Causes not listed: 5. Their jobs: 20." in page


def test_a_preparation_that_an_earlier_release_began_ends_without_causes(queue, operator, monkeypatch):
    queue.add("dlq", 5, error_details=SMTP)
    monkeypatch.setattr(freezing, "_PAGE", 3)
    add_page = freezing._add_page

    def forgetting_the_first_page(preparation, page, *more):
        added = add_page(preparation, page, *more)
        if not page.is_last:
            Preparation.objects.update(causes=None)
        return added

    monkeypatch.setattr(freezing, "_add_page", forgetting_the_first_page)
    request = pending_purge(operator)
    assert (request.state, request.findings["row_count"], warnings(request)) == ("pending", 5, [])
    browser = browser_of(operator)
    assert "before the console recorded causes" in words(browser.get(request.get_absolute_url()))
    assert api_of(operator).get(f"/api/v1/requests/{request.pk}/").json()["causes"] is None
