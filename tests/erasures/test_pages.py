"""An erasure's pages, without a browser and so without JavaScript."""

import json

import pytest

from approvals import decisions
from retention.audit.models import Entry
from retention.erasures import outcome
from retention.erasures.certificates import certificate_of
from retention.erasures.chores import notice_ended_holds
from retention.erasures.matching import Wanted
from retention.erasures.models import Certificate, Erasure, Match
from retention.erasures.services import request_erasure
from retention.exports.models import ExportFile
from retention.holds.services import place_hold, request_release
from retention.storage import calls
from tests.support.erasures import ANNA, carry_out, erase, one_turn, payload, pending_erasure
from tests.support.people import browser_of, person
from tests.support.reading import form_values, words
from tests.support.work import approve, approved_purge, finish

NEW = "/erasures/new/"
CASE = {"reference": "DSR-17", "reason": "The customer asked"}


def reveals():
    return list(
        Entry.objects.filter(action="erasure.reveal").order_by("id").values_list("outcome", flat=True)
    )


def test_the_form_trims_values_skips_blank_rows_and_keeps_them_out_of_what_follows(queue, eraser):
    browser = browser_of(eraser)
    typed = {"value_1": f" {ANNA}\xa0", "value_2": " ", "value_3": "48213 ", "property_3": " customerId"}

    answer = browser.post(NEW, CASE | typed | {"except_ids": "job-1, job-2"}, follow=True)

    erasure = Erasure.objects.get()
    assert erasure.secret().wanted == [Wanted(ANNA), Wanted("48213", "customerId")]
    assert erasure.except_ids == ["job-1", "job-2"]
    assert answer.redirect_chain == [(erasure.request.get_absolute_url(), 302)]
    assert "Looking for the rows" in words(answer)
    assert ANNA not in answer.text + str(dict(browser.session)) + str(browser.cookies)


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ({"value_1": " "}, "This field is required"),
        ({"value_1": ANNA, "value_2": "", "value_3": "ab"}, "Value 2: Write at least 4"),
        ({"value_1": ANNA, "property_2": "customerId"}, "Value 2: Write at least 3"),
        ({"value_1": ANNA, "reason": f"{ANNA} asked"}, "must not contain a value"),
    ],
)
def test_bad_input_comes_back_with_its_problem(queue, eraser, typed, problem):
    answer = browser_of(eraser).post(NEW, CASE | typed)

    assert (answer.status_code, Erasure.objects.count()) == (400, 0)
    assert problem in words(answer)
    assert "no-store" in answer["Cache-Control"]


def test_more_values_keeps_what_was_typed_and_asks_nothing(queue, eraser):
    answer = browser_of(eraser).post(NEW, {"value_1": ANNA, "value_3": "", "except_ids": "job-1", "more": ""})

    form = answer.context["form"]
    assert (answer.status_code, Erasure.objects.count(), len(form.pairs)) == (200, 0, 6)
    assert f'value="{ANNA}"' in answer.text and "job-1</textarea>" in answer.text


@pytest.mark.parametrize("role", ["operator", "payload_reader"])
def test_one_role_is_told_why_it_is_not_enough(db, role):
    browser = browser_of(person("half", role))

    assert "needs both" in words(browser.get(NEW))
    assert browser.post(NEW, CASE | {"value_1": ANNA}).status_code == 403


def test_progress_says_why_it_waits_and_reloads_the_page_once_it_is_through(queue, eraser):
    request = request_erasure(eraser, match=[Wanted(ANNA)], **CASE)
    Erasure.objects.update(problem="The job store is away.")
    browser, address = browser_of(eraser), f"/erasures/{request.pk}/progress/"

    assert "The job store is away." in browser.get(address, headers={"HX-Request": "true"}).text
    one_turn(request)
    assert browser.get(address, headers={"HX-Request": "true"})["HX-Refresh"] == "true"


def test_the_approver_sees_a_broad_value_and_must_tick_the_statement(queue, eraser, approver, monkeypatch):
    monkeypatch.setattr(outcome, "MANY_ROWS", 2)
    queue.add("dlq", 2, payload=payload())
    request, browser = pending_erasure(eraser).request, browser_of(approver)
    address, sent = request.get_absolute_url(), {"digest": decisions.digest(request)}

    page = words(browser.get(address))
    assert "A value matches a great many rows" in page and "There will be no copy" in page
    assert browser.post(f"{address}approve/", sent).status_code == 400
    page = words(browser.post(f"{address}approve/", sent | {"confirmed": "on"}, follow=True))
    assert "About to erase" in page and "Cancel the erasure" in page


def test_rows_and_values_are_for_a_reader_and_this_requests_approver(queue, eraser, approver, auditor):
    [key] = queue.add("dlq", payload='{"customerId":48213}')
    erasure = pending_erasure(eraser, Wanted("48213", "customerId"))
    bystander, rows = person("bystander", "approver"), f"/erasures/{erasure.pk}/rows/"
    approve(approver, erasure.request)

    for outsider in map(browser_of, (auditor, bystander)):
        assert (outsider.get(rows).status_code, outsider.post(f"{rows}reveal/").status_code) == (403, 403)
        assert key not in outsider.get(erasure.request.get_absolute_url()).text
    listed, revealed = browser_of(approver).get(rows), browser_of(approver).post(f"{rows}reveal/")

    assert key in listed.text and "customerId" not in listed.text
    assert "48213" in words(revealed) and "Payload customerId" in words(revealed)
    assert "no-store" in revealed["Cache-Control"]
    assert reveals() == ["refused", "refused", "ok"]


def test_a_reveal_goes_on_to_the_next_page(queue, eraser, monkeypatch):
    monkeypatch.setattr("retention.erasures.views.rows._PAGE", 2)
    queue.add("dlq", 3, payload=payload())
    browser, address = browser_of(eraser), f"/erasures/{pending_erasure(eraser).pk}/rows/reveal/"

    first = browser.post(address)
    following = address + first.context["page"].next_url

    assert f'action="{following}"' in first.text
    assert len(browser.post(following).context["rows"]) == 1


def test_asking_again_leaves_out_the_ticked_and_the_pasted(queue, eraser):
    ticked, pasted, _rest = queue.add("dlq", 3, payload=payload())
    first, browser = pending_erasure(eraser), browser_of(eraser)
    address = f"/erasures/{first.pk}/rows/again/"

    assert "Tick the rows" in words(browser.post(address))
    browser.post(address, {"ticked": ticked, "except_ids": pasted})

    second = one_turn(Erasure.objects.latest("pk")).request
    assert (second.findings["row_count"], second.findings["left_out"]["excepted"]) == (1, 2)
    assert "Nothing was erased" in words(browser.get(first.get_absolute_url()))
    assert browser.post(address, {"ticked": ticked}).status_code == 409


def test_a_damaged_file_is_named_and_resuming_gives_a_second_edition(queue, operator, eraser, approver):
    queue.add("dlq", 2, payload=payload())
    finish(approved_purge(operator, approver))
    file, erasure, browser = ExportFile.objects.get(), pending_erasure(eraser), browser_of(operator)
    address, content = erasure.get_absolute_url(), calls.read(file.name)
    approve(approver, erasure.request)
    calls.delete(file.name)
    carry_out(erasure)

    page = words(browser.get(address))
    assert file.name in page and "Close as it stands" in page
    assert file.name in words(browser.get(f"/requests/{pending_erasure(eraser).pk}/"))
    calls.save(file.name, content)
    browser.post(f"{address}resume/")
    carry_out(erasure)

    earlier, latest = (words(browser.get(f"{address}certificate/{part}")) for part in ("1/", ""))
    assert "a newer edition replaces this one" in earlier and "could not be read" in earlier
    assert "Nothing. The second scan" in latest and ExportFile.objects.get().name in latest
    assert "can be resumed" in words(browser.post(f"{address}resume/", follow=True))


def test_what_remains_is_given_with_its_rows(queue, eraser, approver):
    [requeued] = queue.add("dlq", payload=payload())
    erasure, browser = pending_erasure(eraser), browser_of(eraser)
    approve(approver, erasure.request)
    queue.requeue(requeued)
    [late] = queue.add("dlq", payload=payload())
    address = carry_out(erasure).get_absolute_url()

    page, rows = words(browser.get(address)), browser.get(f"{address}rows/?scan=second&standing=new").text
    assert "nobody approved them" in page and "They were requeued" in page
    assert late in rows and requeued not in rows


def test_cancelling_drops_the_values_and_is_certified(queue, eraser, approver):
    queue.add("dlq", payload=payload())
    erasure, browser = pending_erasure(eraser), browser_of(approver)
    approve(approver, erasure.request)

    browser.post(f"/erasures/{erasure.pk}/cancel/")

    assert (carry_out(erasure).state, queue.count("dlq")) == ("cancelled", 1)
    assert "not known what remains" in words(browser.get(f"/erasures/{erasure.pk}/certificate/"))
    assert browser.post(f"/erasures/{erasure.pk}/rows/reveal/").status_code == 409


def test_the_reminder_leads_to_a_new_erasure_and_is_dismissed_as_shown(queue, operator, eraser, approver):
    held = queue.add("dlq", 2, payload=payload())
    hold = place_hold(operator, table="dlq", filter={"ids": held}, reason="Dispute")
    erasure, browser = erase(eraser, approver), browser_of(eraser)
    approve(approver, request_release(operator, hold.pk, reason="Settled"))
    notice_ended_holds()
    address = erasure.get_absolute_url()

    assert "A hold has ended" in words(browser.get("/erasures/"))
    assert 'value="DSR-17"' in browser.get(f"{NEW}?copy={erasure.pk}").text
    shown = form_values(browser.get(address))["shown"]
    Match.objects.filter(key=held[0], standing="unheld").update(standing="settled")
    stale = browser.post(f"{address}dismiss/", {"shown": shown}, follow=True)
    assert "out of date" in words(stale) and "no longer held: 1" in words(stale)
    page = browser.post(f"{address}dismiss/", {"shown": form_values(stale)["shown"]}, follow=True)
    assert "A hold has ended" not in words(page)


def test_the_certificates_page_is_drawn_from_the_signed_file(queue, eraser, approver, viewer):
    queue.add("dlq", payload=payload())
    erasure, browser = erase(eraser, approver), browser_of(viewer)
    address, text = f"/erasures/{erasure.pk}/certificate/", certificate_of(erasure).text

    assert browser.get(f"{address}1.json").text == text
    assert "Do not rely" not in words(browser.get(address))
    assert browser.get(f"{address}2/").status_code == 404
    signed = json.loads(text)
    signed["document"]["reference"] = "DSR-99"
    Certificate.objects.update(text=json.dumps(signed))
    page = words(browser.get(address))
    assert "Do not rely on this certificate" in page and "DSR-99" in page
