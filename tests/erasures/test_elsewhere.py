"""What the rest of the console says of an erasure: trace, runs, exports, receipts, reports, the overview."""

import csv
import io
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from approvals.errors import Conflict
from approvals.models import Request
from retention.audit.models import Entry
from retention.causes.models import Index
from retention.dashboard.attention import needing_attention
from retention.dashboard.metrics import ConsoleCollector
from retention.erasures import services
from retention.erasures.certificates import certificate_of
from retention.erasures.chores import close_old_erasures, notice_ended_holds
from retention.exports.models import ExportFile
from retention.holds.counting import count_hold
from retention.holds.services import place_hold, request_release
from retention.keys.keyring import current_pin
from retention.keys.signing import verify
from retention.restores.services import start_restore
from retention.runs.earlier_copies import earlier_copies_of
from retention.storage import calls
from retention.store.connection import open_store
from tests.receipts.periods import DAY, fetch, page_text, report_of
from tests.support.erasures import ANNA, carry_out, erase, one_turn, payload, pending_erasure
from tests.support.people import api_of, browser_of
from tests.support.reading import form_values, links, look, words
from tests.support.work import approve, approved_purge, finish


@pytest.fixture
def purge(queue, operator, approver):
    """Its one file has the person's two jobs, and then another's."""
    queue.add("dlq", id="hers-1", payload=payload(), age=timedelta(days=90))
    queue.add("dlq", id="hers-2", payload=payload(), age=timedelta(days=80))
    queue.add("dlq", id="other", age=timedelta(days=70))
    return finish(approved_purge(operator, approver))


@pytest.fixture
def approved(purge, eraser, approver):
    erasure = pending_erasure(eraser)
    approve(approver, erasure.request)
    return erasure


@pytest.fixture
def get(viewer):
    return lambda path, **query: api_of(viewer).get(f"/api/v1/{path}", query).json()


@pytest.fixture
def page(auditor):
    return lambda path, **query: words(browser_of(auditor).get(path, query))


@pytest.fixture
def traced(get):
    def ask(key):
        answer = get("trace/", job_id=key)
        obstacles = [each["not_restorable_because"] for each in answer["results"]]
        return [each["state"] for each in answer["erasures"]], obstacles

    return ask


@pytest.fixture
def checked(tmp_path, capsys):
    def check(text):
        (path := tmp_path / "signed.json").write_text(text)
        call_command("verify_receipt", path, "--key", current_pin().signing_key)
        return " ".join(capsys.readouterr().out.split())

    return check


def damage():
    """Returns what mends it."""
    name = ExportFile.objects.get().name
    content = calls.read(name)

    def put(value):
        calls.delete(name)
        calls.save(name, value)

    put(content[:-1])
    return lambda: put(content)


def notices(actor):
    return [item.title for item in needing_attention(actor, [], []) if "rasure" in item.title]


def gauged(why):
    [gauge] = (each for each in ConsoleCollector().collect() if "erasures" in each.name)
    return {each.labels["why"]: each.value for each in gauge.samples}[why]


def restorable(operator, purge):
    """As the preview says, and as a restore finds."""
    preview = api_of(operator).post(f"/api/v1/runs/{purge.pk}/restore/preview/", {}).json()
    return preview["row_count"], finish(start_restore(operator, purge.pk, reason="Undo")).restored


def test_trace_shows_a_pending_erasure_only_to_those_who_may_see_its_rows(
    purge, eraser, approver, payload_reader, operator, auditor, viewer
):
    def shown_to(actor):
        listed = api_of(actor).get("/api/v1/trace/", {"job_id": "hers-1"}).json()["erasures"]
        assert ("DSR-17" in words(browser_of(actor).get("/trace/", {"job_id": "hers-1"}))) == bool(listed)
        return [each["state"] for each in listed]

    erasure = pending_erasure(eraser)
    assert list(map(shown_to, (payload_reader, approver))) == [["pending"]] * 2
    assert list(map(shown_to, (operator, auditor, viewer))) == [[]] * 3
    assert (
        api_of(approver).post(f"/api/v1/requests/{erasure.pk}/reject/", {"comment": "No"}).status_code == 200
    )
    assert shown_to(viewer) == []


@pytest.mark.parametrize("way", ["closed", "ran out after its end", "ran out under way"])
def test_a_case_that_closes_unfinished_gives_its_rows_back(approved, purge, operator, traced, clocks, way):
    if way != "ran out under way":
        mend = damage()
        carry_out(approved)
        mend()
        ExportFile.objects.update(problem="")
    if way == "closed":
        services.cancel(operator, approved.pk)
    else:
        clocks.advance(days=31)
        close_old_erasures()
    erasure = carry_out(approved)

    assert traced("hers-1") == (["withdrawn"], [None])
    assert restorable(operator, purge) == (3, 3)
    assert notices(operator) == [f"{erasure} has work left"]


def test_a_case_that_closes_on_a_new_match_gives_back_a_held_row(approved, queue, operator, traced):
    place_hold(operator, table="dlq", filter={"ids": ["hers-2"]}, reason="Dispute")
    queue.add("dlq", payload=payload())
    carry_out(approved)
    assert (traced("hers-1"), traced("hers-2")) == ((["erased"], ["erased"]), (["withdrawn"], [None]))


def test_a_held_copy_is_restorable_and_is_previewed_so(approved, purge, operator):
    place_hold(operator, table="dlq", filter={"ids": ["hers-2"]}, reason="Dispute")
    assert restorable(operator, purge) == (2, 2)


def test_dismissing_a_reminder_gives_back_only_its_rows(approved, operator, approver, traced):
    hold, _other = (
        place_hold(operator, table="dlq", filter={"ids": [key]}, reason="Law") for key in ("hers-1", "hers-2")
    )
    carry_out(approved)
    approve(approver, request_release(operator, hold.pk, reason="Settled"))
    notice_ended_holds()
    assert traced("hers-1") == (["approved"], ["to_be_erased"])
    services.dismiss_reminder(operator, approved.pk)
    assert (traced("hers-1"), traced("hers-2")) == ((["withdrawn"], [None]), (["held"], [None]))


def test_a_case_that_closed_incomplete_is_listed_until_it_is_dismissed(approved, queue, operator, get):
    queue.add("dlq", payload=payload())
    erasure, browser = carry_out(approved), browser_of(operator)
    assert erasure.closed_at and get(f"erasures/{erasure.pk}/")["work_left"]
    assert (notices(operator), gauged("incomplete")) == ([f"{erasure} has work left"], 1)

    page = browser.get(erasure.get_absolute_url())
    assert "Closed with work left" in words(page)
    browser.post(f"/erasures/{erasure.pk}/dismiss/", {"shown": form_values(page)["shown"]})

    assert (notices(operator), gauged("incomplete")) == ([], 0)
    assert Entry.objects.get(action="erasure.dismiss").details["state"] == "incomplete"
    with pytest.raises(Conflict):
        services.dismiss_reminder(operator, erasure.pk)


def test_only_a_success_with_the_same_reference_makes_it_good(approved, queue, eraser, approver):
    queue.add("dlq", payload=payload())
    carry_out(approved)
    assert (erase(eraser, approver, "boris@example.com", reference="DSR-18").state, gauged("incomplete")) == (
        "succeeded",
        1,
    )
    assert (erase(eraser, approver).state, gauged("incomplete")) == ("succeeded", 0)


def test_everything_agrees_on_a_reminder_across_a_resume(purge, queue, eraser, approver, get, page):
    def reminded():
        pages = ["A hold has ended" in page(path) for path in ("/erasures/", erasure.get_absolute_url())]
        return [get(f"erasures/{erasure.pk}/")["unheld"], gauged("unheld"), *pages]

    hold = place_hold(eraser, table="dlq", filter={"ids": queue.add("dlq", payload=payload())}, reason="Law")
    erasure = pending_erasure(eraser)
    approve(approver, erasure.request)
    mend = damage()
    carry_out(erasure)
    mend()
    approve(approver, request_release(eraser, hold.pk, reason="Settled"))
    notice_ended_holds()
    assert reminded() == [1] * 4

    erasure = carry_out(services.resume(eraser, erasure.pk))
    assert (reminded(), erasure.remaining["new"], gauged("incomplete")) == ([0] * 4, 1, 1)


def test_trace_follows_a_job_that_is_only_in_an_export(purge, eraser, approver, traced, get, page):
    erasure = pending_erasure(eraser)
    assert traced("hers-1") == ([], [None])
    approve(approver, erasure.request)
    assert traced("hers-1") == (["approved"], ["to_be_erased"])
    assert "A copy is kept" not in page("/trace/", job_id="hers-1")
    carry_out(erasure)

    assert (traced("hers-1"), traced("other")) == ((["erased"], ["erased"]), ([], [None]))
    answer = get("trace/", job_id="hers-1")
    [found] = answer["erasures"]
    assert (found["reference"], found["approved_by"]) == ("DSR-17", ["approver"])
    assert [(each["place"], each["run"]) for each in found["erased_from"]] == [("exports", purge.pk)]
    assert answer["results"][0]["export_expires_at"] is None
    text = page("/trace/", job_id="hers-1")
    assert "keeps no copy of it" in text and "DSR-17" in text and "Restore this job" not in text


def test_trace_of_jobs_in_the_store(queue, eraser, approver, operator, traced):
    [gone], [held, edited] = queue.add("archive", payload=payload()), queue.add("dlq", 2, payload=payload())
    erasure = pending_erasure(eraser)
    approve(approver, erasure.request)
    place_hold(operator, table="dlq", filter={"ids": [held]}, reason="Dispute")
    queue.edit(edited, payload="{}")
    carry_out(erasure)

    assert list(map(traced, (gone, held, edited))) == [
        (["erased"], ["erased"]),
        (["held"], []),
        (["gone"], []),
    ]


def test_a_cancelled_erasure_gives_back_only_what_it_had_not_erased(approved, operator, traced):
    place_hold(operator, table="dlq", filter={"ids": ["hers-2"]}, reason="Dispute")
    finish(one_turn(approved).latest_runs().get())
    assert traced("hers-2") == (["held"], [None])
    services.cancel(operator, approved.pk)
    carry_out(approved)

    assert (traced("hers-1"), traced("hers-2")) == ((["erased"], ["erased"]), (["withdrawn"], [None]))


def test_a_restore_accounts_for_erased_rows(approved, purge, operator, get):
    carry_out(approved)
    preview = api_of(operator).post(f"/api/v1/runs/{purge.pk}/restore/preview/", {}).json()
    assert (preview["row_count"], preview["erased"], len(preview["sample"])) == (1, 2, 1)
    assert "2 rows have been erased" in words(look(operator, purge))

    restore = finish(start_restore(operator, purge.pk, reason="Undo"))
    assert get(f"runs/{restore.pk}/")["skipped"]["erased"] == 2
    assert "Erased, so not restored" in words(look(operator, restore))
    restores = [get("trace/", job_id=key)["results"][0]["restores"] for key in ("hers-1", "other")]
    assert restores == [[], [restore.pk]]


def test_an_export_with_no_row_left_offers_no_restore(queue, operator, eraser, approver):
    queue.add("dlq", payload=payload())
    run = finish(approved_purge(operator, approver))
    assert links(look(operator, run), "Restore rows")
    erase(eraser, approver)

    assert "It can no longer be undone" in words(look(operator, run))
    for subject in (run, ExportFile.objects.get().export):
        assert not links(look(operator, subject), "Restore rows")


def test_an_erased_copy_is_no_earlier_copy(purge, operator, eraser, approver):
    hold = finish(start_restore(operator, purge.pk, reason="Undo")).hold
    approve(approver, request_release(operator, hold.pk, reason="Not needed after all"))
    later = finish(approved_purge(operator, approver, {"ids": ["hers-1", "other"]}, skip_export=True))
    assert [copy.row_count for copy in earlier_copies_of(later)] == [2]
    erase(eraser, approver)
    assert [copy.row_count for copy in earlier_copies_of(later)] == [1]


def test_an_export_warns_before_and_explains_after(approved, purge, payload_reader, get, page):
    old = ExportFile.objects.get()
    assert "no erasure can reach" in words(look(payload_reader, old.export))
    assert get(f"exports/{purge.pk}/")["rows_to_be_erased"] == 2
    carry_out(approved)

    text, export = words(look(payload_reader, old.export)), get(f"exports/{purge.pk}/")
    assert "fewer rows than its run exported" in text and "no erasure can reach" not in text
    assert (export["row_count"], export["erased_rows"], export["rows_to_be_erased"]) == (1, 2, 0)
    [step] = get(f"exports/{purge.pk}/files/")["results"][0]["replaces"]
    assert (step["name"], step["sha256"], step["erasure"]) == (old.name, old.sha256, approved.pk)
    assert verify(get(f"runs/{purge.pk}/receipt/"))["export"]["row_count"] == 3
    receipt = words(browser_of(payload_reader).get(links(look(payload_reader, purge), "Receipt")[0]))
    assert "Since replaced by" in receipt and "Do not rely" not in receipt


def test_a_run_with_only_files(approved, operator, get, page):
    run = carry_out(approved).request.erasure_runs.get()

    text, described = words(look(operator, run)), get(f"runs/{run.pk}/")
    assert "only export files" in text and "nothing to do" not in text and "DSR-17" in text
    assert described["erasure"] == approved.pk
    assert described["files"] == {"total": 1, "done": 1, "replaced": 1, "left": 0, "erased_rows": 2}
    assert "Export files: 1" in page("/runs/")


def test_the_receipt_of_an_erasures_run(purge, queue, eraser, approver, viewer, checked):
    queue.add("dlq", payload=payload())
    Index.objects.create(compare_at=timezone.now() + DAY)
    run = erase(eraser, approver).request.erasure_runs.get()

    text = words(browser_of(viewer).get(links(look(viewer, run), "Receipt")[0]))
    assert "DSR-17" in text and "No copy was made" in text and "Not reached" not in text
    assert "part of an erasure" in checked(run.receipts.get().text)
    assert Index.objects.get().compare_at <= timezone.now()


def test_an_incomplete_erasure_is_loud_until_it_is_resumed(approved, operator, auditor, checked):
    name, mend = ExportFile.objects.get().name, damage()
    erasure = carry_out(approved)

    assert notices(operator) == [f"{erasure} has work left"]
    assert gauged("incomplete") == 1
    assert checked(certificate_of(erasure).text).startswith("The erasure is INCOMPLETE")
    text = words(look(operator, erasure.latest_runs().get()))
    assert name in text and "Cancel the run" not in text and "This run is not resumed" in text

    between = timezone.now()
    mend()
    erasure = carry_out(services.resume(operator, erasure.pk))
    assert notices(operator) == []
    assert "the erasure is complete." in checked(certificate_of(erasure).text)
    first, second = report_of(auditor, between - DAY, between), report_of(auditor, between)
    assert [(each["erased"]["exports"], each["erasures"][0]["state"]) for each in (first, second)] == [
        (0, "incomplete"),
        (2, "succeeded"),
    ]
    assert [each["ended_as"] for each in first["exceptions"]["incomplete_erasures"]] == ["incomplete"]
    assert "Erasures that left work undone" in page_text(auditor)


def test_a_cancelled_erasures_certificate_says_so(approved, operator, checked):
    services.cancel(operator, approved.pk)
    said = checked(certificate_of(carry_out(approved)).text)
    assert said.startswith("The erasure was CANCELLED") and "Remaining: unknown" in said


def test_the_overview_names_a_slow_erasure_and_an_ended_hold(approved, operator, approver, checked):
    hold = place_hold(operator, table="dlq", filter={"ids": ["hers-2"]}, reason="Dispute")
    assert notices(operator) == []
    earlier = timezone.now() - 2 * DAY
    request = Request.objects.get(pk=approved.pk)
    Request.objects.filter(pk=request.pk).update(created_at=earlier, closed_at=earlier)
    assert notices(operator) == [f"{approved} has been under way for over a day"]
    Request.objects.filter(pk=request.pk).update(created_at=request.created_at, closed_at=request.closed_at)
    assert "EXCEPT for rows that a hold keeps" in checked(certificate_of(carry_out(approved)).text)

    approve(approver, request_release(operator, hold.pk, reason="Settled"))
    notice_ended_holds()
    assert notices(operator) == [f"{approved}: a hold that kept some of its rows has ended"]
    services.dismiss_reminder(operator, approved.pk)
    assert notices(operator) == []


@pytest.mark.parametrize("requeued", [0, 1])
def test_erased_rows_are_no_fall_of_a_restores_hold(purge, queue, operator, eraser, approver, requeued):
    hold = finish(start_restore(operator, purge.pk, reason="Undo")).hold
    with open_store() as store:
        hold = count_hold(store, hold)
    erase(eraser, approver)
    if requeued:
        queue.requeue("other")
    with open_store() as store:
        hold = count_hold(store, hold)

    assert (hold.covered_rows, hold.fell_by) == (1 - requeued, requeued)


def test_the_period_report(purge, queue, eraser, approver, auditor, checked):
    queue.add("archive", 4, payload=payload())
    erase(eraser, approver)

    report = report_of(auditor)
    [found] = report["erasures"]
    assert report["totals"] == {"dlq": 3, "archive": 4, "metrics": 0, "restored": 0}
    assert report["erased"] == found["erased"] == {"dlq": 0, "archive": 4, "exports": 2}
    assert (found["reference"], found["requested_by"], found["approved_by"]) == (
        "DSR-17",
        "eraser",
        ["approver"],
    )
    rows = csv.DictReader(io.StringIO(fetch(auditor, path="period.csv").content.decode("utf-8-sig")))
    assert [(row["table"], row["deleted"], row["reference"], row["erased_from_exports"]) for row in rows] == [
        ("dlq", "3", "", ""),
        ("archive", "4", "DSR-17", ""),
        ("exports", "0", "DSR-17", "2"),
    ]
    assert "DSR-17" in page_text(auditor) and ANNA not in page_text(auditor)
    assert "Erased: DLQ 0, archive 4, exports 2" in checked(fetch(auditor).text)


def test_the_history_names_who_did_each_step(approved, approver, page):
    services.reveal(approver, approved.pk)
    carry_out(approved)

    story = page("/audit/story/", subject=f"request:{approved.pk}")
    assert "approver revealed the values" in story and "The worker finished the erasure" in story
    assert "Erased from exports 2" in story
    replaced = page(f"/audit/{Entry.objects.get(action='export.replace').pk}/")
    assert "The worker replaced" in replaced and "Requested by eraser, approved by approver" in replaced
